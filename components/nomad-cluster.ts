import * as pulumi from "@pulumi/pulumi";
import type { ConsulCluster } from "./consul-cluster";
import type { ArgsOf } from "./declare/inputs";
import { Cluster } from "./program/cluster";
import type { ClusterArgs } from "./program/cluster/args";
import type { ClusterInput } from "./program/connection";
import { nomadPrimary } from "./program/links/federation";
import { nomadConsul } from "./program/links/nomad-consul";
import { nomad, type NomadSettings, nomadShape } from "./systems/nomad";

export interface NomadClusterArgs extends ClusterArgs, ArgsOf<typeof nomadShape> {
  /** Gives each Nomad agent a Consul agent and a token, and lets workloads log in to that cluster. */
  consul?: ClusterInput<ConsulCluster>;
  /**
   * Makes this a further region of that cluster, whose CA, gossip key and admin token it then shares.
   * Fixed once the cluster exists.
   */
  primary?: ClusterInput<NomadCluster>;
}

/** Nomad servers that keep quorum through every change. */
export class NomadCluster extends Cluster<NomadSettings> {
  /** What a client of your own takes as `server_join.retry_join`. */
  readonly retryJoin: pulumi.Output<string[]>;

  constructor(name: string, args: NomadClusterArgs, opts?: pulumi.ComponentResourceOptions) {
    super("quorum:index:NomadCluster", name, nomad, args, opts, {
      primary: nomadPrimary,
      consul: nomadConsul,
    });
    this.retryJoin = pulumi.output(this.parts.join.peer ?? []);
  }
}
