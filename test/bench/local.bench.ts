/** `npm run bench`. It prints figures beside their baselines, and asserts only that no write was lost. */
import { loadavg } from "node:os";
import { expect, test } from "vitest";
import { LocalCluster, SYSTEMS } from "../local/cluster";
import { Writer } from "../support/writer";
import { baselineRollout, productRollout, repeat, summary, WRITE_INTERVAL_MS } from "./rollouts";

test.for(SYSTEMS)("%s", async (system, context) => {
  const row = (measure: string, ours: unknown, baseline: unknown = "") =>
    console.log(`| ${system} | ${measure} | ${ours} | ${baseline} | load ${loadavg()[0].toFixed(1)} |`);
  const cluster = await LocalCluster.declare(context, system);
  await cluster.up();

  const rolls = await repeat(async () => ({
    ours: await productRollout(cluster),
    theirs: await baselineRollout(cluster),
  }));
  const both = (key: "failed" | "gapMs") =>
    (["ours", "theirs"] as const).map((side) => summary(rolls.map((roll) => roll[side][key]))) as [
      string,
      string,
    ];
  row("failed writes in a rollout", ...both("failed"));
  row("longest gap in a rollout, ms", ...both("gapMs"));
  row("time beyond the members' own, 3 servers, %", summary(rolls.map(({ ours }) => ours.overhead * 100)));
  for (const error of new Set(rolls.flatMap(({ ours }) => ours.errors)))
    console.log(`  failed with ${error}`);

  const resize = async (servers: number) => {
    const before = cluster.pids();
    const writer = new Writer(cluster.api, () => [cluster.outputs.address], WRITE_INTERVAL_MS);
    await cluster.up({ servers });
    await writer.stop();
    expect(await writer.lost(cluster.outputs.address)).toEqual([]);
    const restarted = Object.entries(cluster.pids()).filter(([name, pid]) => pid !== (before[name] ?? pid));
    row(
      `${Object.keys(before).length} to ${servers} servers: restarted, failed writes`,
      `${restarted.length}, ${writer.failures.length}`,
    );
  };
  await resize(5);
  await resize(3);
  await cluster.up({ servers: 7 });
  const large = await productRollout(cluster);
  row("time beyond the members' own, 7 servers, %", (large.overhead * 100).toFixed(0));
  row(
    "peak memory of the rollout process, MB",
    Math.max(large.memoryMb, ...rolls.map(({ ours }) => ours.memoryMb)).toFixed(0),
  );
});
