/** What a preview says of each argument, with the real provider's rules for what it replaces. */
import { beforeAll, describe, expect, test } from "vitest";
import { aws } from "../../components/platforms/aws";
import { cli, ec2, isCore, network, withFault } from "./cloud";
import { Deployment } from "./deployment";
import { DEPLOYER_POLICY } from "./policies";

const { subnets, subnetIds, images } = network;
const KEY = "arn:aws:kms:us-east-1:123456789012:key/0b9f6a3e-1111-4222-8333-944455556666";

type Case = [change: Record<string, unknown>, outcome: "in place" | "rolled" | RegExp];

/** Arguments share a preview where resources.test.ts shows that each changes the revision by itself. */
const CASES: Case[] = [
  [{ vpcId: "vpc-0123456789abcdef0" }, /vpcId goes from|use subnets of vpc-0123456789abcdef0/],
  [{ region: "eu-west-1" }, /region goes from|no matching EC2 Subnet/],
  [
    { roleArn: "arn:aws:iam::999999999999:role/other" },
    /but the stack was made in 123456789012|no matching EC2 Subnet/,
  ],
  [{ subnetIds: [subnets.a, subnets.b, subnets.d] }, "rolled"],
  [{ subnetIds: [subnets.a, subnets.b] }, "rolled"],
  [{ hostnames: ["consul.example.com"] }, "rolled"],
  [{ loadBalancer: false, hostnames: ["consul.example.com"] }, "rolled"],
  [
    {
      subnetIds: [...subnetIds, subnets.d],
      instanceType: "m6i.large",
      imageId: images.jqless,
      volumeSizeGiB: 8,
      dataVolume: {},
      instanceProfile: "mine",
      cloudWatch: {},
      kmsKeyArn: KEY,
      securityGroupIds: ["sg-0123456789abcdef0"],
      setupScript: "true",
      transform: { launchTemplate: { keyName: "admin" } },
    },
    "rolled",
  ],
  [
    {
      profile: "other",
      roleArn: "arn:aws:iam::123456789012:role/other",
      workers: { spot: true },
      callers: ["10.77.0.0/16"],
      peers: ["10.78.0.0/16"],
      access: "direct",
      releasesUrl: "https://mirror.example",
      checksums: { "consul_1.7.3_linux_amd64.zip": "0".repeat(64) },
      tags: { team: "core" },
    },
    "in place",
  ],
  [
    {
      snapshotBucket: { name: "backups" },
      transform: {
        role: { path: "/team/" },
        serverSecurityGroup: { description: "mine" },
        targetGroup: { port: 1 },
      },
    },
    /^(?=[^]*snapshotBucket goes)(?=[^]*role\.path goes)(?=[^]*serverSecurityGroup\.description goes)(?=[^]*targetGroup\.port goes)/,
  ],
];

test("the cases cover every argument", () => {
  const locate = () => aws({ vpcId: network.vpcId, subnetIds, zzzzzzzz: 1 } as any).locate({} as any);
  const names = [...new Set(CASES.flatMap(([change]) => Object.keys(change)))].filter(
    (name) => name !== "transform",
  );
  let listed: string[] = [];
  try {
    locate();
  } catch (error: any) {
    listed = /use one of (.*)/.exec(error.message)![1].split(", ");
  }
  expect(names.toSorted()).toEqual(listed.toSorted());
});

