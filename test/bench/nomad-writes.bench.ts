/** What Nomad rollouts cost a writer that never retries. It asserts only that no write was lost. */
import { loadavg } from "node:os";
import { expect, test } from "vitest";
import { LocalCluster } from "../local/cluster";
import { baselineRollout, productRollout, summary } from "./rollouts";

const ROLLOUTS = Number(process.env.QUORUM_BENCH_ROLLOUTS ?? 20);

type Rollout = Awaited<ReturnType<typeof baselineRollout>>;

const sum = (values: number[]) => values.reduce((total, value) => total + value, 0);

/** How often each error came, whichever server gave it. */
function tally(rollouts: Rollout[]) {
  const counts = new Map<string, number>();
  for (const error of rollouts.flatMap(({ errors }) => errors)) {
    const kind = error.replace(/^\S+: /, "").replaceAll(/127\.0\.0\.1:\d+/g, "a server");
    counts.set(kind, (counts.get(kind) ?? 0) + 1);
  }
  return counts;
}

test(`${ROLLOUTS} Nomad rollouts`, async (context) => {
  const cluster = await LocalCluster.declare(context, "nomad");
  await cluster.up();
  const sides = { "pulumi up": [] as Rollout[], baseline: [] as Rollout[] };
  for (let count = 0; count < ROLLOUTS; count++) {
    sides["pulumi up"].push(await productRollout(cluster));
    sides.baseline.push(await baselineRollout(cluster));
  }

  await cluster.roles();
  const held = new Set(await cluster.api.keys(cluster.outputs.address));
  const lost = (rollouts: Rollout[]) =>
    rollouts.flatMap(({ acknowledged }) => acknowledged).filter((key) => !held.has(key));
  const measures: Record<string, (rollouts: Rollout[]) => unknown> = {
    "writes sent": (all) => sum(all.map(({ acknowledged, failed }) => acknowledged.length + failed)),
    "lost writes": (all) => lost(all).length,
    "failed writes": (all) => sum(all.map(({ failed }) => failed)),
    "rollouts with a failed write": (all) => all.filter(({ failed }) => failed > 0).length,
    "longest gap in a rollout, ms": (all) => summary(all.map(({ gapMs }) => gapMs)),
  };
  console.log(
    [
      `| ${ROLLOUTS} rollouts, load ${loadavg()[0].toFixed(1)} | ${Object.keys(sides).join(" | ")} |`,
      ...Object.entries(measures).map(
        ([name, measure]) => `| ${name} | ${Object.values(sides).map(measure).join(" | ")} |`,
      ),
      ...Object.entries(sides).flatMap(([side, all]) =>
        [...tally(all)].map(([kind, count]) => `${side}: ${count} failed with ${kind}`),
      ),
    ].join("\n"),
  );
  expect(lost(sides["pulumi up"])).toEqual([]);
});
