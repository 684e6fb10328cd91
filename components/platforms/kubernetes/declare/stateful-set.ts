/** The StatefulSet: a template that stays inert until the rollout lowers the rollout partition. */
import * as k8s from "@pulumi/kubernetes";
import * as pulumi from "@pulumi/pulumi";
import { refuse } from "../../../declare/refusals";
import { canonicalJson, digest } from "../../../model/digest";
import {
  COMPONENT_LABEL,
  CONTAINER,
  DATA_CLAIM,
  HOLD_ALL,
  REVISION_ANNOTATION,
  VERSION_ANNOTATION,
} from "../layout";
import { type PodFiles, podTemplate, withWritablePaths } from "./pod";
import {
  adjust,
  changedFields,
  type ClusterScope,
  metadata,
  PATCH_FORCE,
  refuseChanges,
  SKIP_AWAIT,
} from "./scope";
import { DRAFT_VERSION } from "./server-needs";
import { standing } from "./standing";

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

function baseArgs(scope: ClusterScope, serverFiles: PodFiles): Args {
  const { settings, name, selector } = scope;
  return {
    metadata: metadata(scope, ""),
    spec: {
      replicas: 0,
      selector: { matchLabels: { ...selector } },
      serviceName: name,
      // Under OrderedReady the first pod would wait for a quorum that the others are not started to form.
      podManagementPolicy: "Parallel",
      updateStrategy: { type: "RollingUpdate", rollingUpdate: { partition: HOLD_ALL } },
      template: podTemplate(scope, serverFiles),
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
  scope: ClusterScope,
  serverFiles: PodFiles,
  opts: pulumi.CustomResourceOptions,
): [pulumi.Output<Plain>, pulumi.CustomResourceOptions] {
  const { cluster, settings } = scope;
  const base = (): Args => baseArgs(scope, serverFiles);
  const owned = { metadata: ["name", "namespace"], spec: OWNED_FIELDS };
  const { args, options, changed } = adjust(settings.transform.statefulSet, cluster.name, base, opts, owned);
  const dropped =
    `transform.statefulSet drops the container "${CONTAINER}" or the claim "${DATA_CLAIM}", or hides it in an output; ` +
    "an object replaces whole fields, so use a function that edits them in place";
  refuse(isComplete(args.spec) ? [] : [dropped], cluster.parent);
  changed.push(...changedFields(opts, options, OWNED_OPTIONS).map((key) => `the option ${key}`));
  refuseChanges("statefulSet", changed, "could replace the StatefulSet or roll it unguarded", cluster.parent);
  return [pulumi.output(args as Args), options];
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
  storageClass?: string;
}

/** The files come after the guard, and show only in the pod template, so a draft stands in for them. */
export function outline(scope: ClusterScope): pulumi.Output<Outline> {
  const draft = {
    version: pulumi.output(DRAFT_VERSION),
    fingerprint: pulumi.output(""),
    place: pulumi.output(() => ""),
    traits: pulumi.output({}),
  };
  const [args] = transformed(scope, draft, {});
  return args.apply(({ metadata: meta, spec }): Outline => {
    const claims = structuredClone(spec?.volumeClaimTemplates ?? []);
    const data = claims.find((claim) => claim.metadata?.name === DATA_CLAIM)?.spec ?? {};
    const { storageClassName, resources } = data;
    delete data.storageClassName;
    delete data.resources;
    return {
      storageSize: resources?.requests?.storage ?? "",
      storageClass: storageClassName,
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
  scope: ClusterScope,
  serverFiles: PodFiles,
  opts: pulumi.CustomResourceOptions,
): { statefulSet: k8s.apps.v1.StatefulSet; revision: pulumi.Output<string>; claim: pulumi.Output<unknown> } {
  const [args, options] = transformed(scope, serverFiles, opts);
  const revision = pulumi.unsecret(
    pulumi.all([args, serverFiles.version]).apply(([{ spec }, version]) => digest([spec?.template, version])),
  );
  const stamps = pulumi.all([revision, serverFiles.version, scope.labels, standing(scope)]);
  const spec = pulumi.all([args, stamps]).apply(([plain, [name, version, labels, live]]) => {
    const stamped = structuredClone(plain.spec) as NonNullable<Plain["spec"]>;
    const meta = (stamped.template.metadata ??= {});
    meta.labels = {
      ...meta.labels,
      [COMPONENT_LABEL]: labels[COMPONENT_LABEL] ?? "",
      ...stamped.selector.matchLabels,
    };
    meta.annotations = { ...meta.annotations, [REVISION_ANNOTATION]: name, [VERSION_ANNOTATION]: version };
    if (stamped.template.spec)
      withWritablePaths(stamped.template.spec, scope.cluster.system.imageWrites?.(version) ?? []);
    if (!live) return stamped;
    // Pulumi ignores both fields, unless it takes over a set that its state has lost.
    const volumeClaimTemplates = stamped.volumeClaimTemplates?.map((each) =>
      each.metadata?.name === DATA_CLAIM
        ? { ...each, spec: { ...each.spec, resources: live.resources } }
        : each,
    );
    return { ...stamped, replicas: live.replicas, volumeClaimTemplates };
  });
  const meta = args.apply(({ metadata: given }) => ({
    ...given,
    annotations: { ...given?.annotations, ...ANNOTATIONS },
  }));
  const statefulSet = new k8s.apps.v1.StatefulSet(
    `${scope.cluster.name}-servers`,
    { metadata: meta, spec },
    pulumi.mergeOptions(options, {
      ignoreChanges: IGNORED,
      ...(scope.cluster.deletionProtection && { protect: true }),
    }),
  );
  const claim = args.apply((plain) =>
    plain.spec?.volumeClaimTemplates?.find((each) => each.metadata?.name === DATA_CLAIM),
  );
  return { statefulSet, revision, claim };
}
