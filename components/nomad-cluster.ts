import type { ComponentResourceOptions, Input } from "@pulumi/pulumi";
import type { ConsulCluster } from "./consul-cluster";
import { Cluster } from "./program/cluster";
import type { ClusterArgs } from "./program/cluster/args";
import type { ClusterInput } from "./program/connection";
import { nomadPrimary } from "./program/links/federation";
import { nomadConsul } from "./program/links/nomad-consul";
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
  /** Gives each Nomad agent a Consul agent and a token, and lets workloads log in to that cluster. */
  consul?: ClusterInput<ConsulCluster>;
  /**
   * Makes this a further region of that cluster, whose CA, gossip key and admin token it then shares.
   * Fixed once the cluster exists.
   */
  primary?: ClusterInput<NomadCluster>;
  /**
   * The Raft protocol version. Only 3 is safe to roll.
   * @default 3
   */
  raftProtocol?: Input<number | string>;
}

/** Nomad servers that keep quorum through every change. */
export class NomadCluster extends Cluster {
  constructor(name: string, args: NomadClusterArgs, opts?: ComponentResourceOptions) {
    super("quorum:index:NomadCluster", name, nomad, args, opts, {
      primary: nomadPrimary,
      consul: nomadConsul,
    });
  }
}
