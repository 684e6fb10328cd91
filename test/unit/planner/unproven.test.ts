/** Members that are not what they should be, as the Raft observer and the planner see them together. */
import { expect, test } from "vitest";
import { ApiError, BlindError } from "../../../components/model/errors";
import type { Goal } from "../../../components/model/goal";
import type { Machine } from "../../../components/model/machine";
import type { Observation } from "../../../components/model/observation";
import { describeStep } from "../../../components/model/step";
import { plan } from "../../../components/planner";
import { raft } from "../../../components/planner/consensus/raft";
import { forecast } from "../../../components/planner/forecast";
import { observeRaft } from "../../../components/systems/hashicorp/observe";
import type { Status } from "../../../components/systems/hashicorp/status";
import { nomadVersions } from "../../../components/systems/nomad/versions";

const version = "1.11.3";
const record = { format: 1, phase: "sealed", ledVersion: version, revision: "old" } as const;
const goal = (more: Partial<Goal> = {}): Goal => ({
  servers: 3,
  version,
  revision: "new",
  formed: true,
  replacement: "in-place",
  checksPrograms: true,
  versions: nomadVersions,
  consensus: raft,
  snapshots: { beforeUpgrade: false },
  ...more,
});

/** A server with this ID and these voters. An ID ends in its member's name, which is also its address. */
function says(id: string, voters: string[], leader?: string): Status {
  const progress = { term: 2, commitIndex: 9, storedIndex: 9, appliedIndex: 9 };
  return {
    leading: leader === id.slice(-2),
    leaderAddress: leader,
    servers: voters.map((voter) => ({ id: voter, address: voter.slice(-2), voter: true })),
    log: { index: 9, term: 2 },
    details: { id, version, ...progress, silenceMs: 0, gossipAlive: 5 },
  };
}

async function observe(answers: (Status | Error)[], more: Partial<Machine>[] = [], gossipError?: Error) {
  const machines = answers.map((_, ordinal) => {
    const name = `s${ordinal}`;
    const place = { name, ordinal, address: name, peerAddress: name };
    return {
      ...place,
      state: "running",
      revision: "old",
      version,
      blank: false,
      ...more[ordinal],
    } as Machine;
  });
  const request = async ({ ordinal }: Machine) => {
    const Servers = (answers[ordinal] as Status).servers.map(({ id, address }) => ({
      ID: id,
      Node: address,
      Address: address,
      Voter: true,
    }));
    return { status: 200, body: JSON.stringify({ Servers }) };
  };
  const options = {
    backend: { request, owns: () => true },
    access: { secrets: {} },
    settings: { autopilot: {} },
    formed: true,
  };
  const dialect = {
    status: async (_: unknown, { ordinal }: Machine) =>
      answers[ordinal] instanceof Error ? Promise.reject(answers[ordinal]) : answers[ordinal],
    memberName: (node: string) => node,
    gossip: async () =>
      gossipError ? Promise.reject(gossipError) : machines.map(({ name }) => ({ name, state: "alive" })),
    extras: async () => ({}),
    votingFields: {},
  };
  const { control: _, ...view } = await observeRaft(options as never, dialect as never, machines);
  return { ...view, record, tasks: [] } as Observation;
}

const OURS = ["s0", "s1", "s2"];
const FIVE = [...OURS, "s3", "s4"];
const SILENT = new Error("connect ECONNREFUSED");
const healthy = (names = OURS): (Status | Error)[] => names.map((name) => says(name, names, "s1"));

test.for([
  ["leads alone, while ours elect", [says("x-s0", ["x-s0"], "s0"), says("s1", OURS), says("s2", OURS)]],
  ["has no leader yet", [says("x-s0", ["x-s0"]), ...healthy().slice(1)]],
  ["follows our leader", [says("x-s0", ["x-s0"], "s1"), ...healthy().slice(1)]],
  [
    "is of a cluster on the same addresses, and nobody leads",
    [
      says(
        "x-s0",
        OURS.map((name) => `x-${name}`),
      ),
      says("s1", OURS),
      says("s2", OURS),
    ],
  ],
] as const)("a foreign member that %s is refused, by its own name", async ([, answers]) => {
  const seen = await observe([...answers], [{ revision: "new" }]);
  for (const recover of [undefined, { id: "1" }])
    expect(describeStep(plan(seen, goal({ recover })))).toMatch(/^s0 answered for another cluster/);
});

