/** Situations from the field, and those that the model does not reach. */
import { expect, test } from "vitest";
import type { Goal } from "../../../components/model/goal";
import type { Observation } from "../../../components/model/observation";
import { plan } from "../../../components/planner";
import { raft } from "../../../components/planner/consensus/raft";
import { votingConfiguration } from "../../../components/planner/consensus/voting-configuration";
import { describeForecast, forecast } from "../../../components/planner/forecast";
import { nomadVersions } from "../../../components/systems/nomad/versions";

const template = { revision: "old", version: "1.11.3" };

function healthy(size: number): Observation {
  const names = Array.from({ length: size }, (_, ordinal) => `s${ordinal}`);
  const report = { version: "1.11.3", caughtUp: true, hasLeader: true, foreign: false, voters: names };
  return {
    record: { format: 1, phase: "sealed", ledVersion: "1.11.3", revision: "old" },
    leader: "s0",
    members: names.map((name, ordinal) => ({
      name,
      ordinal,
      ...template,
      state: "running",
      blank: false,
      address: name,
      peerAddress: name,
      report,
    })),
    peers: names.map((name) => ({ id: name, name, member: name, voter: true, foreign: false })),
    tasks: [],
  };
}

const goal = (change: Partial<Goal>): Goal => ({
  ...template,
  servers: 3,
  formed: true,
  replacement: "in-place",
  checksPrograms: false,
  versions: nomadVersions,
  consensus: raft,
  ...change,
});

const lines = (observation: Observation, change: Partial<Goal>) =>
  describeForecast(forecast(observation, goal(change))).map((line) => line.replace(/^\d+\. /, ""));

test("nine servers shrink to five one voter at a time", () => {
  expect(lines(healthy(9), { servers: 5 })).toEqual([
    ...[8, 7, 6, 5].flatMap((ordinal) => [
      `remove s${ordinal} from the voter set`,
      `stop s${ordinal} for good`,
    ]),
    "lowest failure tolerance on the way: 2",
  ]);
});

test("a change on the way down to one server is rolled while there are three", () => {
  const steps = lines(healthy(3), { servers: 1, revision: "new" });
  expect(steps.findLastIndex((step) => step.startsWith("restart"))).toBeLessThan(
    steps.findIndex((step) => step.startsWith("remove")),
  );
  expect(steps.at(-1)).toBe("lowest failure tolerance on the way: 0");
});

test("a dead peer goes before any member is stopped", () => {
  const cluster = healthy(3);
  cluster.peers.push({ id: "gone", name: "s7", voter: true, foreign: false });
  expect(lines(cluster, { revision: "new" })[0]).toBe("remove the departed s7 from the voter set");
});

test("a member that never joined does not block a scale-down", () => {
  const cluster = healthy(3);
  cluster.members.push({ ...cluster.members[0], name: "s3", ordinal: 3, report: undefined });
  expect(plan(cluster, goal({}))).toEqual({ kind: "stop", member: "s3" });
});

test("a newcomer that is listed but does not vote holds the rollout", () => {
  const cluster = healthy(3);
  Object.assign(cluster.members[2], { revision: "new" });
  cluster.peers[2].voter = false;
  expect(plan(cluster, goal({ revision: "new" }))).toMatchObject({
    kind: "wait",
    reason: "s2 to become a voter",
  });
});

test("a foreign peer stops the rollout", () => {
  const cluster = healthy(3);
  cluster.peers.push({ id: "x", name: "stranger", voter: true, foreign: true });
  expect(plan(cluster, goal({}))).toMatchObject({
    kind: "refuse",
    reason: expect.stringContaining("stranger"),
  });
});

test("an image that runs another version than was asked for is no success", () => {
  const cluster = healthy(3);
  cluster.members[1].report = { ...cluster.members[1].report!, version: "1.10.5" };
  expect(plan(cluster, goal({}))).toMatchObject({ kind: "refuse", member: "s1" });
});

