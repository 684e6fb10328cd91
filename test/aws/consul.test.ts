/** The life of one Consul cluster on the stock image, reached through Run Command by a throttled caller. */
import { existsSync } from "node:fs";
import { beforeAll, expect, test } from "vitest";
import { ec2, isCore, network, onDisk } from "./cloud";
import { Deployment, expectDiscreet, expectSettled, idOf } from "./deployment";

let consul: Deployment;

beforeAll(async () => {
  consul = await Deployment.create("consul", "consul-throttled");
});

test("forms three voters in three zones, which run the downloaded program as its own user", async () => {
  expect((await consul.stack.run("preview", consul.with())).plan).toEqual([
    "found a new cluster of 3 on 1.7.3",
  ]);
  await consul.up();
  await expectSettled(consul, 3);
  const facts = await consul.shell(
    consul.ids[0],
    "stat -c '%U %a %n' /proc/$(grep -lx consul /proc/[0-9]*/comm | cut -d/ -f3) /etc/pulumi-quorum/{secrets,access}/*",
  );
  expect(facts).toMatch(/^consul 555 \/proc/);
  expect(
    facts
      .trim()
      .split("\n")
      .slice(1)
      .filter((line) => !line.startsWith("root 640")),
  ).toEqual([]);
  expect((await consul.volumes()).map(({ Encrypted }) => Encrypted)).toEqual([true, true, true]);
});

test("a second update changes nothing", async () => {
  expect(Object.keys((await consul.up()).changes!)).toEqual(["same"]);
});

test("an instance that is killed between runs is replaced by one that joins, and the dead peer goes", async () => {
  const [victim, ...survivors] = consul.outputs.members.toSorted((a, b) => +b.leader - +a.leader).map(idOf);
  await consul.watch(async () => {
    await ec2.terminateInstances({ InstanceIds: [victim] });
    const ids = (await consul.instances()).map(({ InstanceId }) => InstanceId!).toSorted();
    await expect.poll(() => consul.rosters(), { timeout: 180_000, interval: 2000 }).toEqual([ids, ids, ids]);
    const newcomer = ids.find((id) => !survivors.includes(id))!;
    expect(existsSync(onDisk(newcomer, "etc/pulumi-quorum/config/30-member.json"))).toBe(true);
    expect(existsSync(onDisk(newcomer, "etc/pulumi-quorum/config/50-genesis.json"))).toBe(false);
  });
  await consul.up();
  await expectSettled(consul, 3);
  expect((await consul.volumes()).filter(({ State }) => State === "available")).toHaveLength(1);
});

test("a bad image stops at one new instance, which is reported and removed, and a revert is one update", async () => {
  const before = consul.ids;
  const { lowestTolerance, writer } = await consul.watch(async () => {
    const failed = await consul.stack.run(
      "up",
      consul.with({ platform: { imageId: network.images.jqless } }),
    );
    expect(failed.ok).toBe(false);
    expect(failed.text).toContain("the image lacks jq");
    expect(failed.text).toMatch(/never voted, and was retired/);
    await expectSettled(consul, 3);
    await consul.up();
  });
  expect(consul.ids).toEqual(before);
  expect({ lowestTolerance, failures: writer.failures }).toEqual({ lowestTolerance: 1, failures: [] });
});

test.skipIf(isCore)("grows to five and shrinks to three, and replaces nobody", async () => {
  const founders = consul.ids;
  const leader = idOf(consul.outputs.members.find((member) => member.leader)!);
  const { lowestTolerance, fewestZones, writer } = await consul.watch(async () => {
    await consul.up({ servers: 5 });
    await expectSettled(consul, 5);
    const five = consul.ids;
    expect(five).toEqual(expect.arrayContaining(founders));
    await consul.up({ servers: 3 });
    expect(five).toEqual(expect.arrayContaining(consul.ids));
  });
  await expectSettled(consul, 3);
  expect(consul.ids).toContain(leader);
  expect({ lowestTolerance, fewestZones, failures: writer.failures }).toEqual({
    lowestTolerance: 1,
    fewestZones: 3,
    failures: [],
  });
});

test.skipIf(isCore)("a new instance type and image replace every member, the leader last", async () => {
  const before = consul.outputs.members;
  const { lowestTolerance } = await consul.watch(async () => {
    const { steps } = await consul.up({
      platform: { instanceType: "m6i.large", imageId: network.images.baked },
    });
    const stopped = steps.flatMap((step) => /^stop (\S+)/.exec(step)?.[1] ?? []);
    expect(stopped.toSorted()).toEqual(before.map(({ name }) => name).toSorted());
    expect(stopped.at(-1)).toBe(before.find(({ leader }) => leader)!.name);
  });
  await expectSettled(consul, 3);
  expect(lowestTolerance).toBe(1);
  expect((await consul.instances()).map(({ InstanceType }) => InstanceType)).toEqual(
    Array(3).fill("m6i.large"),
  );
});

test("AWS saw no token, and no call that the documented policy lacks", () => expectDiscreet(consul));

test("destroy keeps the disks of the members and of the lost instance", async () => {
  await consul.destroy();
  expect(await consul.volumes()).toHaveLength(4);
});
