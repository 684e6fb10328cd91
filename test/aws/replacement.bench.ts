/** Replaces three Nomad servers by a rollout, and as instance refresh would. Then counts the calls for a pool. */
import { availableParallelism, loadavg } from "node:os";
import { expect, test } from "vitest";
import { connect } from "../../components/platforms/aws/runtime/workers";
import type { Registry } from "../../components/rollout/pool/backend";
import { rollOutPool } from "../../components/rollout/pool/loop";
import { autoScaling, callsBy, network, OWN_KEY } from "./cloud";
import { Deployment } from "./deployment";
import { BareGroup } from "./bare-group";

const SERVERS = 3;
const ROUNDS = 3;

const median = (values: number[]) => values.toSorted((a, b) => a - b)[values.length >> 1];

function print(runs: Record<string, Record<string, number>[]>) {
  const cell = (values: number[]) => `${median(values)} (${values.join(", ")})`;
  const row = (all: Record<string, number>[]) =>
    Object.fromEntries(Object.keys(all[0]).map((key) => [key, cell(all.map((run) => run[key]))]));
  console.log(
    `${availableParallelism()} cores, load average ${loadavg()[1].toFixed(1)}; medians, then each run`,
  );
  console.log(Object.fromEntries(Object.entries(runs).map(([name, all]) => [name, row(all)])));
}

/** The calls that `work` makes with this access key, by action. */
async function counting(key: string, work: () => Promise<unknown>) {
  const before = await callsBy(key);
  await work();
  const calls = Object.entries(await callsBy(key)).map(
    ([action, count]) => [action, count - (before[action] ?? 0)] as const,
  );
  if (process.env.QUORUM_SHOW_CALLS) console.log(Object.fromEntries(calls));
  return calls.reduce((sum, [, count]) => sum + count, 0);
}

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
  const start = performance.now();
  let calls = 0;
  const { lowestTolerance, writer } = await nomad.watch(
    async () => (calls = await counting(nomad.key, work)),
  );
  if (writer.failures.length > 0) console.log(writer.failures.slice(0, 3));
  return {
    "lowest tolerance": lowestTolerance,
    "failed writes": writer.failures.length,
    writes: writer.failures.length + writer.acknowledged.length,
    "longest gap, s": Number((writer.longestGapMs / 1000).toFixed(1)),
    seconds: Math.round((performance.now() - start) / 1000),
    "calls per member": Math.round(calls / SERVERS),
  };
}

test("replacing every member", async () => {
  const nomad = await Deployment.create("nomad", "bench", {
    servers: SERVERS,
    platform: { imageId: network.images.baked },
  });
  await nomad.up();
  const runs: Parameters<typeof print>[0] = { rollout: [], "terminate, then launch": [] };
  for (let round = 1; round <= ROUNDS; round++)
    runs.rollout.push(await measure(nomad, () => nomad.up({ restart: round })));
  for (let round = 1; round <= ROUNDS; round++) {
    runs["terminate, then launch"].push(await measure(nomad, () => terminateThenLaunch(nomad)));
    await nomad.up();
  }
  print(runs);
  expect(runs.rollout).toHaveLength(ROUNDS);
  await nomad.destroy();
});

/** Stands in for the servers: it knows each of the group's instances at once, and asks each one question. */
function registryOf(group: BareGroup): Registry {
  return {
    title: "Consul",
    agents: async () =>
      (await group.instanceIds()).map((id) => ({ name: `${group.place.label}-${id}`, alive: true })),
    inspect: async (_, ask) =>
      void (await ask({ method: "GET", path: "/v1/agent/self", headers: {}, timeoutMs: 3000 })),
    forget: async () => {},
  };
}

test("replacing every worker, five at a time", async () => {
  const runs: Parameters<typeof print>[0] = {};
  for (const size of [10, 100]) {
    const group = await BareGroup.create(`pool${size}`, network.images.hollow, "0");
    const roll = async (revision: string) => {
      const template = await group.declare(revision);
      const access = { secrets: { token: "", recoveryToken: "unused" } };
      const backend = connect({ location: group.place, template, access, agentPort: 8500 });
      const session = {
        backend,
        registries: [registryOf(group)],
        goal: { revision, size, batchSize: 5 },
        drainTimeoutSec: 60,
      };
      const workers = await rollOutPool(session, {
        stepTimeoutMs: 120_000,
        log() {},
        checkCaller: async () => {},
      });
      await backend.close();
      expect(workers.map((worker) => worker.revision)).toEqual(Array(size).fill(revision));
    };
    await roll("0");
    runs[`${size} workers`] = [];
    for (let round = 1; round <= ROUNDS; round++) {
      const calls = await counting(OWN_KEY, () => roll(String(round)));
      runs[`${size} workers`].push({ calls, "calls per worker": Number((calls / size).toFixed(1)) });
    }
    await group.remove();
  }
  print(runs);
});
