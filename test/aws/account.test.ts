/** The user's provider and stack settings, and an account that brings its own role, key and bucket. */
import { once } from "node:events";
import { writeFileSync } from "node:fs";
import { createServer } from "node:http";
import { type AddressInfo, connect } from "node:net";
import { join } from "node:path";
import { afterAll, beforeAll, describe, expect, test } from "vitest";
import { callsBy, cli, isCore, network, OWN_ADDRESS, s3 } from "./cloud";
import { Deployment, expectNoDrift, expectPermitted, expectSettled } from "./deployment";

const role = (name: string) => `arn:aws:iam::123456789012:role/${name}`;
const total = async (caller: string) =>
  Object.values(await callsBy(caller)).reduce((sum, count) => sum + count, 0);

/** The one way to a name that only it knows the address of. */
let tunnels = 0;
const proxy = createServer().on("connect", (_, socket, head) => {
  tunnels += 1;
  const onward = connect(443, OWN_ADDRESS, () => socket.write("HTTP/1.1 200 OK\r\n\r\n"));
  onward.write(head);
  socket
    .on("error", () => onward.destroy())
    .pipe(onward)
    .on("error", () => socket.destroy())
    .pipe(socket);
});

describe.skipIf(isCore)("the user's account", () => {
  let lone: Deployment;
  let provider: Record<string, unknown>;
  let kmsKeyArn: string;

  /** Runs a preview that looks at the cluster, and says whether both halves called AWS as this caller. */
  async function expectCallsAs(caller: string, change: object) {
    const counts = () => Promise.all([total(caller), total(`${caller} provider`)]);
    const before = await counts();
    const { ok, text, plan } = await lone.stack.run("preview", lone.with(change));
    expect([ok, plan.filter((step) => /^(add|stop)/.test(step))], text).toEqual([true, []]);
    expect((await counts()).map((count, index) => count > before[index])).toEqual([true, true]);
  }

  beforeAll(async () => {
    await once(proxy.listen(0, OWN_ADDRESS), "listening");
    kmsKeyArn = (await cli("kms", "create-key", {})).KeyMetadata.Arn;
    await cli("iam", "create-instance-profile", { InstanceProfileName: "mine" });
    await s3.createBucket({ Bucket: "backups" });
    const services = ["autoscaling", "ec2", "elbv2", "iam", "kms", "s3", "ssm", "sts"];
    provider = {
      accessKey: "of-the-provider",
      secretKey: "never-in-the-clear",
      assumeRoles: [
        { roleArn: role("first") },
        { roleArn: role("second-guarded"), externalId: "agreed", duration: "30m" },
      ],
      allowedAccountIds: ["123456789012"],
      defaultTags: { tags: { team: "core" } },
      endpoints: [Object.fromEntries(services.map((name) => [name, "https://behind-proxy.test"]))],
      s3UsePathStyle: true,
      httpsProxy: `http://${OWN_ADDRESS}:${(proxy.address() as AddressInfo).port}`,
      customCaBundle: join(process.env.CLOUD_DIR!, "aws.crt"),
    };
    const platform = {
      imageId: network.images.baked,
      loadBalancer: false,
      hostnames: ["consul.example.com"],
      dataVolume: {},
      instanceProfile: "mine",
      snapshotBucket: { name: "backups", prefix: "/raft/" },
      kmsKeyArn,
    };
    const env = { AWS_SHARED_CREDENTIALS_FILE: `${__dirname}/fixtures/credentials`, AWS_PROFILE: "other" };
    const args = { servers: 1, snapshots: { everyMinutes: 1 }, provider, via: "parent", platform };
    lone = await Deployment.create("consul", "ambient", args, env);
  });
  afterAll(() => void proxy.close());

  test("a parent's provider decides who calls, and by which way, for the resources and the rollout alike", async () => {
    await lone.up();
    await expectSettled(lone, 1);
    expect(tunnels).toBeGreaterThan(0);
    for (const half of ["", " provider"]) {
      expect(await callsBy(`ambient${half}`)).toEqual({});
      for (const caller of ["of-the-provider", "role/first"])
        expect(
          Object.keys(await callsBy(caller + half)).filter((action) => !action.startsWith("sts:")),
        ).toEqual([]);
    }
    expect(await callsBy("role/second-guarded")).toHaveProperty(["autoscaling:LaunchInstances"]);
    expect(await lone.stack.pulumi("stack", "export")).not.toContain("never-in-the-clear");
  });

  test("its default tags reach what the provider does not tag", async () => {
    const ResourceId = `/pulumi-quorum/${lone.outputs.group}/genesis`;
    const { TagList } = await cli("ssm", "list-tags-for-resource", { ResourceType: "Parameter", ResourceId });
    const things = [
      await lone.group(),
      ...(await lone.instances()),
      ...(await lone.volumes()),
      ...(await lone.interfaces()),
    ];
    for (const tags of [TagList, ...things.map((thing: any) => thing.Tags ?? thing.TagSet)])
      expect(tags).toContainEqual(expect.objectContaining({ Key: "team", Value: "core" }));
  });

  test("it makes no role, key, bucket or load balancer, and its snapshots go to its folder", async () => {
    const types = (await lone.stack.resources()).map(({ type }) => type);
    expect(types.filter((type) => /^aws:(iam|kms|s3|lb)/.test(type))).toEqual([]);
    expect((await lone.volumes()).map(({ KmsKeyId }) => KmsKeyId)).toContain(kmsKeyArn);
    const Prefix = `raft/${lone.outputs.group}/`;
    expect(`${lone.outputs.snapshotLocation}/`).toBe(`s3://backups/${Prefix}`);
    const count = async () => (await s3.listObjectsV2({ Bucket: "backups", Prefix })).KeyCount;
    await expect.poll(count, { timeout: 150_000, interval: 2000 }).toBeGreaterThan(0);
    const recover = { id: 1, from: "snapshot", snapshot: "latest" };
    const before = lone.ids;
    await lone.up({ recover });
    await expectSettled(lone, 1);
    expect(lone.ids).not.toEqual(before);
  });

  test("a refresh and a preview find no diff", () => expectNoDrift(lone));

  test("an account that is not allowed, or a role that wants more, stops the preview", async () => {
    for (const [change, cause] of [
      [{ allowedAccountIds: ["999999999999"] }, /allowedAccountIds lacks that|account ID not allowed/],
      [{ assumeRoles: [{ roleArn: role("second-guarded") }] }, /AccessDenied/],
    ] as const) {
      const { ok, text } = await lone.stack.run(
        "preview",
        lone.with({ provider: { ...provider, ...change } }),
      );
      expect([ok, text]).toEqual([false, expect.stringMatching(cause)]);
    }
  });

  test("with AWS_PROFILE and keys in the environment, both halves take the keys", async () => {
    await expectCallsAs("ambient", { provider: {} });
    expect([await callsBy("of-the-profile"), await callsBy("of-the-profile provider")]).toEqual([{}, {}]);
  });

  test("the stack's settings count where there is no provider, web identity too", async () => {
    const file = join(lone.stack.directory, "token");
    writeFileSync(file, "a-web-token");
    const settings = { roleArn: role("web"), webIdentityTokenFile: file };
    await lone.stack.pulumi("config", "set", "aws:assumeRoleWithWebIdentity", JSON.stringify(settings));
    await expectCallsAs("role/web", { provider: undefined });
    await lone.stack.pulumi("config", "rm", "aws:assumeRoleWithWebIdentity");
  });

  test("destroy leaves the user's bucket and key, and the documented policy has every call", async () => {
    await lone.destroy();
    expect((await s3.listObjectsV2({ Bucket: "backups" })).KeyCount).toBeGreaterThan(0);
    expect((await cli("kms", "describe-key", { KeyId: kmsKeyArn })).KeyMetadata.KeyState).toBe("Enabled");
    await expectPermitted("role/second-guarded");
  });
});
