/** What the rollout makes of pods that do not start, and of members that others stop. */
import fc from "fast-check";
import { afterEach, describe, expect, test, vi } from "vitest";
import { BlindError, NotYet } from "../../../../components/model/errors";
import { Holdups } from "../../../../components/platforms/kubernetes/runtime/holdups";
import { Leaving } from "../../../../components/platforms/kubernetes/runtime/leaving";
import { PassedOver } from "../../../../components/platforms/kubernetes/runtime/passed-over";
import { crowdedZone, mostInZone } from "../../../../components/platforms/kubernetes/runtime/placing";
import { hasFailed } from "../../../../components/platforms/kubernetes/runtime/pods";
import { report } from "../../../../components/platforms/kubernetes/runtime/report";
import { converge, UNDER_WAY_MS } from "../../../../components/rollout/converge";

afterEach(() => void vi.useRealTimers());

const ago = (seconds: number) => new Date(Date.now() - seconds * 1000);
const apiWith = (core: object, more: object = {}): any => ({
  location: { name: "c", namespace: "n" },
  call: (send: () => unknown) => send(),
  core,
  ...more,
});
const viewOf = (...pods: any[]): any => ({
  replicas: pods.length,
  ordinals: [...pods.keys()],
  pod: (ordinal: number) => pods[ordinal],
});

test("wherever the limit lets members go, no zone has a majority at any size from three up", () => {
  const property = fc.property(
    fc.integer({ min: 3, max: 5 }),
    fc.array(fc.nat(), { minLength: 9, maxLength: 9 }),
    (zones, picks) => {
      const counts = Array(zones).fill(0);
      for (const [ordinal, pick] of picks.entries()) {
        const open = [...counts.keys()].filter((zone) => counts[zone] < mostInZone(ordinal));
        counts[open[pick % open.length]] += 1;
        expect(open).not.toEqual([]);
        if (ordinal >= 2) expect(2 * Math.max(...counts)).toBeLessThanOrEqual(ordinal + 1);
      }
    },
  );
  fc.assert(property, { seed: 1 });
});

test("a zone that holds a majority is named, and nodes without one are no zone", async () => {
  const crowded = (...zones: (string | undefined)[]) => {
    const readNode = async ({ name }: any) => ({
      metadata: { labels: { "topology.kubernetes.io/zone": zones[name - 1] } },
    });
    return crowdedZone(
      apiWith({ readNode }),
      viewOf(...zones.map((_, index) => ({ spec: { nodeName: index + 1 } }))),
    );
  };
  expect(await crowded("a", "b", "a")).toBe("a");
  expect(await crowded("a", "b", "a", "b", "c")).toBeUndefined();
  expect(await crowded(undefined, undefined, "a")).toBeUndefined();
});

test.for([
  ["ImagePullBackOff", 10, false],
  ["ImagePullBackOff", 50, true],
  ["ErrImagePull", 50, true],
  ["CreateContainerConfigError", 50, true],
  ["ImageInspectError", 1, true],
  ["ContainerCreating", 500, false],
] as const)("a container in %s for %i s has failed: %s", ([reason, seconds, failed]) => {
  const status: any = { startTime: ago(seconds), containerStatuses: [{ state: { waiting: { reason } } }] };
  expect(hasFailed({ status })).toBe(failed);
});

describe("a holdup", () => {
  const holdups = (events: object[]) =>
    new Holdups(apiWith({ listNamespacedEvent: async () => ({ items: events }) }));
  const pending: any = { status: { phase: "Pending" } };

  test("is under way while an autoscaler, a pull or a disk is", async () => {
    const conditions = [
      { reason: "Unschedulable", message: "0/3 nodes: 3 Insufficient cpu. preemption: no victims" },
    ];
    const full: any = { status: { phase: "Pending", conditions } };
    expect(await holdups([]).of("c-0", full, [])).toEqual({
      cause: "it fits no node: 0/3 nodes: 3 Insufficient cpu",
      underWay: false,
    });
    expect(await holdups([{ reason: "TriggeredScaleUp" }]).of("c-0", full, [])).toMatchObject({
      underWay: true,
    });
    const attach = {
      type: "Warning",
      reason: "FailedAttachVolume",
      message: "Multi-Attach",
      lastTimestamp: ago(1),
    };
    const scheduled = { type: "Normal", reason: "Scheduled", eventTime: ago(9) };
    expect(await holdups([attach, scheduled]).of("c-0", pending, [])).toEqual({
      cause: "Multi-Attach",
      underWay: true,
    });
    expect(await holdups([scheduled]).of("c-0", pending, [])).toBeUndefined();
  });

  test("is hopeless only once a pod has been forbidden for a while", async () => {
    vi.useFakeTimers();
    const message =
      'create Pod c-0 in StatefulSet c failed error: pods "c-0" is forbidden: no security context constraint';
    const watched = holdups([{ reason: "FailedCreate", message }]);
    expect(await watched.of("c-0", undefined, [], "set")).toMatchObject({
      cause: expect.stringMatching(/^pods "c-0" is/),
      hopeless: false,
    });
    vi.advanceTimersByTime(46_000);
    expect(await watched.of("c-0", undefined, [], "set")).toMatchObject({ hopeless: true });
  });

  test.for([false, true])(
    "puts a step off until the timeout, and longer if it is under way: %s",
    async (underWay) => {
      let now = 0;
      const lines: string[] = [];
      const clock = { now: () => now, sleep: async (ms: number) => void (now += ms) };
      const run = () => Promise.reject(new NotYet("a node", underWay));
      const task = {
        purpose: "look",
        pollMs: 1000,
        next: async () => ({ kind: "act", line: "add", run }) as const,
      };
      await expect(
        converge(task, { stepTimeoutMs: 60_000, log: (line) => lines.push(line), clock }),
      ).rejects.toThrow(/waiting for a node$/);
      expect(lines).toEqual(["add", expect.stringMatching(/^wait for a node/)]);
      expect(now).toBe(61_000 + (underWay ? UNDER_WAY_MS : 0));
    },
  );
});

