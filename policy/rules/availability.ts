/** Rules on what keeps a formed cluster up. */
import { quorumOf } from "../../components/model/servers";
import { asCount, asFlag, asList, asText, ifKnown, known } from "../model/fact";
import { dataDirectory, founderCount, founders, isPart, isVoter, voterCount } from "../model/roles";
import type { Agent, Budget, Group } from "../model/subjects";
import { VOLATILE } from "../read/machine";
import { on, onVoters, present, type Problem, problem, type Rule } from "./rule";

function hasCopies(group: Group): boolean {
  return group.templated && (ifKnown(() => asCount(group.size)) ?? 2) > 1;
}

function budgetProblem({ limit, fact }: Budget, voters: number): Problem | false {
  const spare = voters - quorumOf(voters);
  if (limit === "off")
    return problem(fact, `is false, so a node drain can evict all ${voters} voters at once; set it to true`);
  const percent = /^(\d+)%$/.exec(asText(fact).trim())?.[1];
  // Kubernetes rounds a percentage up.
  const pods = percent ? Math.ceil((Number(percent) * voters) / 100) : asCount(fact);
  const evicted = Math.min(voters, limit === "maxUnavailable" ? pods : voters - pods);
  return (
    evicted > Math.max(spare, 1) &&
    problem(
      fact,
      `is ${percent ? `${percent}%` : pods}, so a node drain can evict ${evicted} of ${voters} voters at once and lose quorum; use maxUnavailable: 1`,
    )
  );
}

export const disruptionBudget: Rule = {
  name: "disruption-budget",
  level: "mandatory",
  summary: "A disruption budget lets no more voters be evicted than the cluster can spare.",
  reason:
    "A node drain evicts as many pods as the budget allows. Three voters can spare one, and five can spare two. Percentages round up.",
  fix: "Set `maxUnavailable: 1`, which stays right after a resize.",
  checks: [
    onVoters(({ budgets = [] }, agent) => {
      const voters = budgets.length > 0 ? (voterCount(agent) ?? 0) : 0;
      return voters > 1 && budgets.map((budget) => budgetProblem(budget, voters));
    }),
  ],
};

export const missingBudget: Rule = {
  name: "missing-disruption-budget",
  level: "advisory",
  summary: "Voters on Kubernetes have a disruption budget.",
  reason:
    "Without one, draining several nodes evicts their voters together. This is advice, since the budget may be declared elsewhere.",
  fix: "Add a PodDisruptionBudget with `maxUnavailable: 1`.",
  checks: [
    onVoters(
      (group) =>
        group.budgets?.length === 0 &&
        hasCopies(group) &&
        problem(
          { owner: group.size.owner, name: "no disruption budget", value: undefined },
          "selects these voters, so node drains can evict them together; add one with maxUnavailable: 1",
        ),
    ),
  ],
};

export const ephemeralStorage: Rule = {
  name: "ephemeral-storage",
  level: "mandatory",
  summary: "Voters keep their data on a disk that outlives a restart.",
  reason:
    "A voter that comes back blank has forgotten its votes and its log. If a majority does, the data is gone, and they can found a new, empty cluster.",
  fix: "Put the data directory on a volume from `volumeClaimTemplates`, or on EBS.",
  checks: [
    on(["consul", "nomad", "search"], (agent) => {
      const fact = dataDirectory(agent);
      if (!isVoter(agent) || known(fact) === undefined) return undefined;
      const harm = "so a voter loses its state when it is restarted or moved";
      const directories = agent.kind === "search" ? asList(fact) : [asText(fact)];
      return directories.map((directory) => {
        if (agent.group?.ephemeral) {
          const volume = agent.group.ephemeral(directory);
          return (
            volume && problem(volume, `${asText(volume)}, ${harm}; use a volume from volumeClaimTemplates`)
          );
        }
        const volatile = VOLATILE.test(directory) || agent.volatile?.(directory);
        return volatile && problem(fact, `is on temporary storage, ${harm}; move it to a persistent disk`);
      });
    }),
  ],
};

export const spotCapacity: Rule = {
  name: "spot-capacity",
  level: "mandatory",
  summary: "Voters do not run on Spot capacity.",
  reason:
    "Spot instances are reclaimed with two minutes' notice, often several together, and nothing waits for quorum.",
  fix: "Run voters on on-demand capacity.",
  checks: [
    onVoters(({ spot }) =>
      spot.map((fact) =>
        present(
          fact,
          "puts voters on Spot capacity, where a majority can be reclaimed at once; use on-demand capacity",
        ),
      ),
    ),
  ],
};

