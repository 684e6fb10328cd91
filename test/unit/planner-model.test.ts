import fc from "fast-check";
import { expect, test } from "vitest";
import type { Replacement } from "../../components/quorum/fleet";
import type { Goal } from "../../components/quorum/observation";
import type { Step } from "../../components/quorum/step";
import { nomadVersions } from "../../components/systems/nomad/versions";
import { opensearchVersions } from "../../components/systems/search/versions";
import { built } from "../support/stack";
import { isBad, Model as RaftModel, VERSIONS } from "./model";
import { SearchModel } from "./search-model";

// The compiled planner runs several times faster than the test runner's own transform of it.
const { plan } = built("components/quorum/planner");
const { describeStep } = built("components/quorum/step");

const HISTORIES = Number(process.env.QUORUM_HISTORIES ?? 600);
const CALM_STEPS = 1500;

type Model = RaftModel | SearchModel;

const SYSTEMS = {
  raft: { Model: RaftModel, rules: { versions: nomadVersions }, steps: "configure transfer" },
  search: {
    Model: SearchModel,
    rules: {
      versions: opensearchVersions,
      traits: { choosesVoters: true, namesFounders: true, neverDowngrades: true },
    },
    steps: "evacuate unmark",
  },
};

/** A linear congruential generator, so that one number gives one whole history. */
function generator(seed: number) {
  let state = seed;
  return () => (state = (Math.imul(state, 1_664_525) + 1_013_904_223) >>> 0) / 2 ** 32;
}

/** One `pulumi up`. With faults it may be killed at any step; without, it runs to its end. */
function update(
  model: Model,
  goal: Goal,
  faults: boolean,
  trace: string[],
  seen: Set<string>,
): Step | undefined {
  model.newRun(goal, faults);
  trace.push(
    `up ${goal.servers} x ${goal.revision}, pauseAfter ${goal.pauseAfter}, ${faults ? "faults" : "calm"}`,
  );
  for (let count = 0; count < (faults ? 60 : CALM_STEPS); count++) {
    if (faults && model.chance(0.15)) model.fault(goal);
    const step = plan(model.observe(goal, faults), goal);
    if (step.kind !== "wait" || count % 500 === 499) trace.push(describeStep(step));
    seen.add(step.kind);
    if (step.kind === "done") model.judgeDone(goal, step.pending);
    if (step.kind === "done" || step.kind === "refuse") return step;
    const killed = faults && model.chance(0.02);
    if (step.kind !== "wait") {
      model.judge(step as never, goal);
      if (!faults || model.chance(0.9)) model.apply(step as never, goal, killed);
    }
    if (killed) break;
    if (step.kind === "wait" || model.chance(0.5)) model.tick();
  }
  return undefined;
}

function history(system: keyof typeof SYSTEMS, replacement: Replacement, seed: number, seen: Set<string>) {
  const model = new SYSTEMS[system].Model(replacement, generator(seed));
  const trace: string[] = [];
  const base = { replacement, ...SYSTEMS[system].rules, checksPrograms: true };
  let good = { version: model.pick(VERSIONS.slice(0, 2)), config: "a" };
  let formed = false;
  const goalOf = ({ version, config }: typeof good, pauseAfter?: number): Goal => {
    const servers = model.pick([1, 3, 3, 3, 5, 5, 7, 9]);
    return { ...base, servers, version, revision: `${config}@${version}`, pauseAfter, formed };
  };
  try {
    for (let round = 0; round < 3; round++) {
      const version = VERSIONS[VERSIONS.indexOf(good.version) + 1] ?? good.version;
      const change = model.pick([
        good,
        { ...good, config: `c${round}` },
        { ...good, version },
        { version: model.pick([good.version, version]), config: model.pick(["crash", "hang"]) + round },
      ]);
      const goal = goalOf(change, model.chance(0.2) ? model.pick([0, 1, 2]) : undefined);
      const end = update(model, goal, true, trace, seen);
      formed ||= end?.kind === "done";
      if (end?.kind === "done" && end.pending.length === 0) good = change;
      // A user reverts a bad change before making the next one.
      if (isBad(goal.revision)) finish(model, { ...goalOf(good), servers: goal.servers }, trace, seen);
      for (let idle = 0; idle < 3; idle++) model.tick();
    }
    finish(model, goalOf(good), trace, seen);
  } catch (error) {
    const state = JSON.stringify({ ...model, leader: model.leader?.name }, (_, value) =>
      value instanceof Map ? [...value] : value,
    );
    throw new Error(`${(error as Error).message}\n${trace.slice(-22).join("\n")}\n${state}`);
  }
}

/** Once the faults stop, the update ends well. Only an overtaken version, or too few nodes for the replicas, may be refused. */
function finish(model: Model, goal: Goal, trace: string[], seen: Set<string>): void {
  const end = update(model, goal, false, trace, seen);
  if (end?.kind === "done") return;
  if (end?.kind === "refuse" && "shards" in model && goal.servers === 1 && /nowhere to go/.test(end.reason)) {
    for (const shard of model.shards) shard.copies = 1;
    return finish(model, goal, trace, seen);
  }
  if (end?.kind !== "refuse" || !/has (led|joined)/.test(end.reason) || model.led <= goal.version)
    throw new Error("did not finish");
  finish(model, { ...goal, version: model.led, revision: `forward@${model.led}` }, trace, seen);
}

const CASES = (["raft", "search"] as const).flatMap((system) =>
  (["in-place", "ordered", "surge"] as const).map((kind) => [system, kind] as const),
);

test.for(CASES)("%s, %s: no step breaks an invariant, and every history ends", ([system, kind]) => {
  const seen = new Set<string>();
  const property = fc.property(fc.noShrink(fc.noBias(fc.integer())), (seed) =>
    history(system, kind, seed, seen),
  );
  fc.assert(property, {
    seed: 2026,
    numRuns: HISTORIES / (system === "raft" ? 3 : 6),
    includeErrorInReport: true,
  });
  expect([...seen]).toEqual(
    expect.arrayContaining(`found seal add remove stop wait refuse done ${SYSTEMS[system].steps}`.split(" ")),
  );
});
