/** Asks IAM, at preview, whether the deployer may do what an update would come to only later. */
import * as aws from "@pulumi/aws";
import * as pulumi from "@pulumi/pulumi";
import { labelOf } from "../../../model/label";
import { CLUSTER_TAG, logGroupName, parameterName } from "../layout";
import { lookUp, type Scope } from "./scope";

export interface Account {
  partition: string;
  region: string;
  id: string;
}

/** What a component has, beyond a group of instances. */
export type Features = Partial<
  Record<"role" | "key" | "loadBalancer" | "bucket" | "dataVolume" | "logs" | "alarms", boolean>
>;

/** For each resource, the actions without which an update, or a later one, would stop halfway. */
export function neededActions(
  { partition, region, id }: Account,
  group: string,
  has: Features,
): [string, string[]][] {
  const arn = (service: string, resource: string): string =>
    `arn:${partition}:${service}:${region}:${id}:${resource}`;
  const all: [wanted: boolean | undefined, resource: string, actions: string][] = [
    [
      true,
      arn("autoscaling", `autoScalingGroup:0:autoScalingGroupName/${group}`),
      "autoscaling:CreateAutoScalingGroup UpdateAutoScalingGroup LaunchInstances SetDesiredCapacity SuspendProcesses TerminateInstanceInAutoScalingGroup",
    ],
    [true, arn("ec2", "launch-template/lt-0"), "ec2:CreateLaunchTemplate CreateLaunchTemplateVersion"],
    [true, arn("ec2", "security-group/sg-0"), "ec2:CreateSecurityGroup AuthorizeSecurityGroupIngress"],
    [true, arn("ec2", "instance/i-0"), "ec2:RunInstances ModifyInstanceAttribute"],
    [true, arn("ec2", "instance/i-0"), "ssm:SendCommand"],
    [true, "*", "ssm:GetCommandInvocation"],
    [
      true,
      arn("ssm", `parameter${parameterName(group, "lease")}`),
      "ssm:GetParameter PutParameter AddTagsToResource",
    ],
    [has.role, `arn:${partition}:iam::${id}:role/${group}`, "iam:CreateRole PutRolePolicy PassRole"],
    [has.key, "*", "kms:CreateKey"],
    [
      has.loadBalancer,
      arn("elasticloadbalancing", "targetgroup/quorum0/0"),
      "elasticloadbalancing:CreateTargetGroup DeregisterTargets RegisterTargets",
    ],
    [
      has.bucket,
      `arn:${partition}:s3:::${group}`,
      "s3:CreateBucket PutBucketPublicAccessBlock PutBucketVersioning PutLifecycleConfiguration",
    ],
    [has.dataVolume, arn("ec2", "volume/vol-0"), "ec2:CreateVolume"],
    [
      has.dataVolume,
      arn("ec2", "network-interface/eni-0"),
      "ec2:CreateNetworkInterface DeleteNetworkInterface",
    ],
    [has.logs, arn("logs", `log-group:${logGroupName(group)}`), "logs:CreateLogGroup PutRetentionPolicy"],
    [has.alarms, arn("cloudwatch", `alarm:${group}-failure-tolerance`), "cloudwatch:PutMetricAlarm"],
  ];
  return all
    .filter(([wanted]) => wanted)
    .map(([, resource, actions]) => {
      const [service, names = ""] = actions.split(":");
      return [resource, names.split(" ").map((name) => `${service}:${name}`)];
    });
}

async function deniedActions(
  region: string,
  group: string,
  has: Features,
  options: pulumi.InvokeOptions,
): Promise<{ deployer: string; denied: string[] }> {
  const { arn, accountId: id } = await aws.getCallerIdentity({}, options);
  const { issuerArn: deployer } = await aws.iam.getSessionContext({ arn }, options);
  const contexts = Object.entries({
    "aws:RequestedRegion": region,
    [`aws:ResourceTag/${CLUSTER_TAG}`]: group,
    [`aws:RequestTag/${CLUSTER_TAG}`]: group,
  }).map(([key, value]) => ({ key, type: "string", values: [value] }));
  const denied: string[] = [];
  // One at a time: IAM throttles these soon, and a deployer that may not ask learns that from the first.
  for (const [resource, actionNames] of neededActions(
    { partition: arn.split(":")[1] ?? "", region, id },
    group,
    has,
  )) {
    const query = { policySourceArn: deployer, actionNames, resourceArns: [resource], contexts };
    const { results } = await aws.iam.getPrincipalPolicySimulation(query, options);
    // Where a condition names something that was not given, IAM cannot tell.
    const certain = results.filter(
      ({ allowed, missingContextKeys }) => !allowed && !missingContextKeys?.length,
    );
    denied.push(...certain.map(({ actionName }) => actionName));
  }
  return { deployer, denied };
}

/** It only warns: a simulation can be wrong, and a role that may only preview is meant to lack these. */
export function checkPermissions(scope: Scope, has: Features): pulumi.Output<void> {
  const { cluster, settings } = scope;
  if (!pulumi.runtime.isDryRun()) return pulumi.output(undefined);
  return lookUp(scope, settings.region, async (region, options) => {
    const group = `quorum-${labelOf(cluster.name)}-00000000`;
    const verdict = await deniedActions(region, group, has, options).catch(() => undefined);
    if (!verdict?.denied.length) return;
    const warning =
      `IAM says that ${verdict.deployer} may not call ${verdict.denied.join(", ")}, so an update with it would stop ` +
      "halfway; docs/aws-access.md has the policy that it needs";
    await pulumi.log.warn(warning, cluster.parent);
  });
}
