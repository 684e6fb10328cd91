/** A pool's rollout beside one that does not drain, and the planner's growth with the pool's size. */
import { expect, test } from "vitest";
import { describePoolStep, forecastPool, planPool } from "../../components/planner/pool";
import { killMarked } from "../../components/platforms/local/runtime/processes";
import { PoolObserver } from "../../components/rollout/pool/observer";
import { buildConsul, CONSUL } from "./programs";
import { Service, webJob } from "./service";
import { consul, nomad, pool, Site } from "./site";

const median = (values: number[]) => values.toSorted((a, b) => a - b)[Math.floor(values.length / 2)];

test("planning time for 100 and 1,000 workers", async () => {
  /** One observation of a pool that is halfway through a rollout, its next step, and its forecast. */
  function planner(size: number) {
    const machines = Array.from({ length: size + 1 }, (_, index) => ({
      name: `pool-0123abcd-i-${index.toString(16).padStart(17, "0")}`,
      zone: "abc"[index % 3],
      running: true,
      revision: index < size / 2 ? "old" : "new",
    }));
    const registry = (duty?: string) => ({
      agents: async () => machines.map(({ name }) => ({ name, alive: true, duty })),
      inspect: async () => undefined,
    });
    return async () => {
      const observer = new PoolObserver(
        { list: async () => ({ machines }) },
        [registry(), registry("serving")],
        { revision: "new", size, batchSize: 1 },
      );
      const { workers, goal } = await observer.observe();
      return `${describePoolStep(planPool(workers, goal))}; ${forecastPool(workers, goal)}`;
    };
  }
  const samples: Record<number, number[]> = { 100: [], 1000: [] };
  for (let round = 0; round < 301; round++) {
    for (const size of [100, 1000]) {
      const plan = planner(size);
      const start = performance.now();
      const text = await plan();
      samples[size].push(performance.now() - start);
      expect(text).toMatch(/^drain /);
    }
  }
  const [small, large] = [median(samples[100]), median(samples[1000])];
  console.table({
    "100 workers, ms": small.toFixed(2),
    "1,000 workers, ms": large.toFixed(2),
    "ratio (limit 12)": (large / small).toFixed(1),
  });
});

test("healthy copies of a two-copy service while both of its workers are replaced", async (context) => {
  await buildConsul();
  const site = await Site.declare(context, {
    consul: consul({ version: CONSUL }),
    nomad: nomad({ version: "1.11.3", consul: "@consul" }),
    workers: pool({ nomad: "@nomad", size: 2, batchSize: 2 }),
  });
  await site.up();
  const scheduler = site.caller("nomad");
  await scheduler("PUT", "/v1/jobs", webJob("web", 2));
  const rows: Record<string, object> = {};
  async function measure(name: string, replace: () => Promise<unknown>) {
    const web = new Service(site.caller("consul"), "web");
    await web.reach(2);
    web.watch();
    const start = performance.now();
    await replace();
    await web.reach(2);
    await web.stop();
    const seconds = Math.round((performance.now() - start) / 1000);
    rows[name] = { "fewest healthy copies": web.fewest, samples: web.samples, seconds };
    expect(web.samples).toBeGreaterThan(0);
  }

  await measure("NodePool, batchSize 1", () => site.up({ workers: { restart: 1, batchSize: 1 } }));
  await measure("NodePool, batchSize 2", () => site.up({ workers: { restart: 2, batchSize: 2 } }));
  // What an instance refresh does: new workers come up, and the old ones are then switched off with their work.
  await measure("baseline: add, then terminate", async () => {
    const old = site.workers("workers");
    await site.up({ workers: { size: 4 } });
    for (const name of old) killMarked(`QUORUM_WORKER=${name}`);
  });
  console.table(rows);
});