test("a newcomer that replays the founders' voter set is not foreign", async () => {
  const seen = await observe([says("s0", ["f0", "f1", "f2"]), ...healthy().slice(1)]);
  expect(seen.members.map(({ report }) => report?.foreign)).toEqual([false, false, false]);
});

test("nobody is stopped on the word of a leader that most members are unknown to", async () => {
  const seen = await observe([says("x-s0", ["x-s0"], "s0"), SILENT, SILENT], [{ revision: "new" }]);
  expect(plan(seen, goal())).toMatchObject({ kind: "wait", reason: "s2 to answer" });
});

test("no healthy voter is stopped beside a member that has not shown whose it is", async () => {
  const beside = async (answer: Status | Error) =>
    plan(await observe(healthy(FIVE).with(0, answer)), goal({ servers: 5, replacement: "ordered" }));
  const wait = { kind: "wait", member: "s0" };
  expect(await beside({ ...says("s0", FIVE), details: undefined })).toEqual({
    ...wait,
    reason: "s0 to show that it is of this cluster",
  });
  expect(await beside(new ApiError(403, "denied"))).toEqual({
    ...wait,
    reason: "s0 to accept our credentials (denied)",
  });
  expect(await beside(SILENT)).toMatchObject({ ...wait, otherwise: { kind: "restart", member: "s4" } });
  expect(await beside(says("s0", FIVE))).toMatchObject({ kind: "restart", member: "s4" });
});

test.for([
  "UNABLE_TO_VERIFY_LEAF_SIGNATURE",
  "CERT_HAS_EXPIRED",
  "ERR_TLS_CERT_ALTNAME_INVALID",
  "ERR_SSL_TLSV1_ALERT_UNKNOWN_CA",
])("%s is not silence", async (code) => {
  const error = Object.assign(new Error(code), { code });
  const step = plan(await observe([error, error, error]), goal());
  expect(step).toEqual({
    kind: "wait",
    reason: `s2 to accept our credentials (${code})`,
    member: "s2",
    blind: true,
  });
});

test("a platform that cannot ask gives no observation", async () => {
  const blind = new BlindError("throttled");
  await expect(observe(healthy().with(2, blind))).rejects.toBe(blind);
  await expect(observe(healthy(), [], blind)).rejects.toBe(blind);
});

test("a member on another cluster's disk is never started", async () => {
  const seen = await observe(healthy(), [
    { state: "stopped", dataFault: { kind: "foreign", place: "/data" } },
  ]);
  expect(describeStep(plan(seen, goal()))).toMatch(/^s0 holds another cluster's data in \/data/);
});

const DELETED = { dataFault: { kind: "deleted", place: "/data" } } as const;

test("a leader whose data was deleted is rebuilt before anyone else is stopped", async () => {
  const seen = await observe(healthy(), [{}, DELETED]);
  const rebuild = [
    "transfer leadership from s1 to s0",
    "remove s1 from the voter set",
    "restart s1 with its data set aside",
  ];
  const steps = (more: Partial<Goal>) => forecast(seen, goal(more)).steps.map(describeStep);
  expect(steps({ revision: "old" })).toEqual([...rebuild, "done"]);
  expect(steps({}).slice(0, 3)).toEqual(rebuild);
  expect(steps({ servers: 1, revision: "old" }).slice(0, 2)).toEqual(rebuild.slice(0, 2));
});

test("when no disk has the data any more, nobody is restarted", async () => {
  const seen = await observe(healthy(), [DELETED, DELETED, DELETED]);
  expect(describeStep(plan(seen, goal()))).toMatch(/was deleted.*restart nothing, save a snapshot now/);
});
