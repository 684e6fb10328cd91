/** Rules on how a Consul or Nomad cluster forms, and on how many voters any cluster has. */
import { LONE_SERVER_WARNING, serverCountProblem } from "../../components/model/servers";
import { asCount, asFlag, asText, type Fact, ifKnown, label, NotChecked, property } from "../model/fact";
import {
  founderCount,
  founders,
  isServer,
  isSingleNode,
  isVoter,
  searchRoles,
  serverSwitch,
  voterCount,
} from "../model/roles";
import type { Agent } from "../model/subjects";
import { hazards, isLocal } from "./releases";
import { on, onVoters, type Problem, problem, type Rule } from "./rule";

const RAFT = ["consul", "nomad"] as const;

function certain(fact: Fact): Fact {
  if (fact.conditional)
    throw new NotChecked(`${label(fact)} is set only on a condition that is decided at boot`);
  return fact;
}

/** The group's size, or the total where several groups make up the cluster. */
function sizeFact({ group }: Agent, voters: number): Fact | undefined {
  if (!group || asCount(group.size) === voters) return group?.size;
  return { ...group.size, name: "the number of voters in all of its groups", absent: false };
}

function countProblem(agent: Agent, fact: Fact | undefined, count: number): Problem | undefined {
  // A search cluster sets a spare master aside by itself, which is how it lives on nodes that also hold data.
  if (agent.kind === "search" && count > 2 && searchRoles(agent).some((role) => role.startsWith("data")))
    return undefined;
  const words = count > 1 ? serverCountProblem(count) : undefined;
  return fact && words ? problem(fact, words) : undefined;
}

export const voterCountRule: Rule = {
  name: "voter-count",
  level: "mandatory",
  summary: "A cluster has an odd number of voters, and at most nine.",
  reason:
    "Four voters need three for quorum, so they survive no more failures than three do, and they stall on an even split.",
  fix: "Run 3 or 5 voters.",
  checks: [
    on([...RAFT], (agent) => {
      const found = countProblem(agent, founders(agent), founderCount(agent));
      return found && isServer(agent) && found;
    }),
    on("search", (agent) => {
      const count = founderCount(agent);
      const words =
        count > 1 && count % 2 === 0 && serverCountProblem(count)?.replace(/^is \d+/, `names ${count} nodes`);
      return words ? isVoter(agent) && problem(founders(agent), words) : undefined;
    }),
    onVoters((_, agent) => {
      const voters = voterCount(agent);
      if (!voters || voters === ifKnown(() => founderCount(agent))) return undefined;
      return countProblem(agent, sizeFact(agent, voters), voters);
    }),
    on("guard", ({ resource }) => {
      const servers = property(resource, "servers", 3);
      const words = serverCountProblem(asCount(servers));
      return words ? problem(servers, words) : undefined;
    }),
  ],
};

export const loneServer: Rule = {
  name: "lone-server",
  level: "mandatory",
  summary: "A cluster has more than one voter.",
  reason:
    "A lone server takes the cluster down with every restart, and loses it with its disk. This package's own clusters may have one on the `local` platform.",
  fix: "Run 3 or 5 voters.",
  checks: [
    onVoters((_, agent) => {
      if (isSingleNode(agent)) return undefined;
      const fact =
        voterCount(agent) === 1 && (ifKnown(() => founderCount(agent)) ?? 0) <= 1 && sizeFact(agent, 1);
      return fact && problem(fact, LONE_SERVER_WARNING);
    }),
    on([...RAFT], ({ settings }) => {
      const dev = settings.find("-dev");
      if (!dev || !asFlag(dev)) return undefined;
      const harm = "runs a lone server that keeps its state in memory";
      const words = dev.absent
        ? `comes with the image's default command, and ${harm}; give a command of your own`
        : `${harm}; remove it`;
      return problem(dev, `${words}, and run 3 or 5 servers`);
    }),
    on("search", ({ settings, group }) => {
      const type = settings.get("discovery.type", "");
      return (
        (!group || asCount(group.size) <= 1) &&
        asText(type) === "single-node" &&
        problem(type, `is single-node: the number of masters ${LONE_SERVER_WARNING}`)
      );
    }),
    on("guard", ({ resource }) => {
      const servers = property(resource, "servers", 3);
      return !isLocal(resource) && asCount(servers) === 1 && problem(servers, LONE_SERVER_WARNING);
    }),
  ],
};

