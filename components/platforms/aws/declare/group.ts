/** The Auto Scaling group. By itself, it does nothing but replace an instance that EC2 reports dead. */
import * as aws from "@pulumi/aws";
import * as pulumi from "@pulumi/pulumi";
import { MAX_POOL_SIZE, MAX_SIZE, SUSPENDED } from "./check-transform";
import { adjust, type Scope } from "./scope";

export function declareGroup(
  scope: Scope,
  subnetIds: pulumi.Input<string[]>,
  launchTemplate: aws.ec2.LaunchTemplate,
  targetGroups: aws.lb.TargetGroup[],
  /** What instances need for as long as they run. */
  needs: pulumi.Resource[],
): aws.autoscaling.Group {
  const { cluster, role, group, tags } = scope;
  const [args, opts] = adjust<aws.autoscaling.GroupArgs>(scope, "group", {
    name: group,
    vpcZoneIdentifiers: subnetIds,
    launchTemplate: { id: launchTemplate.id, version: launchTemplate.latestVersion.apply(String) },
    // There is no desired capacity, and the bounds ignore the member count: the rollout alone sets it.
    minSize: 0,
    maxSize: role === "servers" ? MAX_SIZE : MAX_POOL_SIZE,
    protectFromScaleIn: true,
    suspendedProcesses: [...SUSPENDED],
    healthCheckType: "EC2",
    instanceMaintenancePolicy: { minHealthyPercentage: 100, maxHealthyPercentage: 110 },
    targetGroupArns: targetGroups.map(({ arn }) => arn),
    waitForCapacityTimeout: "0",
    forceDelete: true,
    tags: tags.apply((all) =>
      Object.entries(all).map(([key, value]) => ({ key, value, propagateAtLaunch: false })),
    ),
  });
  return new aws.autoscaling.Group(
    `${cluster.name}-${role}`,
    args,
    pulumi.mergeOptions(opts, { dependsOn: needs }),
  );
}
