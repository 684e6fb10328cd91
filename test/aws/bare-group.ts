/** A group and its launch template, made without Pulumi, for instances that boot nothing. */
import { autoScaling, ec2, network } from "./cloud";

export class BareGroup {
  readonly place: { region: string; group: string; label: string };
  private templateId!: string;
  private securityGroup!: string;

  private constructor(
    label: string,
    private readonly image: string,
  ) {
    this.place = { region: "us-east-1", group: `quorum-${label}-0123abcd`, label };
  }

  static async create(label: string, image: string, revision: string) {
    const bare = new BareGroup(label, image);
    const name = bare.place.group;
    bare.securityGroup = (
      await ec2.createSecurityGroup({ GroupName: name, Description: name, VpcId: network.vpcId })
    ).GroupId!;
    const made = await ec2.createLaunchTemplate({
      LaunchTemplateName: name,
      LaunchTemplateData: bare.data(revision),
    });
    bare.templateId = made.LaunchTemplate!.LaunchTemplateId!;
    await autoScaling.createAutoScalingGroup({
      AutoScalingGroupName: name,
      LaunchTemplate: { LaunchTemplateId: bare.templateId, Version: "1" },
      NewInstancesProtectedFromScaleIn: true,
      MinSize: 0,
      MaxSize: 200,
      VPCZoneIdentifier: network.subnetIds.join(),
    });
    return bare;
  }

  private data(revision: string): any {
    const Tags = Object.entries({ revision, version: "consul=1" }).map(([key, Value]) => ({
      Key: `pulumi-quorum:${key}`,
      Value,
    }));
    return {
      ImageId: this.image,
      InstanceType: "t3.medium",
      UserData: btoa("#!/bin/true"),
      NetworkInterfaces: [{ Groups: [this.securityGroup] }],
      BlockDeviceMappings: [{ DeviceName: "/dev/xvda", Ebs: { VolumeSize: 8 } }],
      TagSpecifications: [{ ResourceType: "instance", Tags }],
    };
  }

  async describe() {
    return (await autoScaling.describeAutoScalingGroups({ AutoScalingGroupNames: [this.place.group] }))
      .AutoScalingGroups![0];
  }

  async instanceIds() {
    return (await this.describe()).Instances!.map(({ InstanceId }) => InstanceId!);
  }

  /** What Pulumi does for a changed template. Gives what it would tell the rollout. */
  async declare(revision: string) {
    const LaunchTemplateId = this.templateId;
    const made = await ec2.createLaunchTemplateVersion({
      LaunchTemplateId,
      LaunchTemplateData: this.data(revision),
    });
    const Version = String(made.LaunchTemplateVersion!.VersionNumber);
    await autoScaling.updateAutoScalingGroup({
      AutoScalingGroupName: this.place.group,
      LaunchTemplate: { LaunchTemplateId, Version },
    });
    return { groupArn: (await this.describe()).AutoScalingGroupARN!, launchTemplateVersion: Version };
  }

  remove() {
    return autoScaling.deleteAutoScalingGroup({ AutoScalingGroupName: this.place.group, ForceDelete: true });
  }
}
