/** The arguments of `kubernetes()`, and their validation. */
import type * as k8s from "@pulumi/kubernetes";
import * as pulumi from "@pulumi/pulumi";
import * as z from "zod";
import { checkField, field, group, plainObject } from "../../arguments/fields";
import { type ArgsOf, type Exact, readArguments, type Resolved } from "../../declare/inputs";
import { refuse } from "../../declare/refusals";
import { transformOf } from "../../declare/transform";
import { INSTANCE_LABEL } from "./layout";
import { bytesOf } from "./quantity";

const DNS_LABEL = "[a-z0-9]([-a-z0-9]{0,61}[a-z0-9])?";
const DNS_NAME = `${DNS_LABEL}(\\.${DNS_LABEL})*`;
const WORD = "[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?";
const KEY = new RegExp(`^(${DNS_NAME}/)?${WORD}$`);

/** Text of a given form, without the white space around it. */
function matching(pattern: string, fix: string): z.ZodType<string, string> {
  const form = new RegExp(`^(${pattern})$`);
  return field((value, reject) => {
    const text = ["string", "number", "boolean"].includes(typeof value) ? String(value).trim() : undefined;
    if (text !== undefined && text.length <= 512 && form.test(text)) return text;
    return reject(`is ${JSON.stringify(value)?.slice(0, 100)}, which Kubernetes does not accept; use ${fix}`);
  });
}

function keyed(
  value: z.ZodType<string, unknown>,
  owned: (key: string) => boolean = () => false,
): z.ZodDefault<z.ZodType<Record<string, string>, Record<string, string>>> {
  return z
    .record(z.string(), value)
    .superRefine((entries, context) => {
      for (const key of Object.keys(entries)) {
        if (key.length > 317 || !KEY.test(key))
          context.addIssue(`has the invalid key ${JSON.stringify(key)}; use a key such as example.com/team`);
        else if (owned(key)) context.addIssue(`sets ${key}, which the component owns; remove it`);
      }
    })
    .default({}) as ReturnType<typeof keyed>;
}

const objectName = matching(DNS_NAME, "lower-case letters, digits, - and .");
const labelValue = matching(`(${WORD})?`, "at most 63 letters, digits, -, _ and .");
const annotations = keyed(z.union([z.string(), z.number(), z.boolean()]).transform(String), (key) =>
  /^(pulumi-quorum|pulumi\.com)\//.test(key),
);
const amounts = z.record(
  z.string(),
  matching("(\\d+\\.?\\d*|\\.\\d+)([KMGTPE]i|[mkMGTPE]|e\\d+)?", "a quantity such as 500m or 2Gi"),
);

const image = matching(
  "[a-z0-9][-\\w.]*(:\\d+)?(/[-a-z0-9_.]+)*(:[-\\w.]+)?(@\\w+:[a-f0-9]+)?",
  "repository[:tag]",
).optional();

const resources = z
  .strictObject({
    requests: amounts.optional(),
    limits: amounts.optional(),
    claims: z.array(z.looseObject({ name: z.string() })).optional(),
  })
  .default({ requests: { cpu: "100m", memory: "256Mi" } });

const toleration = z.strictObject({
  key: z.string().optional(),
  operator: z.string().optional(),
  value: z.string().optional(),
  effect: z.string().optional(),
  tolerationSeconds: z.number().optional(),
});

const loadBalancer = group({
  /** Names that you point at the load balancer. The certificate covers them, and `address` uses the first. */
  hostnames: z
    .array(z.string().toLowerCase().pipe(matching(DNS_NAME, "a host name alone, such as consul.example.com")))
    .default([]),
  /**
   * The CIDR blocks that may connect.
   * @default any
   */
  sourceRanges: z
    .array(z.union([z.cidrv4(), z.cidrv6()], "is not a CIDR block; use one such as 10.0.0.0/8"))
    .optional(),
  /** Annotations for the Service, such as the one that makes your cloud's load balancer internal. */
  annotations,
});

const transforms = group({
  /** A callback runs twice for each cluster: first on a draft, to find changes that would replace the set. */
  statefulSet: transformOf<k8s.apps.v1.StatefulSetArgs>(),
  headlessService: transformOf<k8s.core.v1.ServiceArgs>(),
  clientService: transformOf<k8s.core.v1.ServiceArgs>(),
  loadBalancer: transformOf<k8s.core.v1.ServiceArgs>(),
  disruptionBudget: transformOf<k8s.policy.v1.PodDisruptionBudgetArgs>(),
  /** These two belong to a node pool. */
  daemonSet: transformOf<k8s.apps.v1.DaemonSetArgs>(),
  agentService: transformOf<k8s.core.v1.ServiceArgs>(),
});

