/** Bad changes, refused changes and damage from outside, on one Consul cluster that must outlive them all. */
import { afterAll, afterEach, beforeAll, describe, expect, test } from "vitest";
import versions from "./lab/versions.json";
import { CORE, Deployment, PATIENT } from "./support/deployment";
import { eventually } from "./support/namespace";

let consul: Deployment;
let founders: string[];

beforeAll(async () => {
  // A dead voter stays in the set, so that each test can demand the founders' IDs.
  const autopilot = { serverStabilizationTimeSec: 2, cleanupDeadServers: false };
  consul = await Deployment.create("consul", { version: versions.consul[0], autopilot, config: PATIENT });
  await consul.up();
  founders = await consul.expectVoters(3);
});
afterEach(async () => expect(await consul.expectVoters(3)).toEqual(founders));
afterAll(() => consul.dispose());

async function expectStopsAtOnePod(change: object, evidence: RegExp[]) {
  const before = await consul.namespace.lives();
  await consul.writing(async () => {
    const failed = await consul.try("up", change);
    expect(failed.ok).toBe(false);
    for (const text of [`${consul.member(2)} cannot start`, `Events of ${consul.member(2)}`, ...evidence]) {
      expect(failed.text).toMatch(text);
    }
    expect(consul.ordinals((await consul.up()).steps, "restart")).toEqual([2]);
  });
  expect((await consul.namespace.lives()).slice(0, 2)).toEqual(before.slice(0, 2));
}

async function expectRefused(
  change: object,
  message: string | RegExp,
  operation: "preview" | "up" = "preview",
) {
  const generation = async () => (await consul.namespace.get("statefulset", consul.name)).metadata.generation;
  const before = await generation();
  const outcome = await consul.try(operation, change);
  expect(outcome.ok).toBe(false);
  expect(outcome.text).toMatch(message);
  expect(await generation()).toBe(before);
}

test("a bad config stops at one pod with its log, and the revert repairs that pod", () =>
  expectStopsAtOnePod({ config: { no_such_setting: true } }, [/invalid config key no_such_setting/]));

test("a new storage class is refused at preview", () =>
  expectRefused({ platform: { storageClass: "fast" } }, /storageClass goes from ".*" to "fast"/));

describe.skipIf(CORE)("beyond the core", () => {
  test("a bad image stops at one pod with its events, and the revert repairs that pod", () =>
    expectStopsAtOnePod({ platform: { image: "localhost/missing" } }, [
      /Failed to pull image "localhost\/missing:1\./,
    ]));

  test("other changes that would replace the StatefulSet are refused before anything is written", async () => {
    await expectRefused({ platform: { namespace: "elsewhere" } }, /namespace goes from/);
    await expectRefused(
      { edit: "claimLabel" },
      /spec.volumeClaimTemplates in transform.statefulSet goes from/,
    );
    await expectRefused(
      { edit: "history" },
      /spec.revisionHistoryLimit in transform.statefulSet goes from/,
      "up",
    );
    await expectRefused({ edit: "ordered" }, /transform.statefulSet changes spec.podManagementPolicy/);
  });

  test("a larger disk grows the claims in place, where the class allows it", async () => {
    const before = await consul.namespace.lives();
    await consul.namespace.storageClass(false);
    await expectRefused(
      { platform: { storageSize: "20Gi" } },
      /storageSize is 20Gi, .* allowVolumeExpansion/,
    );
    await consul.namespace.storageClass(true);
    const { writes } = await consul.writing(() => consul.up({ platform: { storageSize: "20Gi" } }));
    const { items } = await consul.namespace.get("pvc");
    expect(items.map((claim: any) => claim.status.capacity.storage)).toEqual(["20Gi", "20Gi", "20Gi"]);
    expect(await consul.namespace.lives()).toEqual(before);
    expect(writes.failures).toEqual([]);
    await expectRefused({ platform: { storageSize: "15Gi" } }, /cannot shrink; use 20Gi or more/);
  });

  test("a Pending pod that never joined does not block a scale-down", async () => {
    const before = await consul.namespace.lives();
    await consul.namespace.kubectl("delete", "storageclass", consul.namespace.name);
    const { writes } = await consul.writing(async () => {
      const stuck = await consul.try("up", { servers: 5, stepTimeoutSec: 15 });
      expect(stuck.text).toMatch(/FailedScheduling/);
      expect((await consul.namespace.servers())[3].status.phase).toBe("Pending");
      const claim = await consul.namespace.get("pvc", `data-${consul.member(3)}`);
      expect(claim.spec.resources.requests.storage).toBe(consul.args.platform.storageSize ?? "10Gi");
      await consul.up();
    });
    await consul.namespace.storageClass(true);
    expect(await consul.namespace.lives()).toEqual(before);
    expect(writes.failures).toEqual([]);
    await eventually(async () => expect(await consul.namespace.names("pvc")).toHaveLength(3));
  });

  test("a dead holder's lease expires, and deleted Services and a set scaled to zero are restored", async () => {
    const address = async () => (await consul.namespace.get("service", consul.member(1))).spec.clusterIP;
    const before = await address();
    const spec = { holderIdentity: "dead", leaseDurationSeconds: 10 };
    await consul.namespace.apply({
      apiVersion: "coordination.k8s.io/v1",
      kind: "Lease",
      metadata: { name: `${consul.name}-rollout` },
      spec,
    });
    await consul.namespace.kubectl("delete", "service", consul.member(1));
    await consul.namespace.kubectl("scale", "statefulset", consul.name, "--replicas=0");
    await eventually(async () => expect(await consul.namespace.servers()).toEqual([]));
    const { steps } = await consul.up();
    expect(steps).toContain("wait for another rollout to give up its lease");
    expect(await address()).toBe(before);
  });

  test("a deleted StatefulSet returns with its members after a refresh", async () => {
    await consul.namespace.kubectl("delete", "statefulset", consul.name, "--cascade=foreground");
    expect((await consul.try("up")).text).toMatch(/is gone; .* pulumi up --refresh/);
    const preview = await consul.try("preview", {}, { options: { refresh: true } });
    expect(preview.ok, preview.text).toBe(true);
    await consul.up({}, { options: { refresh: true } });
  });

  test("kubectl rollout restart is inert until the next update rolls it", async () => {
    const before = await consul.namespace.lives();
    await consul.namespace.kubectl("rollout", "restart", "statefulset", consul.name);
    expect(consul.ordinals((await consul.try("preview")).plan, "restart")).toEqual([2, 1, 0]);
    expect(await consul.namespace.lives()).toEqual(before);
    const { result } = await consul.writing(() => consul.up());
    expect(consul.ordinals(result.steps, "restart")).toEqual([2, 1, 0]);
  });
});