describe.skipIf(isCore)("a cluster that exists", () => {
  let lone: Deployment;
  const preview = (platform: object, options = {}) =>
    lone.stack.run("preview", lone.with({ platform }), { options });

  beforeAll(async () => {
    const env = { AWS_SHARED_CREDENTIALS_FILE: `${__dirname}/fixtures/credentials` };
    const args = { servers: 1, deletionProtection: true, platform: { imageId: images.baked } };
    lone = await Deployment.create("consul", "arguments", args, env);
    expect((await lone.up()).text).toContain("set dataVolume in aws(), or snapshots.everyMinutes");
    return async () => {
      await lone.up({ deletionProtection: false });
      await lone.destroy();
    };
  });

  test.each(CASES)("case %#", async (change, outcome) => {
    const { ok, text, plan, changes } = await preview(change);
    if (outcome instanceof RegExp) return expect([ok, text]).toEqual([false, expect.stringMatching(outcome)]);
    expect([ok, changes?.replace], text).toEqual([true, undefined]);
    expect(
      plan.filter((step) => step.startsWith("add a server to replace")),
      text,
    ).toHaveLength(outcome === "rolled" ? 1 : 0);
  });

  test("with another account's keys, a refresh drops nothing from the state", async () => {
    const urns = async () => (await lone.stack.resources()).map(({ urn }) => urn).toSorted();
    const before = await urns();
    lone.stack.env.AWS_ACCESS_KEY_ID = "stranger";
    const { ok, text } = await withFault("stranger", { account: "999999999999" }, () =>
      lone.stack.run("refresh"),
    );
    lone.stack.env.AWS_ACCESS_KEY_ID = lone.key;
    expect([ok, text]).toEqual([false, expect.stringContaining("999999999999")]);
    expect(await urns()).toEqual(before);
  });

  test.each(["Group", "SecurityGroup"])(
    "deletionProtection stops --replace of the servers' %s",
    async (kind) => {
      const { urn } = (await lone.stack.resources()).find((resource) =>
        resource.urn.endsWith(`:${kind}::consul-servers`),
      )!;
      const { ok, text } = await preview({}, { replace: [urn] });
      expect([ok, text]).toEqual([false, expect.stringContaining("marked for protection")]);
    },
  );
});

describe("a first preview", () => {
  const preview = async (platform: object) => {
    const cluster = await Deployment.create("consul", "previews", { platform });
    return cluster.stack.run("preview", cluster.with()).finally(() => cluster.stack.dispose());
  };

  test("names a subnet with no way out, and a type that a zone lacks", async () => {
    const { ok, text } = await preview({ subnetIds: [subnets.a, subnets.e, subnets.f] });
    expect([ok, text]).toEqual([
      false,
      expect.stringContaining(`subnetIds has ${subnets.f}, with no route to NAT`),
    ]);
    expect(text).toContain(
      `instanceType is t3.medium, which EC2 does not offer in us-east-1e (${subnets.e})`,
    );
  });

  test.skipIf(isCore)("counts a prefix list as its maximum size against the quota of rules", async () => {
    const { PrefixList } = await ec2.createManagedPrefixList({
      PrefixListName: "offices",
      AddressFamily: "IPv4",
      MaxEntries: 11,
    });
    const { ok, text } = await preview({ callers: [PrefixList!.PrefixListId] });
    expect([ok, text]).toEqual([
      false,
      expect.stringContaining("61 inbound rules, but the account allows 60"),
    ]);
  });

  test.skipIf(isCore)(
    "names the permissions that the deployer lacks, and none of the documented policy",
    async () => {
      const as = async (RoleName: string, without: RegExp) => {
        const { Role } = await cli("iam", "create-role", { RoleName, AssumeRolePolicyDocument: "{}" });
        const PolicyDocument = JSON.stringify(DEPLOYER_POLICY).replace(without, '"sts:TagSession"');
        await cli("iam", "put-role-policy", { RoleName, PolicyName: "deploy", PolicyDocument });
        return preview({ roleArn: Role.Arn, dataVolume: {}, cloudWatch: {} });
      };
      const lacking = await as("lacking", /"(autoscaling:LaunchInstances|ec2:CreateVolume)"/g);
      expect(lacking.text).toContain(
        "role/lacking may not call autoscaling:LaunchInstances, ec2:CreateVolume, so",
      );
      expect(await as("deployer", /^$/)).toMatchObject({
        ok: true,
        text: expect.not.stringContaining("may not call"),
      });
    },
  );
});
