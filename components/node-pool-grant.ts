/** The credentials of one node pool, made where the admin tokens and the CAs' keys are. */
import * as pulumi from "@pulumi/pulumi";
import * as z from "zod";
import type { AdminPartition } from "./admin-partition";
import { partitionName } from "./arguments/names";
import type { ConsulCluster } from "./consul-cluster";
import { declare } from "./declare/dynamic";
import { flag, isPlain, readArguments, refuseLate, reportProblems } from "./declare/inputs";
import { deriveUuid } from "./model/credentials";
import { digest } from "./model/digest";
import { labelOf } from "./model/label";
import { supports } from "./model/version";
import type { NomadCluster } from "./nomad-cluster";
import type { ClusterConnection, ClusterInput } from "./program/connection";
import { certifyPool } from "./program/pool/agents";
import { nodePoolName, partitionArgument, referToClusters } from "./program/pool/clusters";
import { designPool, poolGrants } from "./program/pool/design";
import {
  endpointAt,
  type GrantConnection,
  type GrantWiring,
  narrow,
  registerGrant,
} from "./program/pool/grant-connection";
import { grantProblems } from "./program/pool/problems";
import type { Labelled } from "./resources/label";
import type { NomadGrantOutputs } from "./resources/nomad-grant";
import type { SeedOutputs } from "./resources/seed";
import { type NomadGrant, rolloutRules } from "./systems/nomad/grant";
import { nomadVersions } from "./systems/nomad/versions";

export interface NodePoolGrantArgs {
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
  /**
   * The Nomad node pool, for a pool without an `adminPartition`. It is created if needed.
   * @default "default"
   */
  nodePool?: pulumi.Input<string>;
  /**
   * The Nomad namespaces whose jobs the pool's stack may read, so that a drain can name what it waits for.
   * @default none
   * @example ["payments"]
   */
  namespaces?: pulumi.Input<pulumi.Input<string>[]>;
  /**
   * The URLs at which the pool's stack calls the clusters. Pulumi must have a route to them there.
   * @default each cluster's `address`
   * @example { consul: "https://consul.example.com:8501" }
   */
  addresses?: pulumi.Input<Partial<Record<"consul" | "nomad", pulumi.Input<string>>>>;
  /**
   * Whether a preview or update that would revoke the grant fails, as that of `destroy` on this stack does.
   * @default true
   */
  deletionProtection?: boolean;
}

const address = z
  .url({ protocol: /^https?$/, error: "is not a URL; give one such as https://example.com:4646" })
  .transform((text) => new URL(text).origin)
  .optional();

const shape = {
  adminPartition: partitionName.optional(),
  nodePool: nodePoolName.optional(),
  namespaces: z
    .array(
      z
        .string()
        .trim()
        .regex(/^[A-Za-z0-9*-]{1,128}$/, "is not a namespace's name; use up to 128 letters, digits, - and *"),
    )
    .default([]),
  addresses: z.strictObject({ consul: address, nomad: address }).default({}),
  deletionProtection: flag.default(true),
};

/** With a dash and the grant's ID, it makes a label. */
const PREFIX_LENGTH = 23;

/** Lets another stack own one `NodePool`, without an admin token or a CA's key. Removing it revokes its tokens. */
export class NodePoolGrant extends pulumi.ComponentResource {
  /** What the pool takes as its `grant`, as a secret. */
  readonly connection: pulumi.Output<GrantConnection>;
  /** When the first of the agents' certificates ends, in ISO 8601. Any update in its last year renews it. Empty without TLS. */
  readonly certificateExpiry: pulumi.Output<string>;
  /** The child resources. */
  readonly nodes: Record<string, pulumi.Resource>;

