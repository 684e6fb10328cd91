/** The StatefulSet: a template that stays inert until the rollout lowers the rollout partition. */
import * as k8s from "@pulumi/kubernetes";
import * as pulumi from "@pulumi/pulumi";
import { canonicalJson, digest } from "../../../model/digest";
import { applyTransform } from "../../../declare/transform";
import { refuse } from "../../../declare/inputs";
import { changedFields, type Hosted, mergeMetadata, metadata, PATCH_FORCE, SKIP_AWAIT } from "./scope";
import { CONTAINER, DATA_CLAIM, HOLD_ALL, REVISION_ANNOTATION, VERSION_ANNOTATION } from "../layout";
import { type PodBlueprint, podTemplate } from "./pod";

type Args = k8s.apps.v1.StatefulSetArgs;
type Plain = pulumi.Unwrap<Args>;

/**
 * The rollout owns the member count, and grows claims one by one. It also lowers the rollout partition, but
 * that is not ignored: each write by Pulumi must raise it again, and `patchForce` lets it.
 */
const IGNORED = ["spec.replicas", "spec.volumeClaimTemplates"];
const ANNOTATIONS = { ...SKIP_AWAIT, ...PATCH_FORCE };

const OWNED_FIELDS = [
  "replicas",
  "ordinals",
  "selector",
  "serviceName",
  "updateStrategy",
  "podManagementPolicy",
  "persistentVolumeClaimRetentionPolicy",
];
const OWNED_OPTIONS = ["provider", "replaceOnChanges", "replacementTrigger", "replaceWith", "ignoreChanges"];

function baseArgs(hosted: Hosted, blueprint: PodBlueprint): Args {
  const { settings, name, selector } = hosted;
  return {
    metadata: metadata(hosted, ""),
    spec: {
      replicas: 0,
      selector: { matchLabels: { ...selector } },
      serviceName: name,
      // Under OrderedReady the first pod would wait for a quorum that the others are not started to form.
      podManagementPolicy: "Parallel",
      updateStrategy: { type: "RollingUpdate", rollingUpdate: { partition: HOLD_ALL } },
      template: podTemplate(hosted, blueprint),
      volumeClaimTemplates: [
        {
          metadata: { name: DATA_CLAIM },
          spec: {
            accessModes: ["ReadWriteOnce"],
            storageClassName: settings.storageClass as pulumi.Output<string>,
            resources: { requests: { storage: settings.storageSize } },
          },
        },
      ],
    },
  };
}

/** The arguments after the user's transform, checked. */
function transformed(
  hosted: Hosted,
  blueprint: PodBlueprint,
  opts: pulumi.CustomResourceOptions,
): [pulumi.Output<Plain>, pulumi.CustomResourceOptions] {
  const { cluster, settings } = hosted;
  const [args, options] = applyTransform(
    settings.transform.statefulSet,
    cluster.name,
    baseArgs(hosted, blueprint),
    opts,
  );
  const base = baseArgs(hosted, blueprint);
  const edited = { ...args, metadata: mergeMetadata(metadata(hosted, ""), args.metadata) };
  const changed = [
    ...changedFields(base.metadata, edited.metadata, ["name", "namespace"]).map((key) => `metadata.${key}`),
    ...changedFields(base.spec, edited.spec, OWNED_FIELDS).map((key) => `spec.${key}`),
    ...changedFields(opts, options, OWNED_OPTIONS).map((key) => `the option ${key}`),
  ];
  const problems = isComplete(edited.spec)
    ? changed.map(
        (what) =>
          `transform.statefulSet changes ${what}, which could replace the StatefulSet or roll it unguarded; leave it as it is`,
      )
    : [
        `transform.statefulSet drops the container "${CONTAINER}" or the claim "${DATA_CLAIM}", or hides it in an output; ` +
          "an object replaces whole fields, so use a function that edits them in place",
      ];
  refuse(problems, cluster.parent);
  return [pulumi.output(edited as Args), options];
}

function isComplete(spec: unknown): boolean {
  const { template, volumeClaimTemplates: claims } = Object(spec) as NonNullable<Plain["spec"]>;
  const containers = template?.spec?.containers;
  return (
    Array.isArray(containers) &&
    containers.some(({ name }) => name === CONTAINER) &&
    Array.isArray(claims) &&
    claims.some((claim) => claim.metadata?.name === DATA_CLAIM)
  );
}

/** What the guard must know before anything is written. */
export interface Outline {
  /** Whatever cannot change in a StatefulSet. */
  fixed: Record<string, string>;
  storageSize: string;
}

/** The blueprint comes after the guard, and shows only in the pod template, so a draft stands in for it. */
export function outline(hosted: Hosted): pulumi.Output<Outline> {
  const draft = {
    version: pulumi.output("0.0.0"),
    fingerprint: pulumi.output(""),
    place: pulumi.output(() => ""),
  };
  const [args] = transformed(hosted, draft, {});
  return args.apply(({ metadata: meta, spec }): Outline => {
    const claims = structuredClone(spec?.volumeClaimTemplates ?? []);
    const data = claims.find((claim) => claim.metadata?.name === DATA_CLAIM)?.spec ?? {};
    const { storageClassName, resources } = data;
    delete data.storageClassName;
    delete data.resources;
    return {
      storageSize: resources?.requests?.storage ?? "",
      fixed: {
        namespace: meta?.namespace ?? "",
        storageClass: storageClassName ?? "(the default class)",
        "spec.volumeClaimTemplates in transform.statefulSet": canonicalJson(claims),
        "spec.revisionHistoryLimit in transform.statefulSet": String(spec?.revisionHistoryLimit ?? "(unset)"),
      },
    };
  });
}

export function declareStatefulSet(
  hosted: Hosted,
  blueprint: PodBlueprint,
  opts: pulumi.CustomResourceOptions,
): { statefulSet: k8s.apps.v1.StatefulSet; revision: pulumi.Output<string>; claim: pulumi.Output<unknown> } {
  const [args, options] = transformed(hosted, blueprint, opts);
  const revision = pulumi.unsecret(
    pulumi.all([args, blueprint.version]).apply(([{ spec }, version]) => digest([spec?.template, version])),
  );
  const spec = pulumi.all([args, revision, blueprint.version]).apply(([plain, name, version]) => {
    const stamped = structuredClone(plain.spec) as NonNullable<Plain["spec"]>;
    const meta = (stamped.template.metadata ??= {});
    meta.labels = { ...meta.labels, ...stamped.selector.matchLabels };
    meta.annotations = { ...meta.annotations, [REVISION_ANNOTATION]: name, [VERSION_ANNOTATION]: version };
    return stamped;
  });
  const meta = args.apply(({ metadata: given }) => ({
    ...given,
    annotations: { ...given?.annotations, ...ANNOTATIONS },
  }));
  const statefulSet = new k8s.apps.v1.StatefulSet(
    `${hosted.cluster.name}-servers`,
    { metadata: meta, spec },
    pulumi.mergeOptions(options, {
      ignoreChanges: IGNORED,
      ...(hosted.cluster.deletionProtection && { protect: true }),
    }),
  );
  const claim = args.apply((plain) =>
    plain.spec?.volumeClaimTemplates?.find((each) => each.metadata?.name === DATA_CLAIM),
  );
  return { statefulSet, revision, claim };
}
