/** What an agent is to its cluster, asked in the same way of every system. */
import { dirname } from "node:path";
import { asCount, asFlag, asList, asText, Deferred, dig, type Fact, ifKnown, isUnknown } from "./fact";
import { append } from "./inventory";
import type { Agent, Group, Siblings } from "./subjects";

export const FOUNDER_KEYS = ["cluster.initial_master_nodes", "cluster.initial_cluster_manager_nodes"];
export const SEED_KEYS = [
  "discovery.seed_hosts",
  "discovery.seed_providers",
  "discovery.zen.ping.unicast.hosts",
  "discovery.zen.hosts_provider",
];

export function serverSwitch({ kind, settings }: Agent): Fact {
  return settings.get(kind === "consul" ? "server" : "server.enabled", false);
}

/** `bootstrap_expect`, or the founder list. */
export function founders({ kind, settings }: Agent): Fact {
  if (kind === "search") return settings.get(FOUNDER_KEYS, []);
  return settings.get(kind === "consul" ? "bootstrap_expect" : "server.bootstrap_expect", 0);
}

/** How many voters found the cluster. Zero for an agent that only joins. */
export function founderCount(agent: Agent): number {
  const fact = founders(agent);
  return agent.kind === "search" ? asList(fact).length : asCount(fact);
}

export function searchRoles({ settings }: Agent): string[] {
  const roles = settings.find("node.roles");
  if (roles) return asList(roles).map((role) => role.toLowerCase().replace("cluster_manager", "master"));
  return ["master", "data"].filter((role) => asFlag(settings.get(`node.${role}`, true)));
}

export function isSingleNode({ settings }: Agent): boolean {
  return settings.find("discovery.type")?.value === "single-node";
}

export function isServer(agent: Agent): boolean {
  // Only a server has reason to expect others, so that settles it where the switch cannot be seen.
  if (agent.kind === "search") {
    return ifKnown(() => searchRoles(agent).includes("master")) ?? expectsOthers(agent, "node.roles");
  }
  const fact = serverSwitch(agent);
  return isUnknown(fact.value) && ifKnown(() => founderCount(agent)) ? true : asFlag(fact);
}

function expectsOthers(agent: Agent, key: string): boolean {
  if (!agent.settings.find(key) && ifKnown(() => founderCount(agent))) return true;
  return searchRoles(agent).includes("master");
}

export function isVoter(agent: Agent): boolean {
  const reader = agent.settings.find("read_replica", "non_voting_server", "server.non_voting_server");
  return isServer(agent) && !(reader && asFlag(reader));
}

/** The addresses through which it looks for its cluster. */
export function joinAddresses({ kind, settings }: Agent): string[] {
  const keys = {
    consul: ["retry_join", "start_join"],
    nomad: ["server.server_join.retry_join", "server.server_join.start_join", "server.retry_join"],
    search: SEED_KEYS,
  }[kind];
  return keys.flatMap((key) => [settings.find(key)?.value ?? []].flat().flatMap((v) => String(v).split(",")));
}

export function dataDirectory({ kind, settings }: Agent): Fact {
  return settings.get(
    { consul: ["data_dir"], nomad: ["server.data_dir", "data_dir"], search: ["path.data"] }[kind],
  );
}

/** Whether a group looks like one part of a cluster, as when each zone has a group of its own. */
export function isPart(agent: Agent, group: Group): boolean {
  const size = asCount(group.size);
  const expected = ifKnown(() => founderCount(agent)) ?? 0;
  if (group.whole) return false;
  // A lone founder is a fault of its own, and says nothing about how many others join it.
  if (expected === 1 && (group.siblings?.voters ?? 0) > size) return true;
  if (expected > 0 && expected <= size) return false;
  if (size <= 2) return true;
  if (expected <= size) return false;
  // Until every group is known, the rest of the voters may be in one that is still to come.
  return group.siblings ? (group.siblings.voters ?? Infinity) > size : Boolean(group.shared);
}

/** How many voters the agent's cluster is given, or `undefined` where that is not all declared here. */
export function voterCount(agent: Agent): number | undefined {
  const { group } = agent;
  if (!group || asCount(group.size) === 0) return undefined;
  if (!isPart(agent, group)) return asCount(group.size);
  if (!group.siblings) throw new Deferred();
  // Single instances are often spread over stacks, so a short count of them proves nothing.
  const { voters = 0 } = group.siblings;
  return voters > 0 && (group.templated || voters >= (ifKnown(() => founderCount(agent)) || 3))
    ? voters
    : undefined;
}

/** Tells each group about the others that have the same cluster name and look for the same peers. */
export function linkSiblings(agents: Agent[]): void {
  const [clusters, wider] = [new Map<string, Agent[]>(), new Map<string, Agent[]>()];
  /** Where an agent may or may not vote, no count of the others is the whole. */
  const unsure = new Set<string>();
  for (const agent of agents) {
    if (!agent.group) continue;
    const votes = ifKnown(() => isVoter(agent));
    if (votes === undefined && ifKnown(() => asCount((agent.group as Group).size)) !== 0)
      unsure.add(agent.kind + agent.group.scope);
    if (agent.resource.parsed?.repeats) unsure.add(agent.kind + agent.group.scope);
    if (!votes) continue;
    const name = agent.settings.find(
      { consul: "datacenter", nomad: "region", search: "cluster.name" }[agent.kind],
    );
    // A list of peers often leaves out the agent itself, so only a query for them tells clusters apart.
    const join = joinAddresses(agent).filter((address) => address.includes("provider="));
    const key = [agent.kind, name && ifKnown(() => asText(name)), join.sort()];
    append(clusters, JSON.stringify([agent.group.scope, key]), agent);
    const { file = "", props } = agent.resource;
    if (agent.group.shared)
      append(wider, JSON.stringify([dirname(file), dig(props, "metadata.namespace"), key]), agent);
  }
  for (const list of clusters.values()) {
    const siblings = siblingsOf(list);
    const { kind, group } = list[0] as Agent;
    if (unsure.has(`${kind}${group?.scope}`)) siblings.voters = undefined;
    for (const agent of list) (agent.group as Group).siblings = siblings;
  }
  // Files side by side may be other environments, so they count together only where that makes the expected number.
  for (const list of wider.values()) {
    const siblings = siblingsOf(list);
    const expected = list.map((agent) => ifKnown(() => founderCount(agent)) || siblings.voters);
    const distinct = new Set(list.map(({ resource }) => resource.name)).size === list.length;
    if (distinct && siblings.voters && expected.every((count) => count === siblings.voters))
      for (const agent of list) (agent.group as Group).siblings = siblings;
  }
}

function siblingsOf(agents: Agent[]): Siblings {
  const groups = [...new Set(agents.flatMap(({ group }) => group ?? []))];
  return {
    joins: agents.some((agent) => joinAddresses(agent).length > 0 || agent.settings.hidden.length > 0),
    voters: ifKnown(() => groups.reduce((sum, { size }) => sum + asCount(size), 0)),
    zones: groups.every(({ zones }) => zones)
      ? ifKnown(() => new Set(groups.flatMap(({ zones }) => (zones ? asList(zones) : []))))
      : undefined,
  };
}
