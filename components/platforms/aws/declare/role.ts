/** The role of the instances, unless the user has one. */
import * as aws from "@pulumi/aws";
import * as pulumi from "@pulumi/pulumi";
import type { SnapshotFolder } from "../layout";
import { instancePolicy, policyText } from "./instance-policy";
import { child, type Scope } from "./scope";

export interface Permissions {
  /** The instance profile's name. */
  instanceProfile: pulumi.Output<string>;
  nodes: Record<string, pulumi.Resource>;
}

export function declareRole(
  scope: Scope,
  config: aws.ssm.Parameter,
  snapshots?: pulumi.Output<SnapshotFolder>,
): Permissions {
  const { cluster, settings, group, tags } = scope;
  if (settings.has.instanceProfile)
    return { instanceProfile: settings.instanceProfile.apply(String), nodes: {} };
  const name = `${cluster.name}-${scope.role}`;
  const role = child(scope, "role", aws.iam.Role, name, {
    name: group,
    assumeRolePolicy: policyText([{ Action: "sts:AssumeRole", Principal: { Service: "ec2.amazonaws.com" } }]),
    tags,
  });
  const rolePolicy = child(scope, "rolePolicy", aws.iam.RolePolicy, name, {
    name: scope.role === "servers" ? "server" : "worker",
    role: role.name,
    policy: pulumi
      .all([config.arn, group, snapshots])
      .apply(([configArn, own, folder]) => instancePolicy(scope.role, configArn, own, folder)),
  });
  const instanceProfile = child(scope, "instanceProfile", aws.iam.InstanceProfile, name, {
    name: group,
    role: role.name,
    tags,
  });
  return { instanceProfile: instanceProfile.name, nodes: { role, rolePolicy, instanceProfile } };
}
