/** What the policies allow and keep out, as an independent implementation of IAM's rules judges them. */
import { runSimulation } from "@cloud-copilot/iam-simulate";
import { describe, expect, test } from "vitest";
import { instancePolicy } from "../../components/platforms/aws/declare/instance-policy";
import { neededActions } from "../../components/platforms/aws/declare/permissions";
import { snapshotFolder } from "../../components/platforms/aws/layout";
import { ACCOUNT, DEPLOYER_POLICY, INSTANCE_POLICY } from "./policies";

const [OURS, THEIRS] = ["quorum-consul-0123abcd", "quorum-nomad-4567abcd"];
const arn = (service: string, resource: string) => `arn:aws:${service}:us-east-1:${ACCOUNT}:${resource}`;
const parameter = (group: string, part: string) => arn("ssm", `parameter/pulumi-quorum/${group}/${part}`);
const tagged = (group: string, volume?: string) => ({
  "aws:ResourceTag/pulumi-quorum:cluster": group,
  ...(volume && { "aws:ResourceTag/pulumi-quorum:volume": volume }),
});
const [INSTANCE, VOLUME, KEY] = [arn("ec2", "instance/i-0"), arn("ec2", "volume/vol-0"), arn("kms", "key/0")];
const BUCKET = `arn:aws:s3:::${OURS}`;

/** The policy that KMS gives a new key. It leaves the choice to the account's IAM policies. */
const KEY_POLICY = {
  Version: "2012-10-17",
  Statement: [
    { Effect: "Allow", Principal: { AWS: `arn:aws:iam::${ACCOUNT}:root` }, Action: "kms:*", Resource: "*" },
  ],
};

/** The simulator drops the keys of an encryption context, so a tag stands in for each, in policy and request alike. */
const knownKeys = (value: object) =>
  JSON.parse(JSON.stringify(value).replaceAll("kms:EncryptionContext:", "aws:PrincipalTag/"));

async function allows(policy: object, action: string, resource: string, contextVariables = {}) {
  const principal = `arn:aws:iam::${ACCOUNT}:role/caller`;
  const outcome: any = await runSimulation(
    {
      request: {
        principal,
        action,
        resource: { resource, accountId: ACCOUNT },
        contextVariables: knownKeys(contextVariables),
      },
      identityPolicies: [{ name: "policy", policy: knownKeys(policy) }],
      resourcePolicy: resource === KEY ? KEY_POLICY : undefined,
      serviceControlPolicies: [],
      resourceControlPolicies: [],
    },
    {},
  );
  expect(outcome.errors, `${action} on ${resource}`).toBeUndefined();
  return outcome.overallResult === "Allowed";
}

type Case = [allowed: boolean, action: string, resource: string, context?: object];

describe("the deployer", () => {
  test("may do all that a preview asks IAM about", async () => {
    const all = new Proxy({}, { get: () => true });
    const context = { ...tagged(OURS), "aws:RequestTag/pulumi-quorum:cluster": OURS };
    for (const [resource, actions] of neededActions(
      { partition: "aws", region: "us-east-1", id: ACCOUNT },
      OURS,
      all,
    ))
      for (const action of actions)
        expect(await allows(DEPLOYER_POLICY, action, resource, context), action).toBe(true);
  });

  test.each<Case>([
    [true, "ec2:CreateTags", VOLUME, { "ec2:CreateAction": "CreateVolume" }],
    [true, "ec2:CreateTags", VOLUME, tagged(OURS)],
    [false, "ec2:CreateTags", INSTANCE, { "aws:RequestTag/pulumi-quorum:cluster": OURS }],
    [false, "ssm:SendCommand", INSTANCE],
    [false, "ec2:ModifyInstanceAttribute", INSTANCE],
    [false, "ec2:RebootInstances", INSTANCE],
    [false, "ec2:GetConsoleOutput", INSTANCE],
    [false, "ec2:AttachVolume", VOLUME],
    [false, "ec2:DeleteVolume", VOLUME],
    [false, "ec2:AuthorizeSecurityGroupIngress", arn("ec2", "security-group/sg-0")],
    [
      false,
      "autoscaling:AttachInstances",
      arn("autoscaling", `autoScalingGroup:0:autoScalingGroupName/${OURS}`),
    ],
    [
      false,
      "autoscaling:UpdateAutoScalingGroup",
      arn("autoscaling", "autoScalingGroup:0:autoScalingGroupName/web"),
    ],
    [false, "iam:PassRole", `arn:aws:iam::${ACCOUNT}:role/admin`],
    [false, "ssm:GetParameter", arn("ssm", "parameter/database/password")],
    [true, "kms:Decrypt", KEY, { ...tagged(OURS), "kms:ViaService": "ssm.us-east-1.amazonaws.com" }],
    [false, "kms:Decrypt", KEY, { "kms:ViaService": "ssm.us-east-1.amazonaws.com" }],
    [false, "s3:DeleteObjectVersion", `${BUCKET}/a.snap`],
  ])("%s: %s on %s with %j", async (allowed, ...request) => {
    expect(await allows(DEPLOYER_POLICY, ...request)).toBe(allowed);
  });
});