test("unreachable is not blank", () => {
  const { members } = healthy(3);
  const dark: Observation = {
    record: { phase: "missing" },
    members: members.map((member) => ({ ...member, report: undefined })),
    peers: [],
    tasks: [],
  };
  expect(plan(dark, goal({ formed: false })).kind).toBe("wait");
});

test("an open record beside a cluster that the stack knows is sealed before anyone starts", () => {
  const members = healthy(3).members.map((member) => ({
    ...member,
    state: "stopped" as const,
    blank: true,
    report: undefined,
  }));
  const record = { format: 1, phase: "open", founders: 3, config: "" } as const;
  expect(plan({ record, members, peers: [], tasks: [] }, goal({})).kind).toBe("writeRecord");
});

test("a snapshot comes before each upgrade, also the second try after a revert, and before no other change", () => {
  const snapshots = { beforeUpgrade: true };
  const upgrade = { snapshots, version: "1.11.4", revision: "new" };
  const taking = "take and verify a snapshot before the upgrade to 1.11.4";
  expect(lines(healthy(3), upgrade).filter((line) => line === taking)).toEqual([
    lines(healthy(3), upgrade)[0],
  ]);
  expect(lines(healthy(3), { snapshots, revision: "new" }).join()).not.toContain("snapshot");
  expect(lines(healthy(3), { ...upgrade, snapshots: { beforeUpgrade: false } })).not.toContain(taking);
  const reverted = healthy(3);
  Object.assign(reverted.record, { snapshotBefore: "1.11.4" });
  const { record } = plan(reverted, goal({ snapshots })) as any;
  expect(lines({ ...reverted, record }, upgrade)[0]).toBe(taking);
});

test("the old CA is dropped only once every dependent has moved from that very CA", () => {
  const trust = { earlier: ["b", "a"], keep: false };
  const cluster = { ...healthy(3), dependents: [{ name: "west" }, { name: "workers" }] };
  expect(lines(cluster, { trust, revision: "new" })[0]).toBe(
    "record that west, workers must move to the new CA",
  );
  Object.assign(cluster.record, { dependents: ["west", "workers"] });
  expect(plan({ ...cluster, dependents: [] }, goal({ trust }))).toMatchObject({
    kind: "wait",
    reason: expect.stringMatching(/^west to come back/),
  });
  const after = (moved: string[]) =>
    lines({ ...cluster, record: { ...cluster.record, moved } as any }, { trust });
  expect(after(["a workers", "b west"])[0]).toBe("done; the old CA stays trusted for workers");
  expect(after(["b workers", "b west"])).toEqual([
    "stop trusting the old CA, from each server's next start",
    "restart s2",
    "restart s1",
    "transfer leadership from s0 to s1",
    "restart s0",
    "record that no member trusts the old CA",
    "lowest failure tolerance on the way: 0",
  ]);
});

test("while most members are silent, the preview names the survivor and the choices", () => {
  const cluster = { ...healthy(3), leader: undefined, peers: [] };
  const [first, ...others] = cluster.members;
  first.report = { ...first.report!, hasLeader: false, log: { index: 58, term: 2 } };
  for (const member of others) member.report = undefined;
  const snapshots = { beforeUpgrade: true };
  expect(lines(cluster, { snapshots })[0]).toMatch(
    /^wait for a leader\. If most .* s0 \(log up to entry 58 of term 2\).*from: "survivors".*from: "snapshot"/,
  );
});

test("a search cluster that has lost its masters is sent to the makers' procedure", () => {
  const lost = { ...healthy(3), leader: undefined, peers: [] };
  lost.members = lost.members.map((member) => ({
    ...member,
    state: "stopped",
    blank: true,
    report: undefined,
  }));
  expect(plan(lost, goal({ consensus: votingConfiguration }))).toEqual({
    kind: "refuse",
    reason: expect.stringMatching(/^quorum is lost.*the makers' procedure.*docs\/search.md/),
  });
});
