import type { ComponentResourceOptions, ProviderResource } from "@pulumi/pulumi";
import type { ArgsOf } from "./declare/inputs";
import { Cluster } from "./program/cluster";
import type { ClusterArgs } from "./program/cluster/args";
import type { ClusterInput } from "./program/connection";
import { declareProvider, loadConsulSdk } from "./program/consul-provider";
import { consulPrimary } from "./program/links/federation";
import { consul, type ConsulSettings, consulShape } from "./systems/consul";

export interface ConsulClusterArgs extends ClusterArgs, ArgsOf<typeof consulShape> {
  /**
   * Makes this a secondary datacenter of that cluster, whose CA, gossip key and admin token it then shares.
   * Fixed once the cluster exists.
   */
  primary?: ClusterInput<ConsulCluster>;
}

/** Consul servers that keep quorum through every change. */
export class ConsulCluster extends Cluster<ConsulSettings> {
  readonly #name: string;
  #provider?: ProviderResource;

  constructor(name: string, args: ConsulClusterArgs, opts?: ComponentResourceOptions) {
    super("quorum:index:ConsulCluster", name, consul, args, opts, { primary: consulPrimary });
    this.#name = name;
  }

  /**
   * A provider of @pulumi/consul with the admin token, declared when it is first used. Pulumi must have a
   * route to `address`.
   */
  get provider(): ProviderResource {
    return (this.#provider ??= declareProvider(
      loadConsulSdk("provider", this),
      this.#name,
      this.connection,
      this,
    ));
  }
}
