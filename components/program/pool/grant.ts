/** The steps of a `NodePoolGrant`. */
import * as pulumi from "@pulumi/pulumi";
import * as z from "zod";
import { flag, plain } from "../../arguments/fields";
import { nodePoolName, partitionName } from "../../arguments/names";
import { declare, type Declared, type Keep, keeping } from "../../declare/dynamic";
import { readArguments, type Resolved } from "../../declare/inputs";
import { refuseLate, reportProblems } from "../../declare/refusals";
import { deriveUuid } from "../../model/credentials";
import { digest } from "../../model/digest";
import { labelOf } from "../../model/label";
import { supports } from "../../model/version";
import type { Labelled } from "../../resources/label";
import type { NomadGrantOutputs } from "../../resources/nomad-grant";
import type { SeedOutputs } from "../../resources/seed";
import { type NomadGrant, rolloutRules } from "../../systems/nomad/grant";
import { nomadVersions } from "../../systems/nomad/versions";
import type { ClusterConnection } from "../connection";
import { certifyPool, type PoolCertificates } from "./agents";
import { type Joining, partitionArgument, type PerCluster, referToClusters } from "./clusters";
import { designPool, poolGrants } from "./design";
import { endpointAt, type GrantConnection, type GrantWiring, narrow } from "./grant-connection";
import { grantProblems } from "./problems";
import type { PoolPlan } from "./settings";

const address = z
  .url({ protocol: /^https?$/, error: "is not a URL; give one such as https://example.com:4646" })
  .transform((text) => new URL(text).origin)
  .optional();

export const grantShape = {
  /**
   * The Nomad node pool, for a pool without an `adminPartition`. It is created if needed.
   * @default "default"
   */
  nodePool: nodePoolName.optional(),
  /**
   * The Nomad namespaces whose jobs the pool's stack may read, so that a drain can name what it waits for.
   * @default none
   * @example ["payments"]
   */
  namespaces: z
    .array(
      z
        .string()
        .trim()
        .regex(/^[A-Za-z0-9*-]{1,128}$/, "is not a namespace's name; use up to 128 letters, digits, - and *"),
    )
    .default([]),
  /**
   * The URLs at which the pool's stack calls the clusters. Pulumi must have a route to them there.
   * @default each cluster's `address`
   * @example { consul: "https://consul.example.com:8501" }
   */
  addresses: z.strictObject({ consul: address, nomad: address }).default({}),
  /**
   * Whether a preview or update that would revoke the grant fails, as that of `destroy` on this stack does.
   * @default true
   */
  deletionProtection: plain(flag.default(true), "it is a resource option"),
};

const shape = { ...grantShape, adminPartition: partitionName.optional() };

/** With a dash and the grant's ID, it makes a label. */
const PREFIX_LENGTH = 23;

interface GrantSettings {
  values: Resolved<typeof shape>;
  keep: Keep;
  plan: pulumi.Output<PoolPlan>;
  clusters: pulumi.Output<PerCluster<ClusterConnection>>;
}

export function readGrantArguments(
  { consul, nomad, adminPartition, ...args }: Joining,
  component: pulumi.Resource,
): GrantSettings {
  const given: Record<string, unknown> = { ...args, adminPartition: partitionArgument(adminPartition) };
  const { values, known, problems } = readArguments(shape, given, component, ["consul", "nomad"]);
  if (!consul && !nomad)
    problems.push("consul and nomad are both missing, so it would grant nothing; give one or both");
  reportProblems(problems, component);
  const isSet = (key: string): boolean => (given[key] ?? undefined) !== undefined;
  const particular = {
    consul: ["adminPartition"].filter(isSet),
    nomad: ["nodePool", "namespaces"].filter(isSet),
  };
  const { facts, clusters } = referToClusters({ consul, nomad, adminPartition }, component);
  const plan = pulumi
    .all([facts, values.adminPartition, values.nodePool, values.addresses])
    .apply(async ([servers, partition, nodePool, addresses]): Promise<PoolPlan> => {
      await refuseLate(grantProblems({ ...servers, partition, nodePool, particular }, addresses), component);
      const versions = { consulVersion: servers.consul?.version, nomadVersion: servers.nomad?.version };
      return { ...versions, partition, nodePool: partition ?? nodePool ?? "default", env: {} };
    });
  return { values, keep: keeping(component, known.deletionProtection), plan, clusters };
}

interface GrantCredentials {
  group: pulumi.Output<string>;
  certified: PoolCertificates;
  nodes: {
    seed: Declared<SeedOutputs>;
    consulTokens: pulumi.Resource;
    nomadToken: Declared<NomadGrantOutputs>;
  };
}

export function declareGrantCredentials(
  name: string,
  { values, keep, plan, clusters }: GrantSettings,
  parent: pulumi.Resource,
): GrantCredentials {
  const seed = declare<SeedOutputs>("Seed", `${name}-seed`, { secret: undefined }, keep(["secret"]));
  const first = { label: labelOf(labelOf(name).slice(0, PREFIX_LENGTH)) };
  const label = declare<Labelled>("Label", `${name}-label`, first, { parent });
  // As a pool of its own, whose group becomes the label of the real one.
  const design = pulumi
    .all([plan, clusters, label.label, seed.id])
    .apply(([planned, joined, prefix, id]) =>
      designPool(planned, joined, { label: prefix, id, datacenter: "" }),
    );
  const certified = certifyPool(name, design, [], { parent });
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

  const nodes = { seed, label, ...certified.nodes, consulTokens, nomadToken };
  return { group: design.group, certified, nodes };
}

export function grantConnection(
  { values, plan, clusters }: GrantSettings,
  {
    group,
    certified: { pairs, certificateExpiry },
    nodes: { seed, consulTokens, nomadToken },
  }: GrantCredentials,
): pulumi.Output<GrantConnection> {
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
  const own = {
    label: group,
    seed: seed.secret,
    partition: plan.partition,
    nodePool: values.nodePool,
    pairs,
    certificateExpiry,
  };
  return pulumi.secret(
    pulumi
      .all([narrowed, pulumi.output(own)])
      .apply(([servers, rest]): GrantConnection => ({ wiring: { grantFormat: 1, ...servers, ...rest } })),
  );
}
