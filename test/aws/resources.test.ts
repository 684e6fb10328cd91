/** The shapes of the declared resources, under Pulumi's mocks. */
import { execFileSync, spawnSync } from "node:child_process";
import { mkdirSync, mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { dirname, join } from "node:path";
import { gunzipSync, gzipSync } from "node:zlib";
import * as pulumi from "@pulumi/pulumi";
import { beforeAll, describe, expect, test } from "vitest";
import { aws } from "../../components/platforms/aws";
import { consulProfile } from "../../components/systems/consul/profile";
import { nomadProfile } from "../../components/systems/nomad/profile";
import { ROOT } from "../support/stack";
import { userDataOf } from "../support/user-data";

const vpcId = "vpc-0123456789abcdef0";
const subnetIds = ["subnet-0000000a", "subnet-0000000b", "subnet-0000000c"];
const TOKEN = "0b9f6a3e-1111-4222-8333-944455556666";

const settled = <T>(value: pulumi.Input<T>) =>
  new Promise<any>((resolve) => pulumi.output(value).apply(resolve));

let inputs: Record<string, any>;
let storedVersion: number;

beforeAll(async () => {
  // Pulumi records a stack for every output, which would take most of this file's time.
  Error.stackTraceLimit = 0;
  await pulumi.runtime.setMocks({
    newResource({ type, name, inputs: given }) {
      inputs[`${type.split(":").at(-1)} ${name}`] = given;
      const arn = type.endsWith("Parameter")
        ? `arn:aws:ssm:eu-west-1:1:parameter${given.name}`
        : `arn:${name}`;
      return {
        id: name,
        state: { ...given, arn, dnsName: "lb.internal", version: storedVersion, latestVersion: 7 },
      };
    },
    call: ({ inputs: given }) => ({
      ...given,
      vpcId,
      availabilityZone: given.id,
      locations: [...subnetIds, "subnet-0000000d"],
      ids: [],
      supportedArchitectures: given.instanceType === "m7g.large" ? ["arm64"] : ["i386", "x86_64"],
      architecture: "x86_64",
      rootDeviceName: "/dev/sda1",
    }),
  });
});

async function declare(
  args: object = {},
  { system = consulProfile, fingerprint = "one", parameterVersion = 1 } = {},
) {
  inputs = {};
  storedVersion = parameterVersion;
  const parent = new pulumi.ComponentResource("test:index:Cluster", "c");
  const site = aws({ vpcId, subnetIds, region: "eu-west-1", ...args }).locate({
    name: "c",
    label: "c",
    id: pulumi.output("0123abcd"),
    system,
    tls: true,
    deleteData: pulumi.output(false),
    deletionProtection: true,
    servers: pulumi.output(3),
    snapshotMinutes: pulumi.output(60),
    parent,
  });
  const serverFiles = {
    version: pulumi.output("1.21.4+ent"),
    files: pulumi.output({ "10-agent.json": "{}" }),
    secretFiles: pulumi.secret({ "40-secrets.json": TOKEN }),
    secrets: pulumi.secret({ token: TOKEN, recoveryToken: TOKEN }),
    fingerprint: pulumi.output(fingerprint),
    place: pulumi.output(0).apply(() => (placement: object) => JSON.stringify(placement, null, 2)),
  };
  const servers = site.declare(() => serverFiles, { parent });
  const urns: string[] = await settled(Object.values(servers.nodes).map((node) => node.urn));
  const template = inputs["LaunchTemplate c-servers"];
  const [revision, address, location] = await settled([servers.revision, servers.address, site.location]);
  return { inputs, urns, template, revision, address, location, script: userDataOf(template.userData) };
}

/** Each inline rule as `port/protocol peers`. */
const rules = (list: any[]) =>
  list.map(({ fromPort, toPort, protocol, self, securityGroups = [], cidrBlocks = [], prefixListIds = [] }) =>
    [
      `${fromPort === toPort && fromPort}/${protocol}`,
      ...(self ? ["self"] : []),
      ...securityGroups,
      ...cidrBlocks,
      ...prefixListIds,
    ].join(" "),
  );

test("child names and the revision are pinned, since a change to either replaces servers", async () => {
  const { urns, revision, address } = await declare();
  expect(urns.map((urn) => urn.split("$").at(-1)).toSorted()).toEqual([
    "aws:autoscaling/group:Group::c-servers",
    "aws:ec2/launchTemplate:LaunchTemplate::c-servers",
    "aws:ec2/securityGroup:SecurityGroup::c-clients",
    "aws:ec2/securityGroup:SecurityGroup::c-load-balancer",
    "aws:ec2/securityGroup:SecurityGroup::c-servers",
    "aws:ec2/securityGroupRule:SecurityGroupRule::c-clients-from-clients-gossip-tcp",
    "aws:ec2/securityGroupRule:SecurityGroupRule::c-clients-from-clients-gossip-udp",
    "aws:ec2/securityGroupRule:SecurityGroupRule::c-clients-from-servers-gossip-tcp",
    "aws:ec2/securityGroupRule:SecurityGroupRule::c-clients-from-servers-gossip-udp",
    "aws:ec2/securityGroupRule:SecurityGroupRule::c-clients-to-clients-gossip-tcp",
    "aws:ec2/securityGroupRule:SecurityGroupRule::c-clients-to-clients-gossip-udp",
    "aws:ec2/securityGroupRule:SecurityGroupRule::c-clients-to-load-balancer-api-tcp",
    "aws:ec2/securityGroupRule:SecurityGroupRule::c-clients-to-servers-api-tcp",
    "aws:ec2/securityGroupRule:SecurityGroupRule::c-clients-to-servers-dns-tcp",
    "aws:ec2/securityGroupRule:SecurityGroupRule::c-clients-to-servers-dns-udp",
    "aws:ec2/securityGroupRule:SecurityGroupRule::c-clients-to-servers-gossip-tcp",
    "aws:ec2/securityGroupRule:SecurityGroupRule::c-clients-to-servers-gossip-udp",
    "aws:ec2/securityGroupRule:SecurityGroupRule::c-clients-to-servers-grpc-tcp",
    "aws:ec2/securityGroupRule:SecurityGroupRule::c-clients-to-servers-peer-tcp",
    "aws:ec2/securityGroupRule:SecurityGroupRule::c-load-balancer-to-servers-api-tcp",
    "aws:iam/instanceProfile:InstanceProfile::c-servers",
    "aws:iam/role:Role::c-servers",
    "aws:iam/rolePolicy:RolePolicy::c-servers",
    "aws:kms/key:Key::c-key",
    "aws:lb/listener:Listener::c-api",
    "aws:lb/loadBalancer:LoadBalancer::c-api",
    "aws:lb/targetGroup:TargetGroup::c-api",
    "aws:s3/bucket:Bucket::c-snapshots",
    "aws:s3/bucketLifecycleConfiguration:BucketLifecycleConfiguration::c-snapshots",
    "aws:s3/bucketPublicAccessBlock:BucketPublicAccessBlock::c-snapshots",
    "aws:s3/bucketServerSideEncryptionConfiguration:BucketServerSideEncryptionConfiguration::c-snapshots",
    "aws:s3/bucketVersioning:BucketVersioning::c-snapshots",
    "aws:ssm/parameter:Parameter::c-config",
    "aws:ssm/parameter:Parameter::c-secrets",
    "pulumi-nodejs:dynamic/quorum:Cleanup::c-cleanup",
  ]);
  expect(revision).toEqual("98ce42865a1e9c5d");
  expect(address).toBe("https://lb.internal:8501");
});

test("instances are locked down, and keep their disks", async () => {
  const { template, inputs } = await declare();
  expect(template).toMatchObject({
    imageId: "resolve:ssm:/aws/service/ami-amazon-linux-latest/al2023-ami-kernel-default-x86_64",
    metadataOptions: { httpTokens: "required", httpPutResponseHopLimit: 1 },
    blockDeviceMappings: [
      { deviceName: "/dev/xvda", ebs: { encrypted: "true", deleteOnTermination: "false" } },
    ],
    networkInterfaces: [{ associatePublicIpAddress: "false", securityGroups: ["c-servers"] }],
  });
  expect(inputs["LoadBalancer c-api"].internal).toBe(true);
});

test("an Arm type gets the Arm image and archive, and an own image its own root device", async () => {
  const arm = await declare({ instanceType: "m7g.large" });
  expect(arm.template.imageId).toMatch(/-arm64$/);
  expect(arm.script).toContain("archive=consul_1.21.4+ent_linux_arm64.zip\n");
  const own = await declare({ imageId: "ami-0000000a" });
  expect(own.template).toMatchObject({
    imageId: "ami-0000000a",
    blockDeviceMappings: [{ deviceName: "/dev/sda1" }],
  });
});

test("the group has no way to take voters by itself", async () => {
  const { tags: _, ...group } = (await declare()).inputs["Group c-servers"];
  expect(group).toEqual({
    name: "quorum-c-0123abcd",
    vpcZoneIdentifiers: subnetIds,
    launchTemplate: { id: "c-servers", version: "7" },
    minSize: 0,
    maxSize: 18,
    protectFromScaleIn: true,
    suspendedProcesses: ["AZRebalance", "AlarmNotification", "InstanceRefresh", "ScheduledActions"],
    healthCheckType: "EC2",
    instanceMaintenancePolicy: { minHealthyPercentage: 100, maxHealthyPercentage: 110 },
    targetGroupArns: ["arn:c-api"],
    waitForCapacityTimeout: "0",
    forceDelete: true,
  });
});

test("callers reach the API and nothing else", async () => {
  const callers = ["10.0.0.0/16", "sg-0000000a", "pl-0000000a"];
  const { inputs } = await declare({ callers }, { system: nomadProfile });
  const named = "sg-0000000a 10.0.0.0/16 pl-0000000a";
  expect(rules(inputs["SecurityGroup c-servers"].ingress)).toEqual([
    `4646/tcp self c-clients c-load-balancer ${named}`,
    "4647/tcp self c-clients",
    "4648/tcp self",
    "4648/udp self",
  ]);
  expect(rules(inputs["SecurityGroup c-servers"].egress).filter((rule) => !rule.endsWith("self"))).toEqual([
    "443/tcp 0.0.0.0/0",
    "53/tcp 0.0.0.0/0",
    "53/udp 0.0.0.0/0",
  ]);
  expect(rules(inputs["SecurityGroup c-load-balancer"].ingress)).toEqual([`4646/tcp c-clients ${named}`]);
});

test("an instance may read its own cluster's parameters only", async () => {
  const { Statement } = JSON.parse((await declare()).inputs["RolePolicy c-servers"].policy);
  expect(Statement.find(({ Action }: any) => Action.includes("ssm:GetParameters")).Resource).toEqual(
    ["config", "secrets", "genesis"].map(
      (part) => `arn:aws:ssm:eu-west-1:1:parameter/pulumi-quorum/quorum-c-0123abcd/${part}`,
    ),
  );
});

test("a parameter always names its key, or it would keep the one that it had", async () => {
  const keyOf = async (kmsKeyArn: unknown) =>
    (await declare({ kmsKeyArn })).inputs["Parameter c-config"].keyId;
  const own = "arn:aws:kms:eu-west-1:123456789012:key/own";
  expect([await keyOf(undefined), await keyOf(own), await keyOf(pulumi.output(undefined))]).toEqual([
    "arn:c-key",
    own,
    "alias/aws/ssm",
  ]);
});

test("the provider and the rollout get the same credentials", async () => {
  const credentials = { profile: "Prod", roleArn: "arn:aws:iam::123456789012:role/Deploy" };
  const { inputs, location } = await declare(credentials);
  expect(location).toMatchObject({ ...credentials, region: "eu-west-1" });
  expect(inputs["aws c-aws"]).toMatchObject({
    region: "eu-west-1",
    profile: "Prod",
    assumeRoles: JSON.stringify([{ roleArn: credentials.roleArn }]),
  });
});

describe("the revision", () => {
  test.each([
    { instanceType: "m6i.large" },
    { imageId: "ami-0000000a" },
    { volumeSizeGiB: 51 },
    { subnetIds: [...subnetIds, "subnet-0000000d"] },
    { securityGroupIds: ["sg-0000000a"] },
    { setupScript: "true" },
    { dataVolume: {} },
    { cloudWatch: {} },
    { instanceProfile: "mine" },
    { kmsKeyArn: "arn:aws:kms:eu-west-1:123456789012:key/own" },
    { transform: { launchTemplate: { keyName: "admin" } } },
    { transform: { launchTemplate: (args: any) => void (args.metadataOptions.httpPutResponseHopLimit = 2) } },
  ])("changes with %j", async (args) => {
    expect((await declare(args)).revision).not.toBe((await declare()).revision);
  });

  test.each([
    { callers: "10.0.0.0/8, 192.168.1.1" },
    { tags: { team: "core" } },
    { access: " Direct" },
    { workers: { spot: "TRUE", instanceTypes: ["m6i.large"] } },
    { releasesUrl: "https://mirror.example/hashicorp/" },
    {
      subnetIds: " SUBNET-0000000C,subnet-0000000a\r\nsubnet-0000000b,subnet-0000000a,",
      volumeSizeGiB: "50",
    },
    { instanceType: pulumi.output("T3.Medium "), region: "EU-West-1" },
  ])("stays with case %#", async (args) => {
    expect((await declare(args)).revision).toBe((await declare()).revision);
  });

  test("follows the servers' files, not the user data, and is on each instance and disk", async () => {
    const [plain, rewritten] = [await declare(), await declare({}, { parameterVersion: 2 })];
    expect(rewritten.script).not.toBe(plain.script);
    expect(rewritten.revision).toBe(plain.revision);
    expect((await declare({}, { fingerprint: "two" })).revision).not.toBe(plain.revision);
    const tags = { "pulumi-quorum:revision": plain.revision, "pulumi-quorum:cluster": "quorum-c-0123abcd" };
    expect(plain.template.tagSpecifications).toMatchObject([
      { resourceType: "instance", tags },
      { resourceType: "volume", tags },
    ]);
  });
});

describe("user data", () => {
  const shellcheck = (input: string) => spawnSync("shellcheck", ["-"], { input, encoding: "utf8" }).stdout;

  test.each([
    [consulProfile, {}],
    [nomadProfile, { dataVolume: {}, cloudWatch: {} }],
  ])("case %# is small, secret-free and passes the checkers", async (system, features) => {
    const args = {
      releasesUrl: "https://mirror.example/it's/a&b;c",
      setupScript: pulumi.secret(`echo ${TOKEN}`),
      ...features,
    };
    const { script, template } = await declare(args, { system });
    expect(gzipSync(script).length).toBeLessThan(16_384 * 0.6);
    expect(atob(template.userData).length).toBeLessThan(16_384);
    expect(script).not.toMatch(new RegExp(`${TOKEN}|bootstrap_expect`));
    const written = [...script.matchAll(/^cat >\/(\S+) <<'END_OF_FILE'\n(.*?)^END_OF_FILE$/gms)];
    const files = Object.fromEntries(written.map(([, path, text]) => [path, text]));
    const scripts = Object.values(files).filter((text) => text.startsWith("#!"));
    expect([script, ...scripts].map(shellcheck).join("")).toBe("");
    const assignments = scripts[0].slice(0, scripts[0].indexOf("\ncd "));
    expect(execFileSync("bash", ["-c", `${assignments}; printf %s "$release"`], { encoding: "utf8" })).toBe(
      `${args.releasesUrl}/${system.name}/1.21.4+ent`,
    );

    const root = mkdtempSync(join(tmpdir(), "quorum-"));
    const image = {
      "etc/systemd/system/sysinit.target": "[Unit]\n",
      "usr/bin/nsenter": "",
      [`usr/local/bin/${system.name}`]: "",
    };
    for (const [path, text] of Object.entries({ ...files, ...image })) {
      mkdirSync(dirname(join(root, path)), { recursive: true });
      writeFileSync(join(root, path), text, { mode: path.includes("systemd") ? 0o644 : 0o755 });
    }
    const units = Object.keys(files).flatMap((path) => /[^/]+\.service$/.exec(path) ?? []);
    const verify = `systemd-analyze verify --root ${root} ${units.join(" ")} 2>&1`;
    expect(execFileSync("sh", ["-c", verify], { encoding: "utf8" })).toBe("");
    rmSync(root, { recursive: true });
  });

  test("needs no keys with pinned checksums, and is compressed only when it must be", async () => {
    const checksums = { "consul_1.21.4+ent_linux_amd64.zip": "0".repeat(64) };
    expect((await declare({ checksums })).script).not.toContain("END_OF_KEYS");
    const releasesUrl = `https://mirror.example/${"a".repeat(8000)}`;
    const { template } = await declare({ releasesUrl });
    expect(String(gunzipSync(Buffer.from(template.userData, "base64")))).toContain(releasesUrl);
  });

  test("the suite's own scripts pass ShellCheck too", () => {
    const options = { cwd: join(ROOT, "test/aws"), encoding: "utf8" } as const;
    expect(execFileSync("sh", ["-c", "shellcheck *.sh image/* || true"], options)).toBe("");
  });
});

test.each([
  [{ vpcId: undefined }, "vpcId is missing; give an ID such as vpc-"],
  [{ vpcId: subnetIds[0] }, 'vpcId is "subnet-0000000a"; give an ID such as vpc-'],
  [{ subnetIds: [] }, "subnetIds is empty"],
  [{ subnets: [] }, "subnets is not an argument"],
  [{ region: "eu-west-1a" }, 'region is "eu-west-1a"; give a region'],
  [{ callers: ["10.0.0.1/16"] }, "callers.0 is 10.0.0.1/16, which has bits set past its prefix"],
  [{ callers: ["10.0.0.0/33"] }, "give an IPv4 CIDR block"],
  [{ releasesUrl: "https://me:secret@mirror.example" }, "releasesUrl is not a plain https URL"],
  [{ volumeSizeGiB: 4 }, "volumeSizeGiB is 4, which is out of range"],
  [{ dataVolume: { sizeGiB: 8, iops: 5000 } }, "dataVolume has more than 500 iops for each GiB"],
  [{ dataVolume: { throughputMiB: 1000 } }, "dataVolume has a throughputMiB above a quarter of its iops"],
  [{ dataVolume: { size: 8 } }, "dataVolume has no setting size; did you mean sizeGiB?"],
  [{ dataVolume: pulumi.output({}) }, "dataVolume is an output, but it decides which resources exist"],
  [{ hostnames: ["https://consul.example.com"] }, "give a host name alone"],
  [{ instanceProfile: "arn:aws:iam::1:instance-profile/a" }, "give an instance profile's name, not its ARN"],
  [{ snapshotBucket: { name: "s3://backups" } }, "give a bucket's name alone"],
  [{ cloudWatch: { retentionDays: 10 } }, "is 10, which CloudWatch does not offer"],
  [{ tags: { "pulumi-quorum:cluster": "other" } }, "whose prefix is reserved"],
  [{ transform: { asg: {} } }, "transform.asg is not a child"],
  [{ transform: { provider: { region: "us-east-1" } } }, "transform.provider may not change region"],
  [{ transform: { group: { name: "mine" } } }, "transform.group may not change name"],
  [
    { transform: { group: { instanceRefresh: { strategy: "Rolling" } } } },
    "sets instanceRefresh, which terminates",
  ],
  [{ transform: { group: { maxInstanceLifetime: 86_400 } } }, "sets maxInstanceLifetime"],
  [{ transform: { group: { mixedInstancesPolicy: {} } } }, "sets mixedInstancesPolicy"],
  [{ transform: { group: { desiredCapacity: 0 } } }, "sets desiredCapacity"],
  [{ transform: { group: { maxSize: 3 } } }, "sets maxSize"],
  [{ transform: { group: { healthCheckType: "ELB" } } }, "sets healthCheckType"],
  [{ transform: { group: { protectFromScaleIn: false } } }, "sets protectFromScaleIn"],
  [{ transform: { group: (args: any) => args.suspendedProcesses.shift() } }, "add AZRebalance"],
  [
    { transform: { launchTemplate: { instanceMarketOptions: { marketType: "spot" } } } },
    "sets instanceMarketOptions",
  ],
  [{ transform: { launchTemplate: { blockDeviceMappings: [] } } }, "would lose data with its instance"],
  [{ transform: { launchTemplate: { userData: "" } } }, "may not change userData; use setupScript"],
  [{ transform: { secretsParameter: { type: "String" } } }, "would store keys in the clear"],
])("refuses %j", async (args, message) => {
  await expect(declare(args)).rejects.toThrow(message);
});
