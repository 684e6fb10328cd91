/** Replaces three Nomad servers by a rollout, by a rollout in a crowded account, and as instance refresh would. */
import { loadavg } from "node:os";
import { expect, test } from "vitest";
import { autoScaling, callsBy, ec2, network } from "./cloud";
import { Deployment, expectSettled } from "./deployment";

const SERVERS = 3;
const UNRELATED = 300;

/** Terminates each instance and lets the group launch another. Unlike a refresh, it then waits for Raft. */
async function terminateThenLaunch(nomad: Deployment) {
  for (const InstanceId of nomad.ids) {
    await autoScaling.terminateInstanceInAutoScalingGroup({
      InstanceId,
      ShouldDecrementDesiredCapacity: false,
    });
    const ids = (await nomad.instances()).map((instance) => instance.InstanceId).toSorted();
    await expect
      .poll(() => nomad.rosters(), { timeout: 300_000, interval: 1000 })
      .toEqual(ids.map(() => ids));
  }
}

async function measure(nomad: Deployment, work: () => Promise<unknown>) {
  const before = await callsBy(nomad.key);
  const start = performance.now();
  const { lowestTolerance, writer } = await nomad.watch(work);
  const seconds = Math.round((performance.now() - start) / 1000);
  const calls = Object.entries(await callsBy(nomad.key)).map(
    ([action, count]) => [action, count - (before[action] ?? 0)] as const,
  );
  const count = (pattern: RegExp) =>
    calls.reduce((sum, [action, number]) => sum + (pattern.test(action) ? number : 0), 0);
  return {
    "lowest tolerance": lowestTolerance,
    "failed writes": `${writer.failures.length} of ${writer.failures.length + writer.acknowledged.length}`,
    "longest gap (s)": Number((writer.longestGapMs / 1000).toFixed(1)),
    seconds,
    load: Math.round(loadavg()[0]),
    "calls per member": Math.round(count(/./) / SERVERS),
    "of them Run Command": Math.round(count(/Command/) / SERVERS),
    "of them DescribeInstances": Math.round(count(/:DescribeInstances/) / SERVERS),
  };
}

test("replacing every member", async () => {
  const nomad = await Deployment.create("nomad", "bench", {
    servers: SERVERS,
    platform: { imageId: network.images.baked },
  });
  await nomad.up();
  const results: Record<string, object> = {};
  results.rollout = await measure(nomad, () => nomad.up({ restart: "first" }));
  for (let count = 0; count < UNRELATED; count++) {
    await ec2.runInstances({
      ImageId: network.images.baked,
      MinCount: 1,
      MaxCount: 1,
      SubnetId: network.subnetIds[0],
    });
  }
  results[`rollout, ${UNRELATED} other instances`] = await measure(nomad, () =>
    nomad.up({ restart: "second" }),
  );
  await expectSettled(nomad, SERVERS);
  results["terminate, then launch"] = await measure(nomad, () => terminateThenLaunch(nomad));
  console.table(results);
  await nomad.destroy();
});
