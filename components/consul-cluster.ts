import type { ComponentResourceOptions, Input } from "@pulumi/pulumi";
import { Cluster } from "./cluster";
import type { ClusterArgs } from "./cluster-args";
import { consul } from "./systems/consul";

export interface ConsulClusterArgs extends ClusterArgs {
  /**
   * The datacenter's name. Fixed once the cluster exists.
   * @default "dc1"
   */
  datacenter?: Input<string>;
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
  constructor(name: string, args: ConsulClusterArgs, opts?: ComponentResourceOptions) {
    super("quorum:index:ConsulCluster", name, consul, args, opts);
  }
}
