/** The life of one Nomad cluster, which moves to data volumes. Its image has the program, and its group four zones. */
import { beforeAll, expect, test, vi } from "vitest";
import { Api } from "../support/api";
import { autoScaling, ec2, isCore, network, s3, withFault } from "./cloud";
import {
  Deployment,
  expectDiscreet,
  expectNoDrift,
  expectPermitted,
  expectSettled,
  idOf,
  memberOn,
} from "./deployment";

let nomad: Deployment;
/** Every write that the cluster has acknowledged. */
const written: string[] = [];

const dataVolumes = async () => (await nomad.volumes()).filter(({ Size }) => Size === 20);
const stateOf = ({ Tags }: any) => Tags.find(({ Key }: any) => Key === "pulumi-quorum:volume").Value;

beforeAll(async () => {
  nomad = await Deployment.create("nomad", "nomad", {
    platform: { imageId: network.images.baked, subnetIds: [...network.subnetIds, network.subnets.d] },
  });
});

async function expectReplacement(update: () => Promise<unknown>) {
  const before = nomad.ids;
  const { lowestTolerance, fewestZones, writer } = await nomad.watch(update);
  written.push(...writer.acknowledged);
  await expectSettled(nomad, 3);
  expect(nomad.ids.filter((id) => before.includes(id))).toEqual([]);
  // A leader turns away a write that arrives in the instant of the one transfer. The benchmark counts those.
  const failures = writer.failures.filter((failure) => !/leadership|not the leader/.test(failure));
  expect({ lowestTolerance, fewestZones, failures }).toEqual({
    lowestTolerance: 1,
    fewestZones: 3,
    failures: [],
  });
  // The root disks and data volumes of the members, and nothing of those that they replaced.
  await expect
    .poll(async () => [(await nomad.volumes()).length, (await nomad.interfaces()).length], {
      timeout: 20_000,
    })
    .toEqual([6, 3]);
}

/** The same members, on other instances, hold every write. */
async function expectReturn(lose: (InstanceIds: string[]) => Promise<unknown>) {
  const before = (await nomad.instances()).map(({ InstanceId }) => InstanceId!);
  await lose(before);
  const api = new Api("nomad", nomad.outputs);
  await vi.waitFor(
    async () => {
      expect((await nomad.instances()).filter(({ InstanceId }) => before.includes(InstanceId!))).toEqual([]);
      await expectSettled(nomad, 3);
      expect(await api.keys(nomad.outputs.address)).toEqual(expect.arrayContaining(written));
    },
    { timeout: 180_000, interval: 2000 },
  );
  await api.write(nomad.outputs.address, `after-${before[0]}`).finally(() => api.close());
}

test("forms three voters and bootstraps its ACLs, in a region with no dual-stack endpoint", async () => {
  await nomad.up();
  await expectSettled(nomad, 3);
});

test("one argument moves every member to a data volume, with no outage and no loss of tolerance", async () => {
  await expectReplacement(async () => {
    const { steps } = await nomad.up({
      platform: { dataVolume: { sizeGiB: "20", iops: 4000, throughputMiB: 250 } },
    });
    const moves = steps.flatMap((step) => /^(add|transfer|stop) /.exec(step)?.[1] ?? []);
    expect(moves).toEqual(["add", "stop", "add", "stop", "add", "transfer", "stop"]);
  });
  const volume = { Encrypted: true, VolumeType: "gp3", Iops: 4000, Throughput: 250, State: "in-use" };
  expect(await dataVolumes()).toMatchObject([volume, volume, volume]);
  const addresses = (await nomad.interfaces()).map(({ PrivateIpAddress }) => PrivateIpAddress);
  expect(nomad.outputs.members.map(({ address }) => new URL(address).hostname).toSorted()).toEqual(
    addresses.toSorted(),
  );
  expect(
    await nomad.shell(
      nomad.ids[0],
      `findmnt -no FSTYPE -T /var/lib/pulumi-quorum/${nomad.ids[0]}/nomad/server/raft`,
    ),
  ).toBe("xfs\n");
});

