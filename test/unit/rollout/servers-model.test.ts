/** The real loop, planner and `perform`, on simulated clusters. */
import { expect, test } from "vitest";
import type { Goal } from "../../../components/model/goal";
import type { Replacement } from "../../../components/model/machine";
import { CASES, founded, simulate, type System } from "../simulation/clusters";
import { holds, seeds } from "../simulation/histories";
import { isBad, VERSIONS } from "../simulation/raft";
import { BlindError, FatalError, StoppedError, withEachCallFailing } from "../simulation/rig";

type Cluster = ReturnType<typeof simulate>;

/** The errors with which an update may end while things go wrong. */
const EXPECTED = /killed|no progress|cannot start|has (led|joined)|nowhere to go|quorum is lost/;

function judgeDone({ model, rig }: Cluster, goal: Goal, pending: string[]) {
  model.judgeDone(goal, pending);
  if (pending.length > 0 || !goal.trust) return;
  const trusting = model.servers.find(
    ({ name }) => !rig.distrusted.get(name)?.includes(goal.trust!.earlier[0]),
  );
  if (trusting) throw new Error(`invariant 8: ${trusting.name} still trusts the old CA`);
}

/** One `pulumi up`. With faults, any call may fail, and it may be stopped or killed; without, it runs to its end. */
async function update(cluster: Cluster, goal: Goal, faults: boolean) {
  const { model, rig } = cluster;
  model.newRun(goal, faults);
  rig.lines.push(`up ${goal.servers} x ${goal.revision}, pauseAfter ${goal.pauseAfter}, faults ${faults}`);
  let looks = 0;
  Object.assign(rig, { noise: faults, stop: false });
  rig.fate = () => (!faults ? "works" : model.chance(0.02) ? "killed" : model.chance(0.1) ? "void" : "works");
  rig.hazard = (call) => {
    if (call === "readRecord") {
      if (++looks > (faults ? 80 : 3000)) throw new FatalError("killed");
      if (model.chance(0.3)) rig.passTime();
      if (faults && model.chance(0.15)) model.fault(goal);
      rig.stop ||= faults && model.chance(0.005);
    }
    if (faults && model.chance(0.015)) throw new (model.pick([Error, BlindError]))("503");
  };
  const end = await rig.up(goal, faults ? 150 : 3000);
  if (!(end instanceof Error)) judgeDone(cluster, goal, end.pending);
  else if (!(end instanceof StoppedError) && !EXPECTED.test(end.message)) throw end;
  if (rig.leased) throw new Error("the lease was not released");
  return end;
}

/** Once the faults stop, the update ends well. Only an overtaken version, or too few nodes for the replicas, may be refused. */
async function finish(cluster: Cluster, goal: Goal): Promise<void> {
  const { model } = cluster;
  const end = await update(cluster, goal, false);
  if (!(end instanceof Error)) return;
  if ("shards" in model && goal.servers === 1 && /nowhere to go/.test(end.message)) {
    for (const shard of model.shards) shard.copies = 1;
    return finish(cluster, goal);
  }
  if (!/has (led|joined)/.test(end.message) || model.led <= goal.version)
    throw new Error(`did not finish: ${end.message}`);
  return finish(cluster, { ...goal, version: model.led, revision: `forward@${model.led}` });
}