test("a pod whose kubelet does not answer is explained by its events", async () => {
  const core = {
    listNamespacedEvent: async () => ({
      items: [{ type: "Warning", reason: "NodeNotReady", message: "gone" }],
    }),
    readNamespacedPodLog: () => Promise.reject(new BlindError("no route")),
  };
  const get = async () => ({ spec: { nodeName: "a", containers: [{ name: "server" }] } });
  expect(await report(apiWith(core, { get }), "c-0")).toBe(
    "(not available: no route)\nEvents of c-0:\n  Warning NodeNotReady: gone",
  );
});

describe("a restart", () => {
  const serving = (uid: string, metadata: object = {}) => ({
    metadata: { uid, ...metadata },
    status: { phase: "Running", containerStatuses: [{ name: "server", ready: true }] },
  });
  const observed = viewOf(serving("a"), serving("b"), serving("c"));

  test.for([undefined, serving("new"), serving("a", { deletionTimestamp: ago(0) })])(
    "is put off if another member has been stopped since quorum was judged: %$",
    (first) => {
      const leaving = new Leaving(apiWith({}));
      leaving.requireUndisturbed(observed, observed, 2);
      expect(() =>
        leaving.requireUndisturbed(observed, viewOf(first, serving("b"), serving("c")), 2),
      ).toThrow("c-0, which something else");
    },
  );

  test("waits for the budget, unless that could never allow it", async () => {
    const evict = (needed: number, now = observed) => {
      const refusal = { code: 429, body: `The disruption budget c needs ${needed} healthy pods` };
      return new Leaving(apiWith({ createNamespacedPodEviction: () => Promise.reject(refusal) })).evict(
        now,
        2,
      );
    };
    await expect(evict(2)).rejects.toBeInstanceOf(NotYet);
    await expect(evict(3)).resolves.toBeUndefined();
    const broken = {
      status: { containerStatuses: [{ state: { waiting: { reason: "CrashLoopBackOff" } } }] },
    };
    await expect(evict(2, viewOf(broken, serving("b"), serving("c")))).resolves.toBeUndefined();
  });
});

describe("a pool passes over", () => {
  const agent = (nodeName: string, status: object, metadata: object = {}): any => ({
    metadata: { creationTimestamp: ago(60), annotations: { "pulumi-quorum/revision": "new" }, ...metadata },
    spec: { nodeName },
    status: { startTime: ago(60), ...status },
  });
  const ready = { conditions: [{ type: "Ready", status: "True" }] };
  const full = { conditions: [{ reason: "Unschedulable", message: "Too many pods" }] };
  const others = [agent("a", ready), agent("b", ready)];

  test.for([
    agent("c", full),
    agent("c", { startTime: undefined }),
    agent("c", {}, { deletionTimestamp: ago(60) }),
  ])("a node that is full or lost: %$", (pod) =>
    expect(new PassedOver("pool").among([...others, pod], 3, "new")).toEqual([pod]),
  );

  test("no node whose agent worked, none that has had no time, and never half of them", () => {
    const passedOver = new PassedOver("pool");
    passedOver.among([...others, agent("c", ready)], 3, "new");
    expect(passedOver.among([...others, agent("c", full)], 3, "new")).toEqual([]);
    expect(
      new PassedOver("pool").among([...others, agent("c", full, { creationTimestamp: ago(1) })], 3, "new"),
    ).toEqual([]);
    expect(new PassedOver("pool").among([others[0], agent("c", full)], 2, "new")).toEqual([]);
  });
});