test("after every instance is terminated at once, the same cluster returns by itself with every write", async () => {
  expect(written.length).toBeGreaterThan(0);
  await expectReturn((InstanceIds) => ec2.terminateInstances({ InstanceIds }));
});

test("a refresh and a preview then find no diff", () => expectNoDrift(nomad));

test.skipIf(isCore)("so it does after all are stopped, and its snapshots go on", async () => {
  await nomad.up({ snapshots: { everyMinutes: 1 } });
  await expectReturn((InstanceIds) => ec2.stopInstances({ InstanceIds }));
  const since = new Date().toISOString().replace(/[-:]/g, "");
  const newest = async () =>
    (await s3.listObjectsV2({ Bucket: nomad.outputs.group })).Contents?.at(-1)?.Key ?? "";
  await expect.poll(async () => (await newest()) > since, { timeout: 150_000, interval: 2000 }).toBe(true);
  await nomad.up({ snapshots: undefined });
});

test.skipIf(isCore)("a rollout on volumes survives an engine that is killed twice", async () => {
  await expectReplacement(async () => {
    for (const killAt of [/^(wait for .* to (answer|join|become)|remove )/, /^stop /]) {
      const killed = await nomad.stack.run("up", nomad.with({ restart: "again" }), { killAt });
      expect(killed.ok).toBe(false);
      expect(killed.steps.some((step) => killAt.test(step))).toBe(true);
      expect((await nomad.instances()).length).toBeLessThanOrEqual(4);
    }
    await nomad.up({ restart: "again", deleteData: true });
  });
});

test.skipIf(isCore)(
  "a member that is left without an instance gets one, or a successor if its zone has none",
  async () => {
    const follower = () => nomad.outputs.members.find(({ leader }) => !leader)!;
    const orphan = async () =>
      autoScaling.terminateInstanceInAutoScalingGroup({
        InstanceId: await nomad.instanceOf(idOf(follower())),
        ShouldDecrementDesiredCapacity: true,
      });
    const [before, first] = [nomad.ids, follower()];
    await orphan();
    expect((await nomad.up({ deleteData: false })).steps).toContain(`start ${first.name}`);
    expect(nomad.ids).toEqual(before);

    const lost = follower();
    await orphan();
    const { text } = await withFault(nomad.key, { full: [lost.zone] }, () => nomad.up());
    expect(text).toContain(`EC2 launched nothing in ${lost.zone}`);
    await expectSettled(nomad, 3);
    expect(nomad.outputs.members.map(({ zone }) => zone)).not.toContain(lost.zone);
  },
);

test.skipIf(isCore)("a retired member's volume is kept, and no later instance takes it", async () => {
  await nomad.up({ servers: 5 });
  const five = nomad.ids;
  await nomad.up({ servers: 3 });
  const retired = five.filter((id) => !nomad.ids.includes(id));
  const kept = (await dataVolumes()).filter((volume) => stateOf(volume) === "retired");
  expect(kept.map(({ VolumeId }) => VolumeId)).toEqual(expect.arrayContaining(retired));

  // Each zone gets an instance too many, and so does that of a retired volume.
  await autoScaling.setDesiredCapacity({ AutoScalingGroupName: nomad.outputs.group, DesiredCapacity: 6 });
  await expectReturn(async (ids) => {
    await ec2.terminateInstances({ InstanceIds: ids });
    const holders = async () => (await nomad.instances()).map(memberOn).filter((id) => id.startsWith("vol-"));
    await expect
      .poll(async () => (await holders()).toSorted(), { timeout: 60_000 })
      .toEqual(nomad.ids.toSorted());
    expect((await nomad.up()).steps).toContainEqual(
      expect.stringContaining("whose zone has no data volume for it"),
    );
  });
});

test("AWS saw no token, not even in the reply to the ACL bootstrap", () => expectDiscreet(nomad));

test("destroy with deleteData leaves no disk", async () => {
  await nomad.up({ deleteData: true });
  await nomad.destroy();
  expect(await nomad.volumes()).toEqual([]);
});

test("the documented policy has every call of the rollout and the provider", () =>
  expectPermitted(nomad.key));