const own = (role: "servers" | "workers", bucket?: { name: string; prefix: string }) =>
  JSON.parse(
    instancePolicy(
      role,
      INSTANCE,
      OURS,
      role === "servers" ? snapshotFolder({ group: OURS, bucket }) : undefined,
    ),
  );
const readingAs = (group: string) => ({ "kms:EncryptionContext:PARAMETER_ARN": parameter(group, "secrets") });

describe.each([
  ["a server", own("servers")],
  [
    "a server with the manual's policy",
    JSON.parse(JSON.stringify(INSTANCE_POLICY).replaceAll("NAME", "consul")),
  ],
])("%s", (_, policy) => {
  test.each<Case>([
    [true, "ssm:GetParameters", parameter(OURS, "secrets")],
    [false, "ssm:GetParameters", parameter(THEIRS, "secrets")],
    [false, "ssm:PutParameter", parameter(OURS, "genesis")],
    [true, "kms:Decrypt", KEY, readingAs(OURS)],
    [false, "kms:Decrypt", KEY, readingAs(THEIRS)],
    [true, "s3:PutObject", `${BUCKET}/a.snap`],
    [false, "s3:GetObject", `arn:aws:s3:::${THEIRS}/a.snap`],
    [false, "s3:DeleteObjectVersion", `${BUCKET}/a.snap`],
    [false, "s3:PutBucketVersioning", BUCKET],
    [false, "s3:PutLifecycleConfiguration", BUCKET],
    [true, "ec2:AttachVolume", VOLUME, tagged(OURS, "member")],
    [false, "ec2:AttachVolume", VOLUME, tagged(OURS, "retired")],
    [false, "ec2:AttachVolume", VOLUME, tagged(OURS)],
    [false, "ec2:AttachVolume", VOLUME, tagged(THEIRS, "member")],
    [false, "ec2:DetachVolume", VOLUME, tagged(OURS, "member")],
    [false, "ec2:CreateTags", VOLUME, tagged(OURS, "retired")],
  ])("%s: %s on %s with %j", async (allowed, ...request) => {
    expect(await allows(policy, ...request)).toBe(allowed);
  });
});

test("the manual's policy for a role of the user's has the same actions as the component's", () => {
  const actions = ({ Statement }: any) =>
    [...new Set(Statement.flatMap(({ Action }: any) => Action))].toSorted();
  expect(actions(INSTANCE_POLICY)).toEqual(actions(own("servers")));
});

test("in the user's bucket, a server has only its own folder", async () => {
  const policy = own("servers", { name: "backups", prefix: "raft" });
  const put = (key: string) => allows(policy, "s3:PutObject", `arn:aws:s3:::backups/${key}`);
  expect([await put(`raft/${OURS}/a.snap`), await put(`raft/${THEIRS}/a.snap`), await put("a")]).toEqual([
    true,
    false,
    false,
  ]);
});

test("a role that may read every parameter and object cannot use the cluster's key", async () => {
  const policy = {
    Version: "2012-10-17",
    Statement: [{ Effect: "Allow", Action: ["ssm:Get*", "s3:Get*", "kms:Describe*"], Resource: "*" }],
  };
  expect(await allows(policy, "kms:Decrypt", KEY, readingAs(OURS))).toBe(false);
});
