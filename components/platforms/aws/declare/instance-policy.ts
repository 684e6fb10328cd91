/**
 * What an instance may do in AWS. It names no key and follows no optional argument, so that a member of an earlier
 * template keeps what it needs until it has been replaced.
 */
import {
  CLUSTER_TAG,
  IN_USE,
  logGroupName,
  METRIC_NAMESPACE,
  parameterName,
  type SnapshotFolder,
  VOLUME_TAG,
} from "../layout";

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

export function policyText(statements: object[]): string {
  return JSON.stringify({
    Version: "2012-10-17",
    Statement: statements.map((statement) => ({ Effect: "Allow", ...statement })),
  });
}

/** A deletion only hides an object of a versioned bucket. With a bucket key, S3 names the bucket in its calls to KMS. */
function snapshotStatements(partition: string, { bucket, prefix }: SnapshotFolder): object[] {
  const arn = `arn:${partition}:s3:::${bucket}`;
  const objects = `${arn}/${prefix}*`;
  return [
    {
      Sid: "ListSnapshots",
      Action: ["s3:ListBucket"],
      Resource: arn,
      ...(prefix && { Condition: { StringLike: { "s3:prefix": `${prefix}*` } } }),
    },
    {
      Sid: "OwnSnapshots",
      Action: ["s3:AbortMultipartUpload", "s3:DeleteObject", "s3:GetObject", "s3:PutObject"],
      Resource: objects,
    },
    {
      Sid: "SnapshotKey",
      Action: ["kms:Decrypt", "kms:GenerateDataKey"],
      Resource: "*",
      Condition: { StringLike: { "kms:EncryptionContext:aws:s3:arn": [arn, objects] } },
    },
  ];
}

function serverStatements(group: string): object[] {
  return [
    { Sid: "FindVolume", Action: ["ec2:DescribeNetworkInterfaces", "ec2:DescribeVolumes"], Resource: "*" },
    {
      Sid: "TakeVolume",
      Action: ["ec2:AttachNetworkInterface", "ec2:AttachVolume"],
      Resource: "*",
      Condition: {
        StringEquals: {
          [`aws:ResourceTag/${CLUSTER_TAG}`]: group,
          [`aws:ResourceTag/${VOLUME_TAG}`]: IN_USE,
        },
      },
    },
    {
      Sid: "VolumeKey",
      Action: ["kms:CreateGrant", "kms:Decrypt", "kms:DescribeKey", "kms:GenerateDataKeyWithoutPlaintext"],
      Resource: "*",
      Condition: { StringLike: { "kms:ViaService": "ec2.*" } },
    },
    {
      Sid: "Metrics",
      Action: ["cloudwatch:PutMetricData"],
      Resource: "*",
      Condition: { StringEquals: { "cloudwatch:namespace": METRIC_NAMESPACE } },
    },
  ];
}

/** `anyArn` is that of any resource in the same region and account. */
export function instancePolicy(
  role: "servers" | "workers",
  anyArn: string,
  group: string,
  snapshots?: SnapshotFolder,
): string {
  const [, partition = "", , region, account] = anyArn.split(":");
  const arn = (service: string, resource: string): string =>
    `arn:${partition}:${service}:${region}:${account}:${resource}`;
  const parts =
    role === "servers" ? (["config", "secrets", "genesis"] as const) : (["config", "secrets"] as const);
  const parameters = parts.map((part) => arn("ssm", `parameter${parameterName(group, part)}`));
  return policyText([
    { Sid: "AutoJoin", Action: ["ec2:DescribeInstances"], Resource: "*" },
    { Sid: "OwnParameters", Action: ["ssm:GetParameters"], Resource: parameters },
    {
      Sid: "OwnKey",
      Action: ["kms:Decrypt"],
      Resource: "*",
      Condition: { StringLike: { "kms:EncryptionContext:PARAMETER_ARN": parameters } },
    },
    { Sid: "RunCommand", Action: AGENT_ACTIONS, Resource: "*" },
    {
      Sid: "Logs",
      Action: ["logs:CreateLogStream", "logs:PutLogEvents"],
      Resource: arn("logs", `log-group:${logGroupName(group)}:*`),
    },
    ...(role === "servers" ? serverStatements(group) : []),
    ...(snapshots ? snapshotStatements(partition, snapshots) : []),
  ]);
}
