import type { ComponentResourceOptions, Input } from "@pulumi/pulumi";
import { Cluster } from "./cluster";
import type { ClusterArgs } from "./cluster-args";
import { nomad } from "./systems/nomad";

export interface NomadClusterArgs extends ClusterArgs {
  /**
   * The region's name. Fixed once the cluster exists.
   * @default "global"
   */
  region?: Input<string>;
  /**
   * The servers' datacenter.
   * @default "dc1"
   */
  datacenter?: Input<string>;
  /**
   * The Raft protocol version. Only 3 is safe to roll.
   * @default 3
   */
  raftProtocol?: Input<number | string>;
}

/** Nomad servers that keep quorum through every change. */
export class NomadCluster extends Cluster {
  constructor(name: string, args: NomadClusterArgs, opts?: ComponentResourceOptions) {
    super("quorum:index:NomadCluster", name, nomad, args, opts);
  }
}
