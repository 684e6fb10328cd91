/** The `kubernetes` platform: members are the pods of a StatefulSet. */
import type { Platform } from "../../declare/platform";
import type { KubernetesArgs } from "./args";
import { locatePool } from "./declare/pool";
import { locateServers } from "./declare/servers";

export type {
  KubernetesArgs,
  KubernetesTransforms,
  LoadBalancerArgs,
  MemberLoadBalancerArgs,
  NetworkPolicyArgs,
  SnapshotBucketArgs,
} from "./args";

/**
 * Runs servers and Consul agents on Kubernetes. One platform can host several clusters and pools.
 * @example new ConsulCluster("consul", { platform: kubernetes({ namespace: "consul" }), version: "1.21.4" })
 */
export function kubernetes(args: KubernetesArgs = {}): Platform {
  return {
    kind: "kubernetes",
    disposable: false,
    // A kubeconfig may hold a token that is new in every update.
    arguments: { ...args, kubeconfig: undefined },
    reachable: Boolean(args.memberLoadBalancer),
    correction: "pulumi-quorum corrects the pod template of 0.1.0 (see docs/upgrading.md)",
    locate: (cluster) => locateServers(args, cluster),
    pools: { onEveryNode: true, locate: (pool) => locatePool(args, pool) },
  };
}
