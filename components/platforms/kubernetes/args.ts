/** The arguments of `kubernetes()`, and their validation. */
import type * as k8s from "@pulumi/kubernetes";
import * as pulumi from "@pulumi/pulumi";
import * as z from "zod";
import { checkField, field, flag, group, plainObject, wholeNumber } from "../../arguments/fields";
import { type ArgsOf, type Exact, readArguments, type Resolved } from "../../declare/inputs";
import { refuse } from "../../declare/refusals";
import { transformOf } from "../../declare/transform";
import {
  amounts,
  annotations,
  certificateName,
  cidrBlocks,
  DNS_LABEL,
  hostname,
  image,
  keyed,
  labelValue,
  matching,
  objectName,
  strictness,
} from "./fields";
import { INSTANCE_LABEL } from "./layout";
import { bytesOf } from "./quantity";

const resources = z
  .strictObject({
    requests: amounts.optional(),
    limits: amounts.optional(),
    claims: z.array(z.looseObject({ name: z.string() })).optional(),
  })
  .optional();

const toleration = z.strictObject({
  key: z.string().optional(),
  operator: z.string().optional(),
  value: z.string().optional(),
  effect: z.string().optional(),
  tolerationSeconds: z.number().optional(),
});

const loadBalancer = group({
  /** Names that you point at the load balancer. The certificate covers them, and `address` uses the first. */
  hostnames: z.array(hostname).default([]),
  /**
   * The CIDR blocks that may connect.
   * @default any or, if the cluster lacks TLS or ACLs, the private ranges
   */
  sourceRanges: cidrBlocks.optional(),
  /** Annotations for the Service, such as the one that makes your cloud's load balancer internal. */
  annotations,
});

const memberLoadBalancer = group({
  /** The CIDR blocks that may connect. Except for Nomad, the servers' own pods and nodes must be among them. */
  sourceRanges: cidrBlocks.default([]),
  /** Annotations for each Service, such as the one that makes your cloud's load balancer internal. */
  annotations,
}).refine(
  (given) => given.sourceRanges.length + Object.keys(given.annotations).length > 0,
  "would be open to the internet on most clouds; give sourceRanges, or the annotations that make it internal",
);

/** A list whose items are the API server's to judge. */
function listOf<Item>(): z.ZodOptional<z.ZodType<pulumi.Unwrap<Item>[], Exact<Item>[]>> {
  return z.array(z.looseObject({})).optional() as unknown as ReturnType<typeof listOf<Item>>;
}

const networkPolicy = group({
  /**
   * Who may call the API, and Consul's DNS and gRPC.
   * @default every pod in the namespace
   */
  callers: listOf<k8s.types.input.networking.v1.NetworkPolicyPeer>(),
  /**
   * The agents and federated servers, which may use every port.
   * @default every pod in the namespace
   */
  peers: listOf<k8s.types.input.networking.v1.NetworkPolicyPeer>(),
  /**
   * What the pods may call, beside each other, `peers` and DNS.
   * @default anything
   */
  egress: listOf<k8s.types.input.networking.v1.NetworkPolicyEgressRule>(),
});

const snapshotBucket = group({
  /** The name of a bucket that exists. */
  name: matching("[a-z0-9][-a-z0-9.]{1,61}[a-z0-9]", "a bucket's name alone, without s3://"),
  /**
   * The folder in it. Each cluster gets its own below that.
   * @default none
   */
  prefix: matching("/?([-\\w][-\\w.=]*(/[-\\w][-\\w.=]*)*/?)?", "letters, digits, -, _, ., = and /")
    .transform((path) => path.replaceAll(/^\/|\/$/g, ""))
    .default(""),
  /**
   * The bucket's region.
   * @default "us-east-1"
   */
  region: z.string().toLowerCase().pipe(matching(DNS_LABEL, "a region such as eu-west-1")).optional(),
  /**
   * The URL of a service other than AWS that speaks S3.
   * @example "https://storage.googleapis.com"
   */
  endpoint: matching("https?://[-\\w.]+(:\\d+)?/?", "a URL such as https://s3.example.com").optional(),
  /**
   * The name of a Secret with `AWS_ACCESS_KEY_ID` and `AWS_SECRET_ACCESS_KEY`.
   * @default none: the role of `serviceAccountName`
   */
  credentialsSecret: objectName.optional(),
  /**
   * An image with `rclone` and a shell.
   * @default "docker.io/rclone/rclone:1.73.3"
   */
  image,
});

const transforms = group({
  /** A callback runs twice for each cluster: first on a draft, to find changes that would replace the set. */
  statefulSet: transformOf<k8s.apps.v1.StatefulSetArgs>(),
  headlessService: transformOf<k8s.core.v1.ServiceArgs>(),
  clientService: transformOf<k8s.core.v1.ServiceArgs>(),
  loadBalancer: transformOf<k8s.core.v1.ServiceArgs>(),
  disruptionBudget: transformOf<k8s.policy.v1.PodDisruptionBudgetArgs>(),
  dnsService: transformOf<k8s.core.v1.ServiceArgs>(),
  joinLoadBalancer: transformOf<k8s.core.v1.ServiceArgs>(),
  /** These two belong to a node pool. */
  daemonSet: transformOf<k8s.apps.v1.DaemonSetArgs>(),
  agentService: transformOf<k8s.core.v1.ServiceArgs>(),
});

