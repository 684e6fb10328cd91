/** The life of one Nomad cluster on an image that has the program, reached through Run Command. */
import { beforeAll, expect, test } from "vitest";
import { isCore, network } from "./cloud";
import { Deployment, expectDiscreet, expectSettled } from "./deployment";

let nomad: Deployment;

beforeAll(async () => {
  nomad = await Deployment.create("nomad", "nomad", {
    deleteData: true,
    platform: { imageId: network.images.baked },
  });
});

async function expectReplacement(update: () => Promise<unknown>) {
  const before = nomad.ids;
  const { lowestTolerance, fewestZones, writer } = await nomad.watch(update);
  await expectSettled(nomad, 3);
  expect(nomad.ids.filter((id) => before.includes(id))).toEqual([]);
  // A leader turns away a write that arrives in the instant of the one transfer. The benchmark counts those.
  const failures = writer.failures.filter((failure) => !/leadership|not the leader/.test(failure));
  expect({ lowestTolerance, fewestZones, failures }).toEqual({
    lowestTolerance: 1,
    fewestZones: 3,
    failures: [],
  });
  expect(await nomad.volumes()).toHaveLength(3);
}

test("forms three voters and bootstraps its ACLs", async () => {
  await nomad.up();
  await expectSettled(nomad, 3);
});

test("a change of config replaces every member, with no outage and no loss of tolerance", async () => {
  await expectReplacement(async () => {
    const { steps } = await nomad.up({ config: { log_level: "warn" } });
    const moves = steps.flatMap((step) => /^(add|transfer|stop) /.exec(step)?.[1] ?? []);
    expect(moves).toEqual(["add", "stop", "add", "stop", "add", "transfer", "stop"]);
  });
});

test.skipIf(isCore)("a second rollout right after it survives an engine that is killed twice", async () => {
  await expectReplacement(async () => {
    for (const killAt of [/^(wait for .* to (answer|join|become)|remove )/, /^stop /]) {
      const killed = await nomad.stack.run("up", nomad.with({ restart: "again" }), { killAt });
      expect(killed.ok).toBe(false);
      expect(killed.steps.some((step) => killAt.test(step))).toBe(true);
      expect((await nomad.instances()).length).toBeLessThanOrEqual(4);
    }
    await nomad.up({ restart: "again" });
  });
});

test("AWS saw no token, not even in the reply to the ACL bootstrap", () => expectDiscreet(nomad));

test("destroy with deleteData leaves no disk", async () => {
  await nomad.destroy();
  expect(await nomad.volumes()).toEqual([]);
});
