/** A group's launches and terminations, with instances that boot nothing. */
import { afterAll, beforeAll, expect, test } from "vitest";
import { InstanceGroup } from "../../components/platforms/aws/runtime/instance-group";
import { BareGroup } from "./bare-group";
import { autoScaling, callsBy, network, OWN_KEY } from "./cloud";

let bare: BareGroup;
let groupArn: string;

const open = (launchTemplateVersion: string) =>
  new InstanceGroup(bare.place, { groupArn, launchTemplateVersion });
const declare = async (revision: string) => new InstanceGroup(bare.place, await bare.declare(revision));
const group = () => bare.describe();
const versionInUse = async () => (await group()).LaunchTemplate!.Version;

async function launch(instanceGroup: InstanceGroup, count: number) {
  const { instances } = await instanceGroup.list();
  const present = instances.map(({ zone }) => zone);
  await instanceGroup.launch(instanceGroup.chooseZones(count, present, []));
  await instanceGroup.list();
}

beforeAll(async () => {
  bare = await BareGroup.create("group", network.images.hollow, "good");
  groupArn = (await group()).AutoScalingGroupARN!;
  await launch(open("1"), 6);
});
afterAll(() => bare.remove());

test("a rollout that ends before its first launch leaves the group on the newest good version", async () => {
  await declare("good");
  const instanceGroup = await declare("new");
  await (await instanceGroup.lease())!.release();
  expect(await versionInUse()).toBe("2");
});

test("the group takes a new version for good only once an instance of it has stayed", async () => {
  const instanceGroup = open("3");
  await launch(instanceGroup, 1);
  expect((await instanceGroup.list()).instances.at(-1)!.revision).toBe("new");
  expect(await versionInUse()).toBe("2");
  await launch(instanceGroup, 1);
  expect(await versionInUse()).toBe("3");
});

test("a stale template is never put in use", async () => {
  await expect(launch(open("2"), 1)).rejects.toThrow("has a later template than this update wrote");
  await open("2").finish(await group(), 8);
  expect(await versionInUse()).toBe("3");
});

test("many terminations need no further listing, and mind a capacity that was lowered", async () => {
  const instanceGroup = open("3");
  await autoScaling.setDesiredCapacity({ AutoScalingGroupName: bare.place.group, DesiredCapacity: 6 });
  const { instances } = await instanceGroup.list();
  const listings = async () =>
    Object.entries(await callsBy(OWN_KEY)).filter(([call]) => call.includes("Describe"));
  const before = await listings();
  await Promise.all(instances.slice(0, 7).map(({ id }) => instanceGroup.terminate(id, false)));
  expect(await listings()).toEqual(before);
  expect(await group()).toMatchObject({ DesiredCapacity: 1, Instances: [{ InstanceId: instances[7].id }] });
});
