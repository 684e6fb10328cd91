/** What an instance may do in AWS. */
import * as aws from "@pulumi/aws";
import * as pulumi from "@pulumi/pulumi";
import { child, type Scope } from "./scope";

export interface Permissions {
  role: aws.iam.Role;
  rolePolicy: aws.iam.RolePolicy;
  instanceProfile: aws.iam.InstanceProfile;
}

/** Run Command's needs. The managed policy for the agent would also let it read every parameter. */
const AGENT_ACTIONS = [
  "ssm:UpdateInstanceInformation",
  "ssm:ListInstanceAssociations",
  "ssmmessages:CreateControlChannel",
  "ssmmessages:CreateDataChannel",
  "ssmmessages:OpenControlChannel",
  "ssmmessages:OpenDataChannel",
  "ec2messages:AcknowledgeMessage",
  "ec2messages:DeleteMessage",
  "ec2messages:FailMessage",
  "ec2messages:GetEndpoint",
  "ec2messages:GetMessages",
  "ec2messages:SendReply",
];

function policy(statements: object[]): string {
  return JSON.stringify({
    Version: "2012-10-17",
    Statement: statements.map((statement) => ({ Effect: "Allow", ...statement })),
  });
}

/** With a bucket key, S3 names the bucket, not the object, in its calls to KMS. */
function snapshotStatements(bucket: string, key: string | undefined): object[] {
  const objects = ["s3:AbortMultipartUpload", "s3:DeleteObject", "s3:GetObject", "s3:PutObject"];
  const onlyThis = { StringEquals: { "kms:EncryptionContext:aws:s3:arn": bucket } };
  return [
    { Sid: "ListSnapshots", Action: ["s3:ListBucket"], Resource: bucket },
    { Sid: "OwnSnapshots", Action: objects, Resource: `${bucket}/*` },
    ...(key
      ? [
          {
            Sid: "SnapshotKey",
            Action: ["kms:Decrypt", "kms:GenerateDataKey"],
            Resource: key,
            Condition: onlyThis,
          },
        ]
      : []),
  ];
}

export function declareRole(scope: Scope, config: aws.ssm.Parameter, bucket?: aws.s3.Bucket): Permissions {
  const { cluster, settings, group, tags } = scope;
  const name = `${cluster.name}-${scope.role}`;
  const role = child(scope, "role", aws.iam.Role, name, {
    name: group,
    assumeRolePolicy: policy([{ Action: "sts:AssumeRole", Principal: { Service: "ec2.amazonaws.com" } }]),
    tags,
  });
  const rolePolicy = child(scope, "rolePolicy", aws.iam.RolePolicy, name, {
    name: scope.role === "servers" ? "server" : "worker",
    role: role.name,
    policy: pulumi.all([config.arn, settings.kmsKeyArn, bucket?.arn]).apply(([configArn, key, bucketArn]) => {
      const parameters = ["config", "secrets", ...(scope.role === "servers" ? ["genesis"] : [])].map((part) =>
        configArn.replace(/config$/, part),
      );
      const onlyThese = { StringEquals: { "kms:EncryptionContext:PARAMETER_ARN": parameters } };
      return policy([
        { Sid: "AutoJoin", Action: ["ec2:DescribeInstances"], Resource: "*" },
        { Sid: "OwnParameters", Action: ["ssm:GetParameters"], Resource: parameters },
        { Sid: "RunCommand", Action: AGENT_ACTIONS, Resource: "*" },
        ...(key ? [{ Sid: "OwnKey", Action: ["kms:Decrypt"], Resource: key, Condition: onlyThese }] : []),
        ...(bucketArn ? snapshotStatements(bucketArn, key) : []),
      ]);
    }),
  });
  const instanceProfile = child(scope, "instanceProfile", aws.iam.InstanceProfile, name, {
    name: group,
    role: role.name,
    tags,
  });
  return { role, rolePolicy, instanceProfile };
}
