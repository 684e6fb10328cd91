/** Rules on whether servers can find and reach each other. */
import { asCount, asFlag, type Fact, ifKnown, isSet, isUnknown, NotChecked, scalar } from "../model/fact";
import { founderCount, founders, isServer, isSingleNode, joinAddresses, voterCount } from "../model/roles";
import type { Agent } from "../model/subjects";
import { on, type Problem, problem, type Rule } from "./rule";

const JOIN_KEYS = {
  consul: ["retry_join", "start_join"],
  nomad: [
    "server.server_join.retry_join",
    "server.server_join.start_join",
    "server.retry_join",
    "server.start_join",
  ],
};

/** Nomad's servers look for each other in Consul unless they are told not to. */
function findsPeersInConsul({ kind, settings, consul, isolated }: Agent): boolean {
  if (kind !== "nomad" || !asFlag(settings.get("consul.server_auto_join", true))) return false;
  return !isolated || consul !== undefined || isSet(settings.get("consul.address"));
}

/** One server needs no address while the others join it. Copies of one template all lack it alike. */
function mayBeJoined(agent: Agent): boolean {
  const { group } = agent;
  return group !== undefined && (!voterCount(agent) || Boolean(group.siblings?.joins));
}

export const serverJoin: Rule = {
  name: "server-join",
  level: "mandatory",
  summary: "Servers that expect peers have a way to find them.",
  reason:
    "With `bootstrap_expect` and no address to join, each server waits alone. There is no leader until someone joins them by hand, and a replacement stays outside. Nomad may also find its peers through Consul.",
  fix: "Set `retry_join`, or in Nomad `server.server_join.retry_join`, to the servers' names or a cloud auto-join string.",
  checks: [
    on(["consul", "nomad"], (agent) => {
      if ((ifKnown(() => founderCount(agent)) ?? (founders(agent).absent ? 0 : 2)) <= 1) return undefined;
      const keys = JOIN_KEYS[agent.kind as keyof typeof JOIN_KEYS];
      const given = keys.flatMap((key) => [agent.settings.find(key)?.value ?? []].flat());
      if (given.some((address) => address !== "") || !isServer(agent) || findsPeersInConsul(agent))
        return undefined;
      const fact = agent.settings.get(keys);
      if (fact.absent) isSet(fact);
      if (founderCount(agent) <= 1 || mayBeJoined(agent)) return undefined;
      if (agent.standalone) throw new NotChecked("the addresses to join may be on the command line");
      return problem(
        fact,
        `is not set, so each of the ${founderCount(agent)} servers waits alone and none leads; list the servers there, or give a cloud auto-join string`,
      );
    }),
  ],
};

const LOOPBACK =
  /^\s*(\w+:\/\/)?(localhost|127(\.\d+){3}|\[?::1\]?|_(local|lo0?)(:ipv[46])?_|\{\{\s*GetInterfaceIP\s+"lo0?"\s*\}\})(:[\d-]+)?\s*$/i;

/** For what a server listens on and for what it tells its peers: the keys that decide it, strongest first. */
const ADDRESS_KEYS = {
  consul: [["serf_lan", "bind_addr"], ["bind_addr"], ["advertise_addr"]],
  nomad: ["rpc", "serf"].flatMap((port) => [[`addresses.${port}`, "bind_addr"], [`advertise.${port}`]]),
  search: ["bind_host", "publish_host"].map((key) => [
    `transport.${key}`,
    "transport.host",
    `network.${key}`,
    "network.host",
  ]),
};

function isLoopback({ value }: Fact): boolean {
  const addresses = [value ?? []].flat().flatMap((each) => scalar(each).split(","));
  return addresses.length > 0 && addresses.every((address) => LOOPBACK.test(address));
}

function hasRemotePeers(agent: Agent): boolean {
  const { group } = agent;
  if (group?.templated && (ifKnown(() => asCount(group.size)) ?? 0) > 1) return true;
  // A search node's providers are no addresses, but only `file` and `settings` could name this host alone.
  return joinAddresses(agent).some(
    (address) => !isUnknown(address) && !LOOPBACK.test(address) && !/^\s*(settings|file|)\s*$/.test(address),
  );
}

export const loopbackAddress: Rule = {
  name: "loopback-address",
  level: "mandatory",
  summary: "A server whose peers are on other hosts neither listens on loopback nor advertises it.",
  reason:
    "Its peers cannot reach it, or call themselves in its place, so the cluster never forms. A search node listens on loopback unless `network.host` is set.",
  fix: "Bind and advertise an address that the other servers can reach: `bind_addr` and the advertise settings, or `network.host`.",
  checks: [
    on(["consul", "nomad", "search"], (agent): Problem[] | undefined => {
      const { kind, settings } = agent;
      if (!hasRemotePeers(agent) || (kind === "search" && isSingleNode(agent))) return undefined;
      // The last key is the one to set.
      const facts = ADDRESS_KEYS[kind].map(
        (keys) => settings.find(...keys) ?? settings.get(keys.slice(-1), kind === "search" ? "_local_" : ""),
      );
      const found = [...new Map(facts.filter(isLoopback).map((fact) => [fact.name, fact])).values()];
      if (found.length === 0 || (kind !== "search" && !isServer(agent))) return undefined;
      return found.map((fact) =>
        problem(
          fact,
          "is loopback, which its peers on other hosts cannot reach; use an address that they can",
        ),
      );
    }),
  ],
};
