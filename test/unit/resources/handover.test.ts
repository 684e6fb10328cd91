/** The end of a CA's rotation, run from a dependent's stack, against a simulated cluster. */
import { expect, test, vi } from "vitest";
import { handoverProvider } from "../../../components/resources/handover";
import { founded, inputsOf, runtimeOf } from "../simulation/clusters";
import { BlindError, withEachCallFailing } from "../simulation/rig";

vi.spyOn(console, "log").mockImplementation(() => undefined);

/** Servers that are on their new CA, and keep the old one for these dependents. */
async function rotating(...names: string[]) {
  const cluster = await founded();
  const { rig } = cluster;
  const goal = cluster.goal({ config: "b", trust: { earlier: ["old"], keep: false } });
  rig.lens = (seen) => ({ ...seen, dependents: names.map((name) => ({ name })) });
  expect((await rig.up(goal)).holding).toEqual(names);
  rig.steps.length = rig.calls.length = 0;
  const provider = handoverProvider(runtimeOf(rig), rig.clock);
  const inputs = (dependent: string) => ({ dependent, clusters: [inputsOf(goal)] });
  return {
    ...cluster,
    current: goal,
    handOver: (dependent: string) => rig.outcome(provider.create(inputs(dependent))),
    isDue: async (dependent: string) =>
      (await provider.diff("", inputs(dependent), inputs(dependent))).changes,
  };
}

test("the last dependent to report rolls the servers", async () => {
  const { rig, model, handOver, isDue } = await rotating("east", "west");
  await handOver("east");
  expect([rig.moves(), await isDue("east"), await isDue("west")]).toEqual([[], false, true]);
  await handOver("west");
  expect(rig.moves().toSorted()).toEqual(["restart s0", "restart s1", "restart s2"]);
  expect(model.record).toMatchObject({ distrusted: ["old"] });
  expect([await isDue("east"), await isDue("west")]).toEqual([false, false]);
});

test("the goal is checked under the very lease under which it is rolled", async () => {
  const { rig, handOver } = await rotating("east");
  await handOver("east");
  expect([rig.calls.filter((call) => call === "lease"), rig.moves().length]).toEqual([["lease"], 3]);
});

test.for([{ config: "c" }, { config: "b", servers: 5 }])(
  "a connection from before the update to %o undoes nothing",
  async (change) => {
    const { rig, goal, current, handOver } = await rotating("east");
    await rig.up(goal({ ...change, trust: current.trust }));
    const before = rig.steps.length;
    expect(await handOver("east")).toMatchObject({ id: "handover" });
    expect(rig.moves(before)).toEqual([]);
  },
);

test("an error at any one call does not end a handover", async () => {
  await withEachCallFailing(async (hazard) => {
    const { rig, model, handOver } = await rotating("east");
    rig.hazard = hazard;
    expect(await handOver("east")).toMatchObject({ id: "handover" });
    expect([model.record, "stale" in model.record]).toMatchObject([{ distrusted: ["old"] }, false]);
  });
});

test("a record that cannot be read is not taken for a finished rotation", async () => {
  const { rig, handOver, isDue } = await rotating("east");
  rig.hazard = (call) => {
    if (call === "readRecord") throw new BlindError("forbidden", { lasting: true });
  };
  expect(await isDue("east")).toBe(true);
  expect([(await handOver("east")).message, rig.steps]).toEqual([expect.stringContaining("forbidden"), []]);
});

test("a server's log reaches the error without its secrets", async () => {
  const { rig, current, handOver } = await rotating("east");
  const { access, keyring } = inputsOf(current);
  rig.log = `token ${access.secrets.token}, key ${keyring.key}`;
  rig.elapse = undefined;
  expect((await handOver("east")).message).toContain("token [secret], key [secret]");
});
