/** The arguments of `kubernetes()`, and their validation. */
import type * as k8s from "@pulumi/kubernetes";
import * as pulumi from "@pulumi/pulumi";
import * as z from "zod";
import { field, readArguments, refuse, type Resolved } from "../../declare/inputs";
import type { Transform } from "../../declare/transform";
import { INSTANCE_LABEL } from "./layout";
import { bytesOf } from "./quantity";

type Strings = pulumi.Input<Record<string, pulumi.Input<string>>>;

export interface KubernetesArgs {
  /**
   * The text of a kubeconfig, or the path of one. It serves both the Pulumi provider and the rollout.
   * @default `$KUBECONFIG`, then `~/.kube/config`
   */
  kubeconfig?: pulumi.Input<string>;
  /**
   * The kubeconfig context to use.
   * @default the current context
   */
  context?: pulumi.Input<string>;
  /**
   * An existing namespace. It cannot change once the cluster has members.
   * @default "default"
   */
  namespace?: pulumi.Input<string>;
  /**
   * The servers' image. Without a tag or digest, it takes the tag of the makers' image for the cluster's `version`.
   * @default the makers' image
   * @example "registry.example.com/hashicorp/consul"
   */
  image?: pulumi.Input<string>;
  /**
   * The same for Consul client agents: those of a node pool, and those beside Nomad servers.
   * @default the makers' image
   */
  agentImage?: pulumi.Input<string>;
  /** The names of Secrets that hold registry credentials. */
  imagePullSecrets?: pulumi.Input<pulumi.Input<string>[]>;
  /**
   * The requests and limits of each server, or of each agent in a node pool.
   * @default { requests: { cpu: "100m", memory: "256Mi" } }
   */
  resources?: pulumi.Input<k8s.types.input.core.v1.ResourceRequirements>;
  /**
   * The storage class of each member's volume. It cannot change once the cluster has members.
   * @default the Kubernetes cluster's default class
   */
  storageClass?: pulumi.Input<string>;
  /**
   * The size of each member's volume. It can grow where the storage class allows expansion.
   * @default "10Gi"
   */
  storageSize?: pulumi.Input<string>;
  /**
   * Whether two servers never share a node, or only avoid it. Zones are always balanced where possible.
   * @default "required"
   */
  spread?: pulumi.Input<"required" | "preferred">;
  /** The taints that the pods tolerate. */
  tolerations?: pulumi.Input<pulumi.Input<k8s.types.input.core.v1.Toleration>[]>;
  /** Labels that a node must have to run a server, or a node pool's agent. */
  nodeSelector?: Strings;
  /** Further labels for the pods and for each child resource. */
  labels?: Strings;
  /** Annotations for the pods. */
  annotations?: Strings;
  /**
   * Puts the API, and so the UI, behind a LoadBalancer Service, which becomes the cluster's `address`.
   * @default none: `address` works only inside Kubernetes
   * @example { hostnames: ["consul.example.com"], sourceRanges: ["10.0.0.0/8"] }
   */
  loadBalancer?: LoadBalancerArgs;
  /** Adjusts the child resources. */
  transform?: KubernetesTransforms;
}

export interface LoadBalancerArgs {
  /** Names that you point at the load balancer. The certificate covers them, and `address` uses the first. */
  hostnames?: pulumi.Input<pulumi.Input<string>[]>;
  /**
   * The CIDR blocks that may connect.
   * @default any
   */
  sourceRanges?: pulumi.Input<pulumi.Input<string>[]>;
  /** Annotations for the Service, such as the one that makes your cloud's load balancer internal. */
  annotations?: Strings;
}

export interface KubernetesTransforms {
  /** A callback runs twice for each cluster: first on a draft, to find changes that would replace the set. */
  statefulSet?: Transform<k8s.apps.v1.StatefulSetArgs>;
  headlessService?: Transform<k8s.core.v1.ServiceArgs>;
  clientService?: Transform<k8s.core.v1.ServiceArgs>;
  loadBalancer?: Transform<k8s.core.v1.ServiceArgs>;
  disruptionBudget?: Transform<k8s.policy.v1.PodDisruptionBudgetArgs>;
  /** These two belong to a node pool. */
  daemonSet?: Transform<k8s.apps.v1.DaemonSetArgs>;
  agentService?: Transform<k8s.core.v1.ServiceArgs>;
}

