/** The credentials of one node pool, made where the admin tokens and the CAs' keys are. */
import * as pulumi from "@pulumi/pulumi";
import type { AdminPartition } from "./admin-partition";
import type { ConsulCluster } from "./consul-cluster";
import type { ArgsOf } from "./declare/inputs";
import type { NomadCluster } from "./nomad-cluster";
import type { ClusterInput } from "./program/connection";
import {
  declareGrantCredentials,
  grantConnection,
  grantShape,
  readGrantArguments,
} from "./program/pool/grant";
import { type GrantConnection, registerGrant } from "./program/pool/grant-connection";

export interface NodePoolGrantArgs extends ArgsOf<typeof grantShape> {
  /** Lets each worker run a Nomad client, and a Consul agent if this cluster has a `consul`. */
  nomad?: ClusterInput<NomadCluster>;
  /**
   * Lets each worker run a Consul client agent.
   * @default the Consul cluster of `nomad`
   */
  consul?: ClusterInput<ConsulCluster>;
  /**
   * The admin partition of the Consul agents, or the name of one that exists. It is also the Nomad node pool.
   * @default none
   */
  adminPartition?: AdminPartition | pulumi.Input<string>;
}

/** Lets another stack own one `NodePool`, without an admin token or a CA's key. Removing it revokes its tokens. */
export class NodePoolGrant extends pulumi.ComponentResource {
  /** What the pool takes as its `grant`, as a secret. */
  readonly connection: pulumi.Output<GrantConnection>;
  /** When the first of the agents' certificates ends, in ISO 8601. Any update in its last year renews it. Empty without TLS. */
  readonly certificateExpiry: pulumi.Output<string>;
  /** The child resources. */
  readonly nodes: Record<string, pulumi.Resource>;

  constructor(name: string, args: NodePoolGrantArgs, opts?: pulumi.ComponentResourceOptions) {
    super("quorum:index:NodePoolGrant", name, {}, opts);
    const settings = readGrantArguments(args, this);
    const credentials = declareGrantCredentials(name, settings, this);
    this.connection = grantConnection(settings, credentials);
    this.certificateExpiry = credentials.certified.certificateExpiry;
    this.nodes = credentials.nodes;
    registerGrant(this, this.connection);
    this.registerOutputs({ certificateExpiry: this.certificateExpiry });
  }
}
