/** What a cluster keeps through snapshots, outages and resizes, with no update to put it right. */
import { join } from "node:path";
import { expect, test, vi } from "vitest";
import { LocalCluster, moves, SYSTEMS } from "../local/cluster";

test.concurrent.for(SYSTEMS)(
  "%s keeps its settings when it restarts from snapshots",
  async (system, context) => {
    const autopilot = { serverStabilizationTimeSec: 1, maxTrailingLogs: 321 };
    const cluster = await LocalCluster.declare(context, system, { autopilot });
    await cluster.up();
    const names = await cluster.roles();
    for (const name of names)
      await cluster.api.saveSnapshot(cluster.address(name), join(cluster.stack.directory, name), "?stale");
    await cluster.kill(...names);

    const { steps } = await cluster.up();
    expect(moves(steps)).toHaveLength(3);
    expect(steps.filter((step) => /autopilot|token/.test(step))).toEqual([]);
    expect(
      await cluster.api.call(cluster.outputs.address, "GET", "/v1/operator/autopilot/configuration"),
    ).toMatchObject({
      MaxTrailingLogs: 321,
      ServerStabilizationTime: "1s",
    });
    await cluster.expectWhole(3);
  },
);

test.concurrent("nomad grows just after a shrink, and no successor is left outside Raft", async (context) => {
  const cluster = await LocalCluster.declare(context, "nomad");
  await cluster.up();
  await cluster.up({ servers: 1 });
  const state = async () =>
    (await cluster.api.call(cluster.outputs.address, "GET", "/v1/agent/members")).Members.map(
      ({ Name, Status }: any) => `${Name} ${Status}`,
    );
  const growth = cluster.up({ servers: 3 });
  // The last look at gossip before the first successor runs.
  let before: string[] = [];
  await vi.waitFor(
    async () => {
      const seen = await state();
      if (Object.keys(cluster.pids()).length > 1) return;
      before = seen;
      throw new Error("no successor runs yet");
    },
    { timeout: 200_000, interval: 20 },
  );
  await growth;
  expect(before.toSorted()).toEqual(["nomad-0.global alive", "nomad-1.global left", "nomad-2.global left"]);
  await cluster.expectWhole(3);
});