/** Users give it as the type that @pulumi/kubernetes has for it. */
type Typed<Schema, Given> = z.ZodType<z.output<Schema>, Given>;

type Spread = "required" | "preferred";

const shape = {
  /**
   * The text of a kubeconfig, or the path of one. It serves both the Pulumi provider and the rollout.
   * @default `$KUBECONFIG`, then `~/.kube/config`
   */
  kubeconfig: z.string().trim().min(1, "is empty; give a kubeconfig or its path").optional(),
  /**
   * The kubeconfig context to use.
   * @default the current context
   */
  context: z.string().trim().min(1, "is empty; name a context").optional(),
  /**
   * An existing namespace. It cannot change once the cluster has members.
   * @default "default"
   */
  namespace: matching(DNS_LABEL, "at most 63 lower-case letters, digits and -").default("default"),
  /**
   * The servers' image. Without a tag or digest, it takes the tag of the makers' image for the cluster's `version`.
   * @default the makers' image
   * @example "registry.example.com/hashicorp/consul"
   */
  image,
  /**
   * The same for Consul client agents: those of a node pool, and those beside Nomad servers.
   * @default the makers' image
   */
  agentImage: image,
  /** The names of Secrets that hold registry credentials. */
  imagePullSecrets: z.array(objectName).default([]),
  /**
   * The requests and limits of each server, or of each agent in a node pool.
   * @default { requests: { cpu: "100m", memory: "256Mi" } }
   */
  resources: resources as Typed<
    typeof resources,
    Exact<k8s.types.input.core.v1.ResourceRequirements> | undefined
  >,
  /**
   * The storage class of each member's volume. It cannot change once the cluster has members.
   * @default the Kubernetes cluster's default class
   */
  storageClass: objectName.optional(),
  /**
   * The size of each member's volume. It can grow where the storage class allows expansion.
   * @default "10Gi"
   */
  storageSize: field<string>((value, reject) => {
    const size = String(value).trim();
    if ((bytesOf(size) ?? 0) >= 2 ** 20) return size;
    return reject(
      `is ${JSON.stringify(value)}, which is not a disk size; use a number and a unit, such as 10Gi`,
    );
  }).default("10Gi"),
  /**
   * Whether two servers never share a node, or only avoid it. Zones are always balanced where possible.
   * @default "required"
   */
  spread: z
    .string()
    .trim()
    .toLowerCase()
    .pipe(z.enum(["required", "preferred"], 'must be "required" or "preferred"'))
    .default("required") as z.ZodType<Spread, Spread | undefined>,
  /** The taints that the pods tolerate. */
  tolerations: z
    .array(toleration as z.ZodType as Typed<typeof toleration, Exact<k8s.types.input.core.v1.Toleration>>)
    .default([]),
  /** Labels that a node must have to run a server, or a node pool's agent. */
  nodeSelector: keyed(labelValue),
  /** Further labels for the pods and for each child resource. */
  labels: keyed(labelValue, (key) => key === INSTANCE_LABEL),
  /** Annotations for the pods. */
  annotations,
  /**
   * Puts the API, and so the UI, behind a LoadBalancer Service, which becomes the cluster's `address`.
   * @default none: `address` works only inside Kubernetes
   * @example { hostnames: ["consul.example.com"], sourceRanges: ["10.0.0.0/8"] }
   */
  loadBalancer: plainObject(loadBalancer.optional()),
};

export interface KubernetesArgs extends ArgsOf<typeof shape> {
  /** Adjusts the child resources. */
  transform?: KubernetesTransforms;
}

export interface LoadBalancerArgs extends ArgsOf<typeof loadBalancer.shape> {}

export interface KubernetesTransforms extends z.input<typeof transforms> {}

export type Settings = Resolved<typeof shape> & { hasLoadBalancer: boolean; transform: KubernetesTransforms };

export function readSettings(
  { transform, ...args }: KubernetesArgs,
  parent: pulumi.Resource | undefined,
): Settings {
  const { values, problems } = readArguments(shape, args, parent, ["transform"]);
  refuse([...problems, ...checkField("transform", transforms, transform ?? {}).problems], parent);
  return { ...values, hasLoadBalancer: Boolean(args.loadBalancer), transform: transform ?? {} };
}