const DNS_LABEL = "[a-z0-9]([-a-z0-9]{0,61}[a-z0-9])?";
const DNS_NAME = `${DNS_LABEL}(\\.${DNS_LABEL})*`;
const WORD = "[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?";
const KEY = new RegExp(`^(${DNS_NAME}/)?${WORD}$`);

/** Text of a given form, without the white space around it. */
function matching(pattern: string, fix: string): z.ZodType<string, unknown> {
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
): z.ZodType<Record<string, string>, unknown> {
  return z
    .record(z.string(), value)
    .superRefine((entries, context) => {
      for (const key of Object.keys(entries)) {
        if (key.length > 317 || !KEY.test(key))
          context.addIssue(`has the invalid key ${JSON.stringify(key)}; use a key such as example.com/team`);
        else if (owned(key)) context.addIssue(`sets ${key}, which the component owns; remove it`);
      }
    })
    .default({});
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
const transform = z
  .custom(
    (value) => typeof value === "function" || typeof value === "object",
    "must be an object or a function",
  )
  .optional();

const image = matching(
  "[a-z0-9][-\\w.]*(:\\d+)?(/[-a-z0-9_.]+)*(:[-\\w.]+)?(@\\w+:[a-f0-9]+)?",
  "repository[:tag]",
).optional();

const shape = {
  kubeconfig: z.string().trim().min(1, "is empty; give a kubeconfig or its path").optional(),
  context: z.string().trim().min(1, "is empty; name a context").optional(),
  namespace: matching(DNS_LABEL, "at most 63 lower-case letters, digits and -").default("default"),
  image,
  agentImage: image,
  imagePullSecrets: z.array(objectName).default([]),
  resources: z
    .strictObject({
      requests: amounts.optional(),
      limits: amounts.optional(),
      claims: z.array(z.looseObject({ name: z.string() })).optional(),
    })
    .default({ requests: { cpu: "100m", memory: "256Mi" } }),
  storageClass: objectName.optional(),
  storageSize: field((value, reject) => {
    const size = String(value).trim();
    if ((bytesOf(size) ?? 0) >= 2 ** 20) return size;
    return reject(
      `is ${JSON.stringify(value)}, which is not a disk size; use a number and a unit, such as 10Gi`,
    );
  }).default("10Gi"),
  spread: z
    .string()
    .trim()
    .toLowerCase()
    .pipe(z.enum(["required", "preferred"], 'must be "required" or "preferred"'))
    .default("required"),
  tolerations: z
    .array(
      z.strictObject({
        key: z.string().optional(),
        operator: z.string().optional(),
        value: z.string().optional(),
        effect: z.string().optional(),
        tolerationSeconds: z.number().optional(),
      }),
    )
    .default([]),
  nodeSelector: keyed(labelValue),
  labels: keyed(labelValue, (key) => key === INSTANCE_LABEL),
  annotations,
  loadBalancer: z
    .strictObject({
      hostnames: z
        .array(
          z
            .string()
            .toLowerCase()
            .pipe(
              matching(DNS_NAME, "a host name alone, such as consul.example.com") as z.ZodType<
                string,
                string
              >,
            ),
        )
        .default([]),
      sourceRanges: z
        .array(z.union([z.cidrv4(), z.cidrv6()], "is not a CIDR block; use one such as 10.0.0.0/8"))
        .optional(),
      annotations,
    })
    .optional(),
  transform: z
    .strictObject({
      statefulSet: transform,
      headlessService: transform,
      clientService: transform,
      loadBalancer: transform,
      disruptionBudget: transform,
      daemonSet: transform,
      agentService: transform,
    })
    .optional(),
};

export type Settings = Omit<Resolved<typeof shape>, "transform"> & {
  hasLoadBalancer: boolean;
  transform: KubernetesTransforms;
};

export function readSettings(args: KubernetesArgs, parent: pulumi.Resource | undefined): Settings {
  const { loadBalancer, transform: transforms } = args;
  // An output inside a transform is Pulumi's to resolve, so only the outline is checked here.
  const outline = Object.entries(transforms ?? {}).map(([key, value]) => [
    key,
    typeof value === "object" ? {} : value,
  ]);
  const { values, problems } = readArguments(
    shape,
    { ...args, transform: Object.fromEntries(outline) },
    parent,
  );
  if (pulumi.Output.isInstance(loadBalancer) || loadBalancer instanceof Promise)
    problems.push(
      "loadBalancer is an output, but it decides which resources exist; give a plain object with outputs inside",
    );
  refuse(problems, parent);
  return { ...values, hasLoadBalancer: Boolean(loadBalancer), transform: transforms ?? {} };
}