  constructor(
    name: string,
    { consul, nomad, adminPartition, ...args }: NodePoolGrantArgs,
    opts?: pulumi.ComponentResourceOptions,
  ) {
    super("quorum:index:NodePoolGrant", name, {}, opts);
    const given: Record<string, unknown> = { ...args, adminPartition: partitionArgument(adminPartition) };
    const { values, known, problems } = readArguments(shape, given, this, ["consul", "nomad"]);
    reportProblems(
      [
        ...problems,
        ...(consul || nomad
          ? []
          : ["consul and nomad are both missing, so it would grant nothing; give one or both"]),
        ...(isPlain(args.deletionProtection)
          ? []
          : ["deletionProtection is an output, but it is a resource option; give true or false"]),
      ],
      this,
    );
    const keep = (secretOutputs: string[]): pulumi.CustomResourceOptions => ({
      parent: this,
      additionalSecretOutputs: secretOutputs,
      ...(known.deletionProtection && { protect: true }),
    });
    const isSet = (key: string): boolean => (given[key] ?? undefined) !== undefined;
    const particular = {
      consul: ["adminPartition"].filter(isSet),
      nomad: ["nodePool", "namespaces"].filter(isSet),
    };

    const { facts, clusters } = referToClusters({ consul, nomad, adminPartition }, this);
    const plan = pulumi
      .all([facts, values.adminPartition, values.nodePool, values.addresses])
      .apply(async ([servers, partition, nodePool, addresses]) => {
        await refuseLate(grantProblems({ ...servers, partition, nodePool, particular }, addresses), this);
        return {
          consulVersion: servers.consul?.version,
          nomadVersion: servers.nomad?.version,
          partition,
          nodePool: partition ?? nodePool ?? "default",
          env: {},
        };
      });
    const seed = declare<SeedOutputs>("Seed", `${name}-seed`, { secret: undefined }, keep(["secret"]));
    const first = { label: labelOf(labelOf(name).slice(0, PREFIX_LENGTH)) };
    const label = declare<Labelled>("Label", `${name}-label`, first, { parent: this });
    // As a pool of its own, whose group becomes the label of the real one.
    const design = pulumi
      .all([plan, clusters, label.label, seed.id])
      .apply(([planned, joined, prefix, id]) =>
        designPool(planned, joined, { label: prefix, id, datacenter: "" }),
      );

    const certified = certifyPool(name, design, [], { parent: this });
    const grants = pulumi.all([design, seed.secret]).apply((both) => poolGrants(...both));
    const consulTokens = declare("Grant", `${name}-consul-tokens`, { grants }, keep(["grants"]));
    const grant = pulumi
      .all([clusters, design.group, plan.nodePool, values.namespaces, values.addresses])
      .apply(
        ([{ nomad: to }, group, nodePool, namespaces, addresses]): NomadGrant | undefined =>
          to && {
            cluster: to.wiring.id,
            reach: endpointAt(addresses.nomad ?? to.address, to, to.token),
            servers: to.wiring.reach,
            name: group,
            rules: rolloutRules(namespaces),
            nodePool: supports(nomadVersions, to.version, "nodePools") ? nodePool : undefined,
          },
      );
    const nomadToken = declare<NomadGrantOutputs>(
      "NomadGrant",
      `${name}-nomad-token`,
      { grant, token: undefined },
      keep(["grant", "token"]),
    );

    const issuer = (to: ClusterConnection | undefined): string | undefined =>
      to && digest(to.wiring.issuer.ca.certificate);
    const narrowed = pulumi
      .all([clusters, values.addresses, seed.secret, nomadToken.token, consulTokens.urn])
      .apply(([to, addresses, secret, token]): Pick<GrantWiring, "consul" | "nomad" | "issuers"> => ({
        // The agents' own token can list and deregister the pool's nodes, which is all that a rollout does there.
        consul:
          to.consul && narrow(to.consul, addresses.consul ?? to.consul.address, deriveUuid(secret, "agent")),
        nomad: to.nomad && narrow(to.nomad, addresses.nomad ?? to.nomad.address, token),
        issuers: { consul: issuer(to.consul), nomad: issuer(to.nomad) },
      }));
    const { pairs, certificateExpiry } = certified;
    const own = {
      label: design.group,
      seed: seed.secret,
      partition: plan.partition,
      nodePool: values.nodePool,
    };
    this.connection = pulumi.secret(
      pulumi
        .all([narrowed, pulumi.output({ ...own, pairs, certificateExpiry })])
        .apply(([servers, rest]): GrantConnection => ({ wiring: { grantFormat: 1, ...servers, ...rest } })),
    );
    this.certificateExpiry = certificateExpiry;
    this.nodes = { seed, label, ...certified.nodes, consulTokens, nomadToken };
    registerGrant(this, this.connection);
    this.registerOutputs({ certificateExpiry });
  }
}