export const bootstrapExpect: Rule = {
  name: "bootstrap-expect",
  level: "mandatory",
  summary: "`bootstrap_expect` is above 1, matches the number of servers, and is set on servers only.",
  reason:
    "With 1, each server that starts blank founds its own cluster. Above the number of servers, none ever forms. Below it, a part of the servers can found a second one. On a client it stops Consul from starting.",
  fix: "Set it to the number of servers, or leave it out on servers that only join.",
  checks: [
    on([...RAFT], (agent) => {
      const expected = founderCount(agent);
      const role = serverSwitch(agent);
      const harm =
        agent.kind === "consul" ? "Consul refuses to start" : "this agent never becomes one of those servers";
      if (expected < 0)
        return problem(founders(agent), `is ${expected}, which is not a number of servers; use 3 or 5`);
      // Nomad ignores a server block that is switched off, which is how one file serves both roles.
      if (agent.kind === "nomad" && !role.absent) return undefined;
      return (
        expected > 0 &&
        !isServer(agent) &&
        problem(
          founders(agent),
          `is ${expected} on a client, so ${harm}; remove it, or set ${role.name} to true`,
        )
      );
    }),
    on([...RAFT], (agent) => {
      const fact = founders(agent);
      // Where this one setting is also the number of servers, that is the fault.
      if (founderCount(agent) !== 1 || !isServer(agent) || fact.name === agent.group?.size.name)
        return undefined;
      return problem(
        certain(fact),
        "is 1, so every server that starts blank founds a cluster of its own; set it to the number of servers, 3 or 5",
      );
    }),
    onVoters((_, agent) => {
      const expected = agent.kind === "search" ? 0 : founderCount(agent);
      const voters = expected > 1 ? voterCount(agent) : undefined;
      if (!voters || voters === expected) return undefined;
      const harm =
        expected > voters ? "the cluster never forms" : "a part of them can found a cluster without the rest";
      const servers = `${voters} ${voters === 1 ? "server" : "servers"}`;
      return problem(
        founders(agent),
        `is ${expected} for ${servers}, so ${harm}; make the two numbers equal`,
      );
    }),
  ],
};

export const bootstrapMode: Rule = {
  name: "bootstrap-mode",
  level: "mandatory",
  summary: "No Consul agent runs with `bootstrap`.",
  reason:
    "A server in bootstrap mode may elect itself. On several servers that makes several clusters, and on one it makes a second cluster after its disk is replaced.",
  fix: "Use `bootstrap_expect` with the number of servers.",
  checks: [
    on("consul", (agent) => {
      const fact = agent.settings.get("bootstrap", false);
      if (!asFlag(fact)) return undefined;
      const harm =
        ifKnown(() => isServer(agent)) === false
          ? "this client refuses to start; remove it"
          : "each server that has it may elect itself and found a cluster of its own; use bootstrap_expect instead";
      return problem(certain(fact), `is true, so ${harm}`);
    }),
  ],
};

export const joinerFoundsCluster: Rule = {
  name: "joiner-founds-cluster",
  level: "mandatory",
  summary:
    "No Nomad server joins without `bootstrap_expect` on a release where it would found its own cluster.",
  reason:
    "In Nomad 0.11.0 to 0.12.10, 1.0.0 and 1.0.1, a blank server with `bootstrap_expect` 0 or unset can bootstrap alone. It looks healthy, and the only symptom is ACL errors.",
  fix: "Upgrade Nomad. Until then, set `bootstrap_expect` to the number of servers on every server.",
  checks: [
    on("nomad", (agent) => {
      if (ifKnown(() => founderCount(agent)) || !isServer(agent)) return undefined;
      if (!agent.version) throw new NotChecked("nothing names the Nomad version of this joining server");
      return hazards(agent)
        .filter(({ hazard }) => hazard.kind === "joiner" && founderCount(agent) === 0)
        .map(({ hazard, title }) =>
          problem(
            founders(agent),
            `is 0 on ${title}, which ${hazard.harm}; use ${hazard.use}, or set it to the number of servers`,
          ),
        );
    }),
  ],
};
