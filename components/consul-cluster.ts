import type { ComponentResourceOptions, Input, ProviderResource } from "@pulumi/pulumi";
import { Cluster } from "./program/cluster";
import type { ClusterArgs } from "./program/cluster/args";
import type { ClusterInput } from "./program/connection";
import { declareProvider, loadConsulSdk } from "./program/consul-provider";
import { consulPrimary } from "./program/links/federation";
import { consul } from "./systems/consul";

export interface ConsulClusterArgs extends ClusterArgs {
  /**
   * The datacenter's name. Fixed once the cluster exists.
   * @default "dc1"
   */
  datacenter?: Input<string>;
  /**
   * Makes this a secondary datacenter of that cluster, whose CA, gossip key and admin token it then shares.
   * Fixed once the cluster exists.
   */
  primary?: ClusterInput<ConsulCluster>;
  /**
   * Whether the servers serve the web UI.
   * @default true
   */
  ui?: Input<boolean>;
  /**
   * Whether the service mesh is on.
   * @default true
   */
  connect?: Input<boolean>;
  /**
   * Whether the servers issue certificates to client agents.
   * @default true when `tls` and `connect` are on
   */
  autoEncrypt?: Input<boolean>;
}

/** Consul servers that keep quorum through every change. */
export class ConsulCluster extends Cluster {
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
