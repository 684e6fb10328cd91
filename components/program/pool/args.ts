import type { Input } from "@pulumi/pulumi";
import type { AdminPartition } from "../../admin-partition";
import type { ConsulCluster } from "../../consul-cluster";
import type { Platform } from "../../declare/platform";
import type { NodePool } from "../../node-pool";
import type { NodePoolGrant } from "../../node-pool-grant";
import type { NomadCluster } from "../../nomad-cluster";
import type { ClusterInput } from "../connection";
import type { GrantConnection } from "./grant-connection";

export interface NodePoolArgs {
  /**
   * Where the workers run: the same kind of platform as their servers.
   * @example aws({ vpcId, subnetIds, instanceType: "m7g.large" })
   */
  platform: Platform;
  /** Gives each worker a Nomad client, and a Consul agent if this cluster has a `consul`. Not on `kubernetes`. */
  nomad?: ClusterInput<NomadCluster>;
  /**
   * Gives each worker a Consul client agent.
   * @default the Consul cluster of `nomad`
   */
  consul?: ClusterInput<ConsulCluster>;
  /**
   * What the servers' stack has granted this pool, in place of `consul`, `nomad`, `adminPartition` and `nodePool`:
   * a `NodePoolGrant`, or its `connection` as it is or as JSON.
   * @example new pulumi.Config().requireSecret("grant")
   */
  grant?: NodePoolGrant | Input<GrantConnection | string>;
  /**
   * The number of workers, from 0 to 1000. Not on `kubernetes`, where each node has one.
   * @default 1
   */
  size?: Input<number | string>;
  /**
   * The admin partition of the Consul agents, or the name of one that exists. It is also the Nomad node pool.
   * Fixed once the pool exists.
   * @default none
   */
  adminPartition?: AdminPartition | Input<string>;
  /**
   * The Nomad node pool, for a pool without an `adminPartition`.
   * @default "default"
   */
  nodePool?: Input<string>;
  /**
   * The Nomad clients' datacenter.
   * @default "dc1"
   */
  datacenter?: Input<string>;
  /**
   * The Consul agents' release. It may not be newer than the servers'.
   * @default the servers' release
   */
  consulVersion?: Input<string>;
  /**
   * The Nomad clients' release. It may not be newer than the servers'.
   * @default the servers' release
   */
  nomadVersion?: Input<string>;
  /** Further settings for the Consul agents, as an object or as HCL or JSON text. */
  consulConfig?: Input<string | Record<string, unknown>>;
  /**
   * Further settings for the Nomad clients, as an object or as HCL or JSON text.
   * @example { client: { node_class: "gpu" } }
   */
  nomadConfig?: Input<string | Record<string, unknown>>;
  /** Environment variables for the agents. They go into the template as they are, so a secret is refused. */
  env?: Input<Record<string, Input<string>>>;
  /**
   * The pools that must finish their rollout before this one starts. If one fails, this one is left alone.
   * @example [staging]
   */
  after?: NodePool | NodePool[];
  /**
   * How many workers are added, drained and retired at a time.
   * @default 1
   */
  batchSize?: Input<number | string>;
  /**
   * How long a worker's allocations get to move. Nomad then stops what is left.
   * @default 3600
   */
  drainTimeoutSec?: Input<number | string>;
  /**
   * How long a rollout may go without progress before it fails. A drain gets `drainTimeoutSec` on top.
   * @default 600
   */
  stepTimeoutSec?: Input<number | string>;
  /** Any text. Each time it changes, every worker is replaced. */
  restart?: Input<string | number>;
  /**
   * Whether retiring a worker, or `destroy`, deletes what is on its disk.
   * @default false
   */
  deleteData?: Input<boolean>;
}
