/** A group of workers: seed, guard, credentials, the platform's template, then the rollout. */
import * as pulumi from "@pulumi/pulumi";
import { AdminPartition } from "./admin-partition";
import { ConsulCluster } from "./consul-cluster";
import type { ArgsOf } from "./declare/inputs";
import type { Platform } from "./declare/platform";
import { refuse } from "./declare/refusals";
import { DEFAULT_PARTITION } from "./model/partition";
import { NodePoolGrant } from "./node-pool-grant";
import { NomadCluster } from "./nomad-cluster";
import type { ClusterInput } from "./program/connection";
import type { GrantConnection } from "./program/pool/grant-connection";
import { declarePoolGuard } from "./program/pool/guard";
import { declarePoolRollout } from "./program/pool/rollout";
import { readPool } from "./program/pool/settings";
import type { PoolShape } from "./program/pool/shape";
import { declarePoolTemplate } from "./program/pool/template";
import type { PoolWorker } from "./rollout/pool/preview";
import { type JobConstraint, jobConstraint } from "./systems/nomad/client";

export interface NodePoolArgs extends ArgsOf<PoolShape> {
  /**
   * Where the workers run: the same kind of platform as their servers, unless those have a `memberLoadBalancer`.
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
  grant?: NodePoolGrant | pulumi.Input<GrantConnection | string>;
  /**
   * The admin partition of the Consul agents, or the name of one that exists. It is also the Nomad node pool.
   * Fixed once the pool exists.
   * @default none
   */
  adminPartition?: AdminPartition | pulumi.Input<string>;
  /**
   * The pools that must finish their rollout before this one starts. If one fails, this one is left alone.
   * @example [staging]
   */
  after?: NodePool | NodePool[];
}

/** Workers with a Consul client agent, a Nomad client, or both. They are replaced without losing capacity. */
export class NodePool extends pulumi.ComponentResource {
  /** The workers, as the last update saw them. */
  readonly workers!: pulumi.Output<PoolWorker[]>;
  /** The admin partition that every Consul agent has reported. */
  readonly adminPartition!: pulumi.Output<string>;
  /** The `node_pool` that a job needs to run here. */
  readonly nodePool!: pulumi.Output<string>;
  /** The `constraint` that keeps a job in this pool's admin partition or, without one, in this pool. */
  readonly constraint!: pulumi.Output<JobConstraint>;
  /** Where a workload finds the Consul agent of its own machine. Empty without one, and on `local`. */
  readonly agentAddress!: pulumi.Output<string>;
  /** When the first of the agents' certificates ends, in ISO 8601. Any update in its last year renews it. Empty without TLS. */
  readonly certificateExpiry!: pulumi.Output<string>;
  /** The child resources. */
  readonly nodes: Record<string, pulumi.Resource>;

  constructor(name: string, { after = [], ...args }: NodePoolArgs, opts?: pulumi.ComponentResourceOptions) {
    super("quorum:index:NodePool", name, {}, opts);
    const earlier = [after].flat();
    refuse(
      earlier.every((pool) => pool instanceof NodePool)
        ? []
        : ["after holds something that is not a NodePool; give the pools themselves"],
      this,
    );
    const predecessors = earlier.map(({ nodes }) => nodes.rollout as pulumi.Resource);
    const pool = declarePoolGuard(name, readPool(args, this), predecessors, this);
    const template = declarePoolTemplate(pool);
    const { rollout, handover } = declarePoolRollout(pool, template);

    const { seed, guard, plan, label } = pool;
    const { certified, tokens, workers } = template;
    this.nodes = { seed, guard, ...certified.nodes, tokens, ...workers.nodes, rollout, handover };
    // Whatever uses the pool waits for the rollout.
    const ready = pulumi.all([plan, rollout.urn]).apply(([planned]) => planned);
    const outputs = {
      workers: rollout.workers,
      adminPartition: ready.apply(({ partition }) => partition ?? DEFAULT_PARTITION),
      nodePool: ready.nodePool,
      constraint: pulumi
        .all([ready, label])
        .apply(([{ nomadVersion, partition }, own]) =>
          jobConstraint({ version: nomadVersion ?? "0.0.0", pool: own, partition }),
        ),
      agentAddress: ready.apply(() => pulumi.output(workers.agentAddress)),
      certificateExpiry: certified.certificateExpiry,
    } satisfies Partial<NodePool>;
    Object.assign(this, outputs).registerOutputs(outputs);
  }
}