export const instanceReplacement: Rule = {
  name: "instance-replacement",
  level: "mandatory",
  summary: "An Auto Scaling group of voters has no instance refresh and no maximum instance lifetime.",
  reason:
    "Both terminate instances by a timer and by EC2 health. Neither waits for a replacement to become a voter.",
  fix: "Remove `instanceRefresh` and `maxInstanceLifetime`, and replace voters one at a time with a check of quorum.",
  checks: [
    onVoters(({ replacement = [] }) =>
      replacement.map((fact) =>
        present(
          fact,
          `is ${typeof fact.value === "number" ? fact.value : "set"}, so Auto Scaling terminates voters without waiting for quorum; remove it`,
        ),
      ),
    ),
  ],
};

function waits(group: Group, needsLeader: boolean, harm: string): Problem[] {
  const { waitsForReady = [], readyNeedsLeader } = group;
  if (waitsForReady.length === 0 || !readyNeedsLeader || !hasCopies(group)) return [];
  if (asFlag(readyNeedsLeader) !== needsLeader) return [];
  return waitsForReady.map(({ fact, effect, fix }) =>
    present(fact, `is ${fix === "true" ? "false" : "OrderedReady"}, so ${effect}, ${harm}; set it to ${fix}`),
  );
}

export const blockedFormation: Rule = {
  name: "blocked-formation",
  level: "mandatory",
  summary: "Pod management and Services let voters start and find each other before there is a leader.",
  reason:
    "If readiness needs a leader, then `OrderedReady` never starts the second pod, and a Service that hides unready pods keeps them apart. Only a headless Service gives each pod a DNS name.",
  fix: "Set `podManagementPolicy: Parallel`. On the Service, set `publishNotReadyAddresses: true` and `clusterIP: None`.",
  checks: [
    onVoters((group) =>
      waits(group, true, "and the readiness probe needs a leader: the cluster cannot form"),
    ),
    onVoters(
      ({ notHeadless }) =>
        notHeadless &&
        present(
          { ...notHeadless, absent: false },
          "is not None, so the per-pod names that the voters join by do not resolve; set it to None",
        ),
    ),
  ],
};

export const fragileFormation: Rule = {
  name: "fragile-formation",
  level: "advisory",
  summary: "Voters do not wait for each other's readiness, even where the probe needs no leader.",
  reason:
    "One pod that cannot start holds back the rest, and a probe that asks for a leader would later stop the cluster from forming again.",
  fix: "Set `podManagementPolicy: Parallel`, and `publishNotReadyAddresses: true` on the Service.",
  checks: [onVoters((group) => waits(group, false, "which can hold up recovery from an outage"))],
};

function zonesOf(group: Group, agent: Agent): Set<string> | undefined {
  const own = new Set(group.zones ? asList(group.zones) : []);
  if (own.size !== 1) return undefined;
  if ((ifKnown(() => isPart(agent, group)) ?? false) === false)
    return asCount(group.size) > 1 ? own : undefined;
  return (voterCount(agent) ?? 0) > 1 ? group.siblings?.zones : undefined;
}

export const singleZone: Rule = {
  name: "single-zone",
  level: "mandatory",
  summary: "Voters are not confined to one zone.",
  reason: "The loss of that zone takes every voter at once.",
  fix: "Spread the voters over three zones.",
  checks: [
    onVoters(
      (group, agent) =>
        zonesOf(group, agent)?.size === 1 &&
        group.zones &&
        problem(
          group.zones,
          "confines every voter to one zone, whose loss takes the cluster; spread them over three",
        ),
    ),
  ],
};

export const countInTemplate: Rule = {
  name: "count-in-template",
  level: "advisory",
  summary: "The number of voters is not a part of their template.",
  reason:
    "A resize then changes the template, so every voter restarts while new ones join. A majority that starts blank also founds a new cluster.",
  fix: "Remove `bootstrap_expect` or the founder list once the cluster has formed. With the Consul chart, hold the restart back with `server.updatePartition`.",
  checks: [
    onVoters(
      (group, agent) =>
        hasCopies(group) &&
        founderCount(agent) > 1 &&
        problem(
          founders(agent),
          `puts the count of ${founderCount(agent)} in the voters' template, so a resize restarts them all; keep it out once the cluster has formed, or restart them one at a time`,
        ),
    ),
  ],
};

export const ungatedRollout: Rule = {
  name: "ungated-rollout",
  level: "advisory",
  summary: "A change to the voters' template does not roll by itself.",
  reason: "Kubernetes moves on when a pod is ready, which is sooner than it is a healthy voter.",
  fix: "Use `OnDelete`, or a rollout partition that is lowered by one as each voter returns.",
  checks: [
    onVoters(
      (group) =>
        group.rolling &&
        hasCopies(group) &&
        present(
          { ...group.rolling, absent: false },
          "lets a change restart each voter as soon as the last is ready, which can lose quorum; hold it back with a rollout partition or OnDelete",
        ),
    ),
  ],
};
