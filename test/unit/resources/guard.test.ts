/** The guards' checks, against a simulated cluster. */
import { expect, test } from "vitest";
import { guardProvider } from "../../../components/resources/guard";
import { poolGuardProvider } from "../../../components/resources/pool-guard";
import { founded, inputsOf, runtimeOf, type System } from "../simulation/clusters";
import { Bench, BlindError } from "../simulation/rig";

const DOWNGRADE = { version: "1.6.3" };
const UPGRADE = { version: "1.8.4" };

async function guarded(system: System = "raft") {
  const { rig } = await founded(system);
  const olds = { ...inputsOf(rig.goal), fixed: { datacenter: "a" }, deleteData: false };
  const check = async (change: object, from: object = olds) => {
    const { failures = [] } = await guardProvider(runtimeOf(rig), rig.clock).check(from, {
      ...olds,
      ...change,
    });
    expect(rig.steps).toEqual([]);
    return failures.map(({ reason }: any) => reason).join("\n");
  };
  /** The first so many calls that look at the platform fail. */
  const fail = (times: number, error: Error) => {
    rig.hazard = (call) => {
      if (["list", "preflight"].includes(call) && times-- > 0) throw error;
    };
  };
  return { rig, check, fail };
}

test("an upgrade and a resize pass; a downgrade and a change to what is fixed do not", async () => {
  const { check } = await guarded();
  expect([await check(UPGRADE), await check({ servers: 5 })]).toEqual(["", ""]);
  expect(await check(DOWNGRADE)).toContain("Nomad 1.7.7 has led this cluster");
  expect(await check({ fixed: { datacenter: "b" } })).toContain('datacenter goes from "a" to "b"');
});

test.for([Error, BlindError])("one 503 changes no verdict (%#)", async (Kind) => {
  const { check, fail } = await guarded();
  fail(1, new Kind("503"));
  expect(await check(DOWNGRADE)).toContain("has led this cluster");
  fail(1, new Kind("503"));
  expect(await check(UPGRADE)).toBe("");
});

test("no change passes while the platform cannot be asked", async () => {
  const { check, fail } = await guarded();
  fail(Infinity, new BlindError("503"));
  for (const change of [DOWNGRADE, UPGRADE, { servers: 5 }])
    expect(await check(change)).toMatch(
      /^could not check the change against the live cluster: 503; nothing was changed/,
    );
  expect(await check({ fixed: { datacenter: "b" } })).not.toBe("");
  fail(Infinity, new Error("socket hang up"));
  expect(await check(DOWNGRADE)).toContain("socket hang up");
});

test("a denial is not waited for", async () => {
  const { rig, check, fail } = await guarded();
  fail(1, new BlindError("forbidden", { lasting: true }));
  expect([await check(UPGRADE), rig.now]).toEqual([expect.stringContaining("forbidden"), 0]);
});

test("a snapshot that could not be read does not pass", async () => {
  const { rig, check } = await guarded();
  rig.snapshotError = new Error("the store timed out");
  expect(await check({ recover: { id: "1", snapshot: "latest" } })).toContain("the store timed out");
});

test("a new cluster passes before its platform can be reached", async () => {
  const { check, fail } = await guarded();
  fail(Infinity, new BlindError("no such host"));
  expect(await check({}, {})).toBe("");
});

test("no version passes while members that turn us away may hide the leader", async () => {
  const { rig, check } = await guarded();
  const closed = { report: undefined, rejection: "403" };
  rig.lens = (seen) => ({
    ...seen,
    leader: undefined,
    peers: [],
    members: seen.members.map((each) => ({ ...each, ...closed })),
  });
  expect(await check(UPGRADE)).toContain("s0 does not accept our credentials: 403");
});

test("no search version passes while the master does not list its nodes", async () => {
  const { rig, check } = await guarded("search");
  rig.lens = (seen) => ({ ...seen, obstacle: "503", peers: [] });
  expect(await check(UPGRADE)).toContain("does not report the cluster's nodes: 503");
});

test("a pool's guard tries again, and lets no change to a pool pass unseen", async () => {
  const olds = { label: "pool", location: {}, size: 1, batchSize: 1, programs: {}, fixed: {} };
  const check = async (failures: number, from: object) => {
    const preflight = async () => (failures-- > 0 ? Promise.reject(new BlindError("503")) : ["no room"]);
    const runtime = { workers: async () => ({ preflight, close: async () => undefined }) };
    return (await poolGuardProvider(runtime, new Bench().clock).check(from, { ...olds, size: 2 })).failures;
  };
  expect(await check(1, olds)).toMatchObject([{ reason: "no room" }]);
  expect(await check(Infinity, olds)).toMatchObject([{ reason: expect.stringContaining("live pool: 503") }]);
  expect(await check(Infinity, {})).toEqual([]);
});
