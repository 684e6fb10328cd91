/** What a node pool's workers are, and what they need from their clusters. */
import { deriveUuid } from "../../model/credentials";
import { DEFAULT_PARTITION } from "../../model/partition";
import { supports } from "../../model/version";
import type { Grants } from "../../resources/consul-grant";
import type { PoolRolloutInputs } from "../../resources/pool-rollout";
import type { ConsulClient } from "../../systems/consul/client";
import { agentRules, nomadRules } from "../../systems/consul/policies";
import type { ConsulRegistrySettings } from "../../systems/consul/registry";
import { detectsPartition, type NomadClient } from "../../systems/nomad/client";
import { allowsLegacyTokens, usesIdentities } from "../../systems/nomad/consul";
import type { NomadRegistrySettings } from "../../systems/nomad/registry";
import { nomadVersions } from "../../systems/nomad/versions";
import { consulClientOf } from "../agents/files";
import { consulUse, loginGrant } from "../agents/nomad-consul";
import type { AgentConnection } from "../connection";
import type { GrantWiring } from "./grant-connection";
import type { PoolClusters, PoolPlan } from "./settings";

export interface PoolDesign {
  /** `<label>-<id>`, which starts the name of everything that the pool puts into its clusters. */
  group: string;
  /** Its tokens are a grant's. */
  granted?: true;
  consul?: { client: ConsulClient; servers: AgentConnection };
  nomad?: { client: NomadClient; servers: AgentConnection };
}

export function designPool(
  plan: PoolPlan,
  { consul, nomad }: PoolClusters,
  { label, id, datacenter }: { label: string; id: string; datacenter: string },
  grant?: Pick<GrantWiring, "issuers">,
): PoolDesign {
  const { partition, nodePool } = plan;
  const group = `${label}-${id}`;
  const design: PoolDesign = { group, ...(grant && { granted: true }) };
  if (consul && plan.consulVersion) {
    design.consul = {
      servers: consul,
      client: {
        ...consulClientOf(consul, group),
        version: plan.consulVersion,
        partition,
        ca: grant?.issuers.consul,
      },
    };
  }
  if (nomad && plan.nomadVersion) {
    const { facts, join, authMethod = "" } = nomad.wiring;
    // An auth method serves one admin partition, and the cluster's own is in the default one.
    const own = grant ? label : group;
    const method = (partition ?? DEFAULT_PARTITION) === DEFAULT_PARTITION ? authMethod : own;
    const client = {
      version: plan.nomadVersion,
      region: facts.fixed.region ?? "",
      datacenter,
      tls: facts.tls,
      acl: facts.acl,
      pool: label,
      nodePool,
      partition,
      join: join.peer ?? [],
      consul: consul && consulUse(consul.wiring.facts, method),
      ca: grant?.issuers.nomad,
    };
    design.nomad = { servers: nomad, client };
  }
  return design;
}

/** The pool's own tokens, which count only in its datacenter and can write only its own nodes. */
export function poolGrants({ group, consul, nomad }: PoolDesign, seed: string): Grants | undefined {
  if (!consul?.client.acl) return undefined;
  const { id, reach, facts } = consul.servers.wiring;
  const { partition, datacenter } = consul.client;
  const scope = { version: facts.version, partition };
  const rules = {
    agent: agentRules(scope, `${group}-`),
    ...(nomad && {
      nomad: nomadRules(scope, `${group}-`, "client", allowsLegacyTokens(nomad.client.version)),
    }),
  };
  const tokens = Object.entries(rules).map(([holder, text]) => ({
    name: `${group}-${holder}`,
    rules: text,
    secret: deriveUuid(seed, holder),
    datacenter,
  }));
  const use = nomad?.client.consul;
  const logins =
    nomad && use?.authMethod === group && usesIdentities(nomad.client.version, use)
      ? [
          loginGrant(
            use,
            facts,
            nomad.servers.wiring.companionAddress,
            nomad.servers.caCertificate,
            partition,
          ),
        ]
      : [];
  return { cluster: id, reach, partition, tokens, logins };
}

/** How the rollout follows the workers in each cluster. */
export function poolClusters(
  { group, granted, consul, nomad }: PoolDesign,
  seed: string,
): PoolRolloutInputs["clusters"] {
  const clusters: PoolRolloutInputs["clusters"] = [];
  if (consul) {
    const { version, partition } = consul.client;
    const settings: ConsulRegistrySettings = {
      group,
      version,
      partition,
      recoveryToken: deriveUuid(seed, "recovery"),
      granted,
    };
    clusters.push({ system: "consul", reach: consul.servers.wiring.reach, settings });
  }
  if (nomad) {
    const { client } = nomad;
    const settings: NomadRegistrySettings = {
      group,
      nodePool: supports(nomadVersions, client.version, "nodePools") ? client.nodePool : undefined,
      consul: consul !== undefined,
      partition: detectsPartition(client) ? client.partition : undefined,
      granted,
    };
    clusters.push({ system: "nomad", reach: nomad.servers.wiring.reach, settings });
  }
  return clusters;
}
