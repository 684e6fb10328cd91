/** A group's launches and terminations, with instances that boot nothing. */
import { afterAll, beforeAll, expect, test } from "vitest";
import { InstanceGroup } from "../../components/platforms/aws/runtime/instance-group";
import { autoScaling, callsBy, ec2, network, OWN_KEY } from "./cloud";

const NAME = "quorum-group-0123abcd";
const place = { region: "us-east-1", group: NAME, label: "group" };

let LaunchTemplateId: string;
let groupArn: string;
let securityGroup: string;

const open = (launchTemplateVersion: string) => new InstanceGroup(place, { groupArn, launchTemplateVersion });
const group = async () =>
  (await autoScaling.describeAutoScalingGroups({ AutoScalingGroupNames: [NAME] })).AutoScalingGroups![0];
const versionInUse = async () => (await group()).LaunchTemplate!.Version;

function data(revision: string): any {
  const Tags = Object.entries({ revision, version: "1" }).map(([key, Value]) => ({
    Key: `pulumi-quorum:${key}`,
    Value,
  }));
  return {
    ImageId: network.images.unbootable,
    InstanceType: "t3.medium",
    UserData: btoa("#!/bin/true"),
    NetworkInterfaces: [{ Groups: [securityGroup] }],
    BlockDeviceMappings: [{ DeviceName: "/dev/xvda", Ebs: { VolumeSize: 8 } }],
    TagSpecifications: [{ ResourceType: "instance", Tags }],
  };
}

/** What Pulumi does for a changed template. */
async function declare(revision: string) {
  const made = await ec2.createLaunchTemplateVersion({
    LaunchTemplateId,
    LaunchTemplateData: data(revision),
  });
  const Version = String(made.LaunchTemplateVersion!.VersionNumber);
  await autoScaling.updateAutoScalingGroup({
    AutoScalingGroupName: NAME,
    LaunchTemplate: { LaunchTemplateId, Version },
  });
  return open(Version);
}

beforeAll(async () => {
  securityGroup = (
    await ec2.createSecurityGroup({ GroupName: NAME, Description: NAME, VpcId: network.vpcId })
  ).GroupId!;
  const made = await ec2.createLaunchTemplate({ LaunchTemplateName: NAME, LaunchTemplateData: data("good") });
  LaunchTemplateId = made.LaunchTemplate!.LaunchTemplateId!;
  await autoScaling.createAutoScalingGroup({
    AutoScalingGroupName: NAME,
    LaunchTemplate: { LaunchTemplateId, Version: "1" },
    NewInstancesProtectedFromScaleIn: true,
    MinSize: 0,
    MaxSize: 20,
    VPCZoneIdentifier: network.subnetIds.join(),
  });
  groupArn = (await group()).AutoScalingGroupARN!;
  await open("1").launch(6, []);
});
afterAll(() => autoScaling.deleteAutoScalingGroup({ AutoScalingGroupName: NAME, ForceDelete: true }));

test("a rollout that ends before its first launch leaves the group on the newest good version", async () => {
  await declare("good");
  const instanceGroup = await declare("new");
  await (await instanceGroup.lease())!.release();
  expect(await versionInUse()).toBe("2");
});

test("the group takes a new version for good only once an instance of it has stayed", async () => {
  const instanceGroup = open("3");
  await instanceGroup.launch(1, []);
  expect((await instanceGroup.list()).instances.at(-1)!.revision).toBe("new");
  expect(await versionInUse()).toBe("2");
  await instanceGroup.launch(1, []);
  expect(await versionInUse()).toBe("3");
});

test("a stale template is never put in use", async () => {
  await expect(open("2").launch(1, [])).rejects.toThrow("has a later template than this update wrote");
  await open("2").finish(await group(), 8);
  expect(await versionInUse()).toBe("3");
});

test("many terminations need no further listing, and mind a capacity that was lowered", async () => {
  const instanceGroup = open("3");
  await autoScaling.setDesiredCapacity({ AutoScalingGroupName: NAME, DesiredCapacity: 6 });
  const { instances } = await instanceGroup.list();
  const listings = async () =>
    Object.entries(await callsBy(OWN_KEY)).filter(([call]) => call.includes("Describe"));
  const before = await listings();
  await Promise.all(instances.slice(0, 7).map(({ id }) => instanceGroup.terminate(id, false)));
  expect(await listings()).toEqual(before);
  expect(await group()).toMatchObject({ DesiredCapacity: 1, Instances: [{ InstanceId: instances[7].id }] });
});
