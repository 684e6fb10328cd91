import fc from "fast-check";
import { expect, test } from "vitest";
import { forecastPool, planPool, type PoolGoal, type Worker } from "../../../components/planner/pool";
import { hurriesDrains } from "../../../components/rollout/pool/perform";
import { removalOf } from "../../../components/rollout/pool/removal";

const ZONES = ["a", "b", "c"];
const worker = (name: string, more: Partial<Worker> = {}): Worker => ({
  name,
  revision: "new",
  running: true,
  fresh: false,
  duty: "serving",
  ...more,
});
const goal = (more: Partial<PoolGoal>): PoolGoal => ({
  revision: "new",
  size: 2,
  batchSize: 1,
  selfLaunching: false,
  ...more,
});
const capacity = (workers: Worker[]) =>
  workers.filter(
    ({ running, waiting, duty }) => running && !waiting && duty !== "draining" && duty !== "idle",
  ).length;

/** A pool whose newcomers join, and whose drains end, after a while. */
function simulate(
  start: Worker[],
  wanted: PoolGoal,
  drainable: boolean,
  delays: number[],
  stopAfter = Infinity,
) {
  let workers = structuredClone(start);
  const seen = {
    fewest: capacity(workers),
    most: workers.length,
    draining: 0,
    busyRetired: 0,
    /** Workers that could take the work of a drain, and were drained later. */
    secondMoves: 0,
    outcome: "stopped",
  };
  const receivers = new Set<Worker>();
  const launch = (step: number, index: number, zone?: string) =>
    worker(`${wanted.revision}-${step}-${index}`, {
      revision: wanted.revision,
      fresh: true,
      waiting: "join",
      duty: undefined,
      zone,
    });
  for (let turn = 0; turn < stopAfter; turn++) {
    if (turn > 5000) throw new Error("the rollout does not end");
    const step = planPool(workers, wanted);
    if (step.kind === "done" || step.kind === "refuse") return { workers, ...seen, outcome: step.kind };
    if (step.kind === "add")
      workers.push(
        ...Array.from({ length: step.count }, (_, index) => launch(turn, index, ZONES[index % 3])),
      );
    if (step.kind === "cordon" || step.kind === "uncordon")
      for (const each of step.workers) each.cordoned = step.kind === "cordon";
    if (step.kind === "drain") {
      seen.secondMoves += step.workers.filter((each) => receivers.has(each)).length;
      for (const each of step.workers)
        Object.assign(each, { duty: "draining", leaving: true, cordoned: undefined });
      for (const each of workers.filter(({ cordoned }) => cordoned === false)) receivers.add(each);
    }
    if (step.kind === "retire") {
      seen.busyRetired += step.workers.filter(({ duty }) => duty === "serving" || duty === "draining").length;
      workers = workers.filter((each) => !step.workers.includes(each));
    }
    seen.fewest = Math.min(seen.fewest, capacity(workers));
    seen.draining = Math.max(seen.draining, workers.filter(({ duty }) => duty === "draining").length);
    workers.forEach((each, index) => {
      if ((turn + index) % (delays[index % delays.length] + 1) > 0) return;
      if (each.running && each.waiting)
        Object.assign(each, { waiting: undefined, ...(drainable && { duty: "serving", cordoned: false }) });
      else if (each.duty === "draining") each.duty = "idle";
    });
    if (wanted.selfLaunching && workers.length < wanted.size && turn % 2) workers.push(launch(turn, 0));
    seen.most = Math.max(seen.most, workers.length);
  }
  return { workers, ...seen };
}

const scenario = fc.record({
  before: fc.array(
    fc.record({ revision: fc.constantFrom("old", "older", "new"), dead: fc.integer({ min: 0, max: 7 }) }),
    { maxLength: 12 },
  ),
  size: fc.integer({ min: 0, max: 12 }),
  batchSize: fc.integer({ min: 1, max: 4 }),
  drainable: fc.boolean(),
  delays: fc.array(fc.integer({ min: 0, max: 3 }), { minLength: 1, maxLength: 5 }),
  interruptAt: fc.integer({ min: 0, max: 30 }),
});

const populate = (before: { revision: string; dead: number }[], drainable: boolean) =>
  before.map(({ revision, dead }, index) =>
    worker(`w${index}`, {
      revision,
      zone: ZONES[index % 3],
      running: dead > 0,
      duty: drainable && dead > 0 ? "serving" : undefined,
      cordoned: drainable && dead > 0 ? false : undefined,
    }),
  );

test("any rollout ends, never drops below its size, and stops no worker that has work", () => {
  fc.assert(
    fc.property(scenario, ({ before, size, batchSize, drainable, delays }) => {
      const start = populate(before, drainable);
      const end = simulate(start, goal({ size, batchSize }), drainable, delays);
      expect(end.outcome).toBe("done");
      expect(end.workers.map(({ revision }) => revision)).toEqual(Array(size).fill("new"));
      expect(capacity(end.workers)).toBe(size);
      expect(end.fewest).toBeGreaterThanOrEqual(Math.min(size, capacity(start)));
      expect(end.most).toBeLessThanOrEqual(Math.max(start.length, size + batchSize));
      expect(end.draining).toBeLessThanOrEqual(batchSize);
      expect(end.secondMoves).toBe(0);
      expect(end.workers.filter(({ cordoned }) => cordoned)).toEqual([]);
      expect(end.busyRetired).toBe(0);
    }),
    { seed: 5, numRuns: 1000 },
  );
});

