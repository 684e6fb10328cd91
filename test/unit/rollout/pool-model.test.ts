/** The real loop, observer and planner of a node pool, on simulated workers and servers. */
import { expect, test } from "vitest";
import { rollOutPool } from "../../../components/rollout/pool/loop";
import { generator, holds, seeds } from "../simulation/histories";
import { Dice } from "../simulation/raft";
import { Bench, BlindError, FatalError, POLL_MS, StoppedError, withEachCallFailing } from "../simulation/rig";

interface Worker {
  name: string;
  revision: string;
  running: boolean;
  alive: boolean;
  duty?: "serving" | "draining" | "idle";
  leaving?: boolean;
  cordoned?: boolean;
}

class Pool extends Bench {
  workers: Worker[] = [];
  problems: string[] = [];
  drainChance = 0.4;
  /** The capacity below which no step may take it. */
  private floor = 0;
  private launched = 0;
  readonly dice: Dice;

  constructor(size: number, seed = 1) {
    super();
    this.dice = new Dice(generator(seed));
    this.launch(size, "old");
    for (const worker of this.workers) this.join(worker);
    this.elapse = () => {
      for (const worker of this.workers) {
        if (!worker.alive && worker.running && this.dice.chance(0.5)) this.join(worker);
        else if (worker.duty === "draining" && this.dice.chance(this.drainChance)) worker.duty = "idle";
      }
    };
  }

  get capacity() {
    return this.workers.filter(({ duty }) => duty === "serving").length;
  }

  private join(worker: Worker) {
    if (worker.revision === "crash") worker.running = false;
    else Object.assign(worker, { alive: true, duty: "serving", cordoned: false });
  }

  private launch(count: number, revision: string) {
    for (let index = 0; index < count; index++)
      this.workers.push({ name: `w${this.launched++}`, revision, running: true, alive: false });
  }

  private change(call: string, name: string, work: (worker: Worker) => unknown) {
    return this.write(call, () => {
      work(this.workers.find((worker) => worker.name === name)!);
      if (this.capacity < this.floor) throw new Error(`${call} ${name} left too little capacity`);
    });
  }

  up(revision: string, size: number, batchSize = 1) {
    this.floor = Math.min(size, this.capacity);
    const backend = {
      pollMs: POLL_MS,
      lease: this.lease,
      prepare: () => this.write("prepare", () => undefined),
      tidy: () => this.write("tidy", () => undefined),
      rollBack: () => this.write("rollBack", () => true),
      validate: () => this.read("validate", () => this.problems),
      logs: ({ name }: Worker) => this.read("logs", () => `the log of ${name}`),
      list: () =>
        this.read("list", () => ({
          machines: this.workers.map(({ name, revision: on, running }) => ({ name, revision: on, running })),
        })),
      add: (count: number) => this.write("add", () => this.launch(count, revision)),
      retire: ({ name }: Worker) =>
        this.change("retire", name, (worker) => {
          if (worker.duty === "serving" || worker.duty === "draining")
            throw new Error(`${name} still has work`);
          this.workers = this.workers.filter((other) => other !== worker);
        }),
    };
    const registry = {
      title: "Nomad",
      agents: () => this.read("roll", () => structuredClone(this.workers.filter(({ alive }) => alive))),
      inspect: () => this.read("inspect", () => undefined),
      cordon: (name: string, cordoned: boolean) =>
        this.change("cordon", name, (worker) => (worker.cordoned = cordoned)),
      drain: (name: string) =>
        this.change("drain", name, (worker) => Object.assign(worker, { duty: "draining", leaving: true })),
      forget: () => this.write("forget", () => undefined),
    };
    const session = {
      backend,
      registries: [registry],
      goal: { revision, size, batchSize },
      drainTimeoutSec: 3600,
    };
    return this.outcome(rollOutPool(session, this.options()));
  }

  async finish(revision: string, size: number, batchSize?: number) {
    const end = await this.up(revision, size, batchSize);
    if (end instanceof Error) throw end;
    return { workers: this.workers, leased: this.leased };
  }
}

const whole = (revision: string, size: number) => ({
  workers: Array(size).fill({ revision, duty: "serving", cordoned: false }),
  leased: false,
});

test("whatever fails, is killed or is stopped, capacity holds and the last update ends", async () => {
  await holds(0.1, seeds, async (seed) => {
    const pool = new Pool(Math.abs(seed % 6), seed);
    const { dice } = pool;
    const goal = () => [dice.pick(["old", "new"]), dice.pick([0, 1, 3, 6]), dice.pick([1, 2, 4])] as const;
    pool.hazard = () => {
      pool.stop ||= dice.chance(0.005);
      if (dice.chance(0.01)) throw new FatalError("killed");
      if (dice.chance(0.03)) throw new (dice.pick([Error, BlindError]))("503");
    };
    for (let round = 0; round < 3; round++) {
      pool.stop = false;
      const end = await pool.up(...goal());
      if (end instanceof Error) expect(end.message).toMatch(/killed|stopped on request/);
    }
    Object.assign(pool, { stop: false, hazard: undefined });
    const [revision, size, batchSize] = goal();
    expect(await pool.finish(revision, size, batchSize)).toMatchObject(whole(revision, size));
  });
});

test("an error at any one call does not end the rollout", async () => {
  await withEachCallFailing(async (hazard) =>
    expect(await Object.assign(new Pool(3), { hazard }).finish("new", 3)).toMatchObject(whole("new", 3)),
  );
});

test("a stop waits for newcomers, and not for a drain", async () => {
  for (const at of ["add", "drain"]) {
    const pool = Object.assign(new Pool(2), { drainChance: 0 });
    pool.hazard = (call) => void (pool.stop ||= call === at);
    expect(await pool.up("new", 2)).toBeInstanceOf(StoppedError);
    expect([pool.workers.map(({ alive }) => alive), pool.leased]).toEqual([[true, true, true], false]);
    expect([pool.calls.includes("drain"), pool.now < 60_000]).toEqual([at === "drain", true]);
  }
});

test("a drain has its own time beside the step timeout, and its wait is shown once", async () => {
  const pool = Object.assign(new Pool(1), { drainChance: 0 });
  expect((await pool.up("new", 1)).message).toMatch(/^no progress in 3900 s.*w0 to drain/);
  expect(
    pool.lines.filter((line) => /^wait for w0 to drain \(until \d\d:\d\d:\d\d\)$/.test(line)),
  ).toHaveLength(1);
});

test("a bad template costs no worker", async () => {
  const pool = Object.assign(new Pool(2), { problems: ["config: invalid key"] });
  expect([(await pool.up("new", 2)).message, pool.workers.length]).toEqual(["config: invalid key", 2]);
  pool.problems = [];
  expect((await pool.up("crash", 2)).message).toMatch(
    /w2 cannot start.*the log of w2\nThe pool was put back/s,
  );
  expect(await pool.finish("old", 2)).toMatchObject(whole("old", 2));
});