async function history(system: System, replacement: Replacement, seed: number, seen: Set<string>) {
  const cluster = simulate(system, replacement, seed);
  const { model, rig } = cluster;
  let good = { version: model.pick(VERSIONS.slice(0, 2)), config: "a" };
  let formed = false;
  let trust: Goal["trust"];
  const goalOf = (template: typeof good, pauseAfter?: number) =>
    cluster.goal({ ...template, servers: model.pick([1, 3, 3, 3, 5, 5, 7, 9]), pauseAfter, formed, trust });
  try {
    for (let round = 0; round < 3; round++) {
      const version = VERSIONS[VERSIONS.indexOf(good.version) + 1] ?? good.version;
      const change = model.pick([
        good,
        { ...good, config: `c${round}` },
        { ...good, config: `ca${round}` },
        { ...good, version },
        { version: model.pick([good.version, version]), config: model.pick(["crash", "hang"]) + round },
      ]);
      // A new CA cannot be taken back.
      if (change.config === `ca${round}`) {
        trust = { earlier: [`before-${round}`, ...(trust?.earlier ?? [])], keep: false };
        good = change;
      }
      const goal = goalOf(change, model.chance(0.2) ? model.pick([0, 1, 2]) : undefined);
      const end = await update(cluster, goal, true);
      formed ||= end.kind === "done";
      if (end.kind === "done" && end.pending.length === 0 && !isBad(goal.revision)) good = change;
      // A user reverts a bad change before making the next one.
      if (isBad(goal.revision)) await finish(cluster, { ...goalOf(good), servers: goal.servers });
      for (let idle = 0; idle < 3; idle++) model.tick();
    }
    await finish(cluster, goalOf(good));
  } catch (error) {
    const state = JSON.stringify({ ...model, leader: model.leader?.name }, (_, value) =>
      value instanceof Map ? [...value] : value,
    );
    throw new Error(`${(error as Error).message}\n${rig.lines.slice(-25).join("\n")}\n${state}`, {
      cause: error,
    });
  }
  for (const { kind } of rig.steps) seen.add(kind);
  if (model.record.phase === "sealed" && model.record.distrusted) seen.add("rotation");
}

test.for(CASES)("%s, %s: no step breaks an invariant, and every history ends", async ([system, kind]) => {
  const seen = new Set<string>();
  await holds(system === "raft" ? 0.16 : 0.08, seeds, (seed) => history(system, kind, seed, seen));
  const own = system === "raft" ? "configure transfer" : "clearExclusions evacuate";
  expect([...seen]).toEqual(
    expect.arrayContaining(`found writeRecord add remove stop rotation ${own}`.split(" ")),
  );
});

/** A new CA, which takes two rolls. */
const CHANGE = { config: "b", trust: { earlier: ["old"], keep: false } };

test.for(CASES)("%s, %s: an error at any one call does not end the rollout", async ([system, kind]) => {
  const calls = await withEachCallFailing(async (hazard) => {
    const cluster = await founded(system, kind);
    const goal = cluster.goal(CHANGE);
    const end = await Object.assign(cluster.rig, { hazard }).up(goal);
    if (end instanceof Error) throw end;
    judgeDone(cluster, goal, end.pending);
  });
  expect(calls).toBeGreaterThan(50);
});

test.for(CASES)("%s, %s: a stop at any moment leaves every member up", async ([system, kind]) => {
  for (let moment = 0, stopped = true; stopped; moment++) {
    const cluster = await founded(system, kind, 5);
    const { rig, model } = cluster;
    const goal = cluster.goal({ config: "b" });
    let [looks, before] = [0, 0];
    rig.hazard = (call) => {
      if (call !== "list" || looks++ !== moment) return;
      rig.stop = true;
      before = rig.steps.length;
    };
    const end = await rig.up(goal);
    stopped = end instanceof Error;
    if (!stopped) return expect(moment).toBeGreaterThan(10);
    expect(end.message).toMatch(/was stopped on request; the next `pulumi up` goes on/);
    expect(rig.leased).toBe(false);
    // Only a member that has left the voter set, or one that is already gone, is still dealt with.
    expect(rig.moves(before).filter((move) => /^(add|restart|evacuate)/.test(move))).toEqual([]);
    const { members, peers, leader } = model.observe(goal, false);
    expect(leader).toBeDefined();
    for (const { name, report } of members) {
      expect(report?.caughtUp).toBe(true);
      expect(peers.some((peer) => peer.member === name && (peer.voter || system === "search"))).toBe(true);
    }
    rig.stop = false;
    judgeDone(cluster, goal, (await rig.up(goal)).pending);
  }
});