test("a rollout that is cut short anywhere can be reverted without losing capacity", () => {
  fc.assert(
    fc.property(scenario, ({ size, batchSize, drainable, delays, interruptAt }) => {
      const start = populate(Array(size).fill({ revision: "old", dead: 1 }), drainable);
      const cut = simulate(start, goal({ size, batchSize }), drainable, delays, interruptAt);
      const again = cut.workers.map((each) => ({ ...each, fresh: false }));
      const end = simulate(again, goal({ size, batchSize, revision: "old" }), drainable, delays);
      expect(end.workers.map(({ revision, leaving }) => [revision, leaving])).toEqual(
        Array(size).fill(["old", undefined]),
      );
      expect(end.workers.filter(({ cordoned }) => cordoned)).toEqual([]);
      expect(Math.min(cut.fewest, end.fewest)).toBeGreaterThanOrEqual(size);
      expect(end.busyRetired).toBe(0);
    }),
    { seed: 6, numRuns: 1000 },
  );
});

test("where the platform launches workers, at most a batch is down", () => {
  fc.assert(
    fc.property(scenario, ({ size, batchSize, delays }) => {
      const start = populate(Array(size).fill({ revision: "old", dead: 1 }), false);
      const end = simulate(start, goal({ size, batchSize, selfLaunching: true }), false, delays);
      expect(end.workers.map(({ revision }) => revision)).toEqual(Array(size).fill("new"));
      expect(end.fewest).toBeGreaterThanOrEqual(size - batchSize);
    }),
    { seed: 7, numRuns: 500 },
  );
});

test("a newcomer that crashes, or is in the wrong place, ends the rollout before anything is drained", () => {
  const old = [worker("a", { revision: "old" }), worker("b", { revision: "old" })];
  expect(planPool([...old, worker("c", { fresh: true, running: false })], goal({}))).toMatchObject({
    kind: "refuse",
    worker: { name: "c" },
  });
  expect(planPool([...old, worker("c", { fault: "is elsewhere" })], goal({}))).toMatchObject({
    reason: expect.stringContaining("c is elsewhere"),
  });
});

test("workers that merely do not answer are not all retired at once", () => {
  const silent = ["a", "b"].map((name) =>
    worker(name, { revision: "old", waiting: "join", duty: undefined }),
  );
  expect(planPool(silent, goal({}))).toMatchObject({ kind: "add", count: 1 });
});

test("scaling in takes the newest worker of the fullest zone, and one that an operator drained before any", () => {
  const workers = ["a1", "b1", "a2", "c1"].map((name) => worker(name, { zone: name[0] }));
  expect(planPool(workers, goal({ size: 3 }))).toMatchObject({ kind: "drain", workers: [{ name: "a2" }] });
  workers[1].duty = "idle";
  expect(planPool(workers, goal({ size: 4 }))).toEqual({ kind: "done" });
  expect(planPool(workers, goal({ size: 3 }))).toMatchObject({ kind: "retire", workers: [{ name: "b1" }] });
});

test("the forecast", () => {
  const old = ["a", "b", "c"].map((name) => worker(name, { revision: "old" }));
  expect(forecastPool(old, goal({ size: 5 }))).toBe(
    "add 2 workers and replace 3 workers, 1 at a time; at least 3 stay ready",
  );
  expect(forecastPool(old, goal({ revision: "old", size: 2 }))).toBe(
    "retire 1 worker, 1 at a time; at least 2 stay ready",
  );
  expect(forecastPool([], goal({}))).toBe("add 2 workers");
  expect(forecastPool([worker("a", { cordoned: true })], goal({ size: 1 }))).toBe("uncordon 1 worker");
});

test("a removal drains a batch at a time only if work can move, and the user has not skipped it", async () => {
  const removal = (neighbours: boolean, QUORUM_SKIP_DRAIN?: string) => {
    const registries = [{ drain() {}, hasNeighbours: async () => neighbours }];
    const session: any = { registries, goal: goal({ size: 5 }) };
    return removalOf(session, () => {}, { QUORUM_SKIP_DRAIN }).then(async (made) => [
      made!.goal.batchSize,
      await hurriesDrains(made!),
    ]);
  };
  expect(await removal(true)).toEqual([1, false]);
  expect(await removal(true, "False")).toEqual([1, false]);
  expect(await removal(true, " TRUE\r")).toEqual([6, true]);
  expect(await removal(false)).toEqual([6, true]);
  await expect(removal(true, "please")).rejects.toThrow('QUORUM_SKIP_DRAIN is "please"');
});
