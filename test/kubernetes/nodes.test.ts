/** Zones, drains and evictions, on one Nomad cluster. Each test builds on the last, and has the nodes to itself. */
import { afterAll, beforeAll, describe, expect, test } from "vitest";
import versions from "./lab/versions.json";
import { CORE, Deployment } from "./support/deployment";
import { eventually, NODES } from "./support/namespace";

let nomad: Deployment;
let founders: string[];

beforeAll(async () => {
  nomad = await Deployment.create("nomad", {
    version: versions.nomad.at(-1),
    autopilot: { serverStabilizationTimeSec: 2 },
    // Five servers must share three nodes.
    platform: { spread: "preferred", zoneSpread: "required" },
  });
});
afterAll(async () => {
  await nomad.namespace.kubectl("uncordon", ...NODES);
  await nomad.dispose();
});

/** A leader turns writes away for the instant of a transfer. */
const outsideTransfers = (failures: string[]) => failures.filter((failure) => !/leadership/i.test(failure));

/** Runs `work`, and gives the most servers that were unready at one time meanwhile. */
async function mostDown(work: () => Promise<unknown>) {
  let [most, working] = [0, true];
  const done = work().finally(() => (working = false));
  const watch = async () => {
    while (working) {
      const serving = (await nomad.namespace.servers()).filter(
        ({ metadata, status }) => !metadata.deletionTimestamp && status.containerStatuses?.[0].ready,
      );
      most = Math.max(most, 3 - serving.length);
      await new Promise((resolve) => setTimeout(resolve, 700));
    }
  };
  await Promise.all([done, watch()]);
  return most;
}

async function drainAll() {
  for (const node of NODES) await nomad.namespace.drain(node);
}

test("no zone gets a majority: the third server waits until a third zone has room", async () => {
  await nomad.namespace.kubectl("cordon", "node-3");
  const waits: string[] = [];
  const onStep = (step: string) => {
    if (/a zone may hold/.test(step) && waits.push(step) === 1)
      void nomad.namespace.kubectl("uncordon", "node-3");
  };
  await nomad.up({}, { onStep });
  expect(waits[0]).toMatch(
    /^wait for a place for data-\S+-2 .*a zone may hold 1 of these servers, unless zoneSpread is "preferred"/,
  );
  founders = await nomad.expectVoters(3);
  expect((await nomad.zones()).toSorted()).toEqual(["zone-1", "zone-2", "zone-3"]);
});

test("every node is drained in turn: quorum holds, and the leader hands over before it stops", async () => {
  const before = await nomad.namespace.lives();
  const { result, writes } = await nomad.writing(() => mostDown(drainAll));
  expect(await nomad.expectVoters(3)).toEqual(founders);
  expect((await nomad.namespace.lives()).filter((life) => before.includes(life))).toEqual([]);
  expect(result).toBe(1);
  expect(outsideTransfers(writes.failures)).toEqual([]);
});

describe.skipIf(CORE)("beyond the core", () => {
  test("the hook of a stopping leader hands over, and that of a follower does nothing", async () => {
    const addresses = await nomad.addresses();
    const leader = async () =>
      (await nomad.api.peers(addresses[0])).find((peer) => peer.Leader)!.Node.split(".")[0];
    const first = await leader();
    await nomad.namespace.kubectl("exec", first, "--", "sh", "/quorum/config/hook-stopping", first, "4646");
    expect(await leader()).not.toBe(first);
    const second = await leader();
    await nomad.namespace.kubectl("exec", first, "--", "sh", "/quorum/config/hook-stopping", first, "4646");
    expect(await leader()).toBe(second);
  });

  test("drains during a rollout never take a second server", async () => {
    let drains: Promise<unknown> | undefined;
    const onStep = (step: string) => void (step.startsWith("restart") && (drains ??= drainAll()));
    const { result, writes } = await nomad.writing(() =>
      mostDown(() => nomad.up({ config: { log_level: "warn" } }, { onStep }).then(() => drains)),
    );
    expect(drains).toBeDefined();
    expect(await nomad.expectVoters(3)).toEqual(founders);
    expect(result).toBe(1);
    expect(outsideTransfers(writes.failures)).toEqual([]);
    for (const address of await nomad.addresses())
      expect((await nomad.api.call(address, "GET", "/v1/agent/self")).config.LogLevel).toBe("warn");
  });

  test("a restart is an eviction, and so waits for the disruption budget", async () => {
    const before = await nomad.namespace.lives();
    // The budget is used up, which the planner cannot see.
    const { spec, metadata } = await nomad.namespace.get("pdb", nomad.name);
    const patch = (change: object) =>
      nomad.namespace.kubectl(
        "patch",
        "pdb",
        metadata.name,
        "--type=merge",
        `--patch=${JSON.stringify({ spec: change })}`,
      );
    await patch({
      maxUnavailable: null,
      minAvailable: 2,
      selector: {
        matchLabels: spec.selector.matchLabels,
        matchExpressions: [{ key: "apps.kubernetes.io/pod-index", operator: "NotIn", values: ["0"] }],
      },
    });
    const held = await nomad.try("up", { restart: 1, stepTimeoutSec: 15 });
    await patch({ ...spec, minAvailable: null, selector: { ...spec.selector, matchExpressions: null } });
    expect(held.text).toContain(`waiting for the disruption budget to let ${nomad.member(2)} stop`);
    expect(await nomad.namespace.lives()).toEqual(before);
    await nomad.up();
  });

  test("3 to 5 puts at most two in a zone, and 5 to 3 fails no write", async () => {
    const { writes } = await nomad.writing(async () => {
      await nomad.up({ servers: 5 });
      await nomad.expectVoters(5);
      const zones = await nomad.zones();
      expect(new Set(zones.slice(3)).size).toBe(2);
      await nomad.up({ servers: 3 });
    });
    expect(writes.failures).toEqual([]);
    expect(await nomad.expectVoters(3)).toEqual(founders);
  });

  test("a member that a killed scale-down took out of the Service returns to it", async () => {
    await nomad.namespace.kubectl(
      "label",
      "pod",
      nomad.member(2),
      "app.kubernetes.io/component=leaving",
      "--overwrite",
    );
    const served = async () =>
      (
        await nomad.namespace.get(
          "endpointslices",
          `--selector=kubernetes.io/service-name=${nomad.name}-client`,
        )
      ).items[0].endpoints;
    await eventually(async () => expect(await served()).toHaveLength(2));
    expect((await nomad.up()).steps).toContain(`send callers to ${nomad.member(2)} again`);
    await eventually(async () => expect(await served()).toHaveLength(3));
  });
});