/** Users give it as the type that @pulumi/kubernetes has for it. */
type Typed<Schema, Given> = z.ZodType<z.output<Schema>, Given>;

const shape = {
  /**
   * A kubeconfig, as text, as an object or by its path. It serves both the Pulumi provider and the rollout.
   * @default that of the component's Kubernetes provider, then the stack's, then `$KUBECONFIG`, then `~/.kube/config`
   */
  kubeconfig: field<string, string | Exact<object>>((value, reject) => {
    const text = typeof value === "object" ? JSON.stringify(value) : value;
    if (typeof text !== "string") return reject("has the wrong type; give a kubeconfig or its path");
    return text.trim() || reject("is empty; give a kubeconfig or its path");
  }).optional(),
  /**
   * The kubeconfig context to use.
   * @default that of the provider or the stack, then the current context
   */
  context: z.string().trim().min(1, "is empty; name a context").optional(),
  /**
   * An existing namespace. It cannot change once the cluster has members.
   * @default that of the provider or the stack, then "default"
   */
  namespace: matching(DNS_LABEL, "at most 63 lower-case letters, digits and -").optional(),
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
   * @default requests of 500m CPU (an agent: 100m) and 256Mi (search: twice the heap)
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
   * Whether two servers never share a node, or only avoid it.
   * @default "required"
   */
  spread: strictness.default("required"),
  /**
   * Whether a new server never goes where one zone would hold a majority, or only avoids it. Nodes without a zone
   * label are in none.
   * @default the same as `spread`
   */
  zoneSpread: strictness.optional(),
  /** The service account of every pod. None of them mounts its token. */
  serviceAccountName: objectName.optional(),
  /** The priority class of every pod, so that other work does not preempt a server. */
  priorityClassName: objectName.optional(),
  /**
   * Leaves the pods' user and group to OpenShift.
   * @default false
   */
  openshift: flag.default(false),
  /**
   * How long a server goes on answering after it has left its Services.
   * @default 3, or 15 with a load balancer
   */
  drainSec: wholeNumber(1, 120).optional(),
  /** Further names and IPv4 addresses for the certificate, such as that of an Ingress. */
  hostnames: z.array(certificateName).default([]),
  /**
   * The Kubernetes cluster's DNS domain, for the certificate.
   * @default "cluster.local"
   */
  clusterDomain: hostname.default("cluster.local"),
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
  /**
   * Gives each member a load balancer of its own, so that agents and Nomad clients outside Kubernetes can join.
   * Except for Nomad, it cannot be added or removed once the cluster has formed.
   * @example { sourceRanges: ["10.0.0.0/8"] }
   */
  memberLoadBalancer: plainObject(memberLoadBalancer.optional()),
  /**
   * Declares a NetworkPolicy that allows what the pods need, and turns all other callers away.
   * @example { callers: [{ namespaceSelector: {} }] }
   */
  networkPolicy: plainObject(networkPolicy.optional()),
  /**
   * Copies each snapshot to an S3 bucket, where it outlives the namespace.
   * @example { name: "acme-backups", region: "eu-west-1" }
   */
  snapshotBucket: snapshotBucket.optional(),
};

export interface KubernetesArgs extends ArgsOf<typeof shape> {
  /** Adjusts the child resources. */
  transform?: KubernetesTransforms;
}

export interface LoadBalancerArgs extends ArgsOf<typeof loadBalancer.shape> {}

export interface MemberLoadBalancerArgs extends ArgsOf<typeof memberLoadBalancer.shape> {}

export interface NetworkPolicyArgs extends ArgsOf<typeof networkPolicy.shape> {}

export interface SnapshotBucketArgs extends ArgsOf<typeof snapshotBucket.shape> {}

export interface KubernetesTransforms extends z.input<typeof transforms> {}

export type Arguments = Resolved<typeof shape> & {
  /** Which of the arguments that decide on resources were given. */
  has: Record<"loadBalancer" | "memberLoadBalancer" | "networkPolicy", boolean>;
  transform: KubernetesTransforms;
};

export function readPlatformArguments(
  { transform, ...args }: KubernetesArgs,
  parent: pulumi.Resource | undefined,
): Arguments {
  const { values, problems } = readArguments(shape, args, parent, ["transform"]);
  refuse([...problems, ...checkField("transform", transforms, transform ?? {}).problems], parent);
  const has = {
    loadBalancer: Boolean(args.loadBalancer),
    memberLoadBalancer: Boolean(args.memberLoadBalancer),
    networkPolicy: Boolean(args.networkPolicy),
  };
  return { ...values, has, transform: transform ?? {} };
}
