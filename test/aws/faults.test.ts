/** A lone Consul server that the rollout reaches directly, and what goes wrong around it. */
import { randomBytes } from "node:crypto";
import { once } from "node:events";
import { existsSync, readFileSync, rmSync } from "node:fs";
import { connect } from "node:net";
import { beforeAll, describe, expect, test } from "vitest";
import { connect as connectServers } from "../../components/platforms/aws/runtime/servers";
import { autoScaling, commandHistory, ec2, isCore, network, onDisk, ssm } from "./cloud";
import { Deployment, expectSettled } from "./deployment";

const RESTART = "systemctl restart --no-block consul.service";

describe.skipIf(isCore)("a lone server", () => {
  let lone: Deployment;
  const expectBack = () =>
    expect.poll(() => lone.rosters(), { timeout: 90_000, interval: 1000 }).toEqual([lone.ids]);

  beforeAll(async () => {
    const roleArn = "arn:aws:iam::123456789012:role/deployer";
    lone = await Deployment.create("consul", "lone", { servers: 1, platform: { access: "direct", roleArn } });
  });

  test("preview refuses what only a lookup in AWS can show", async () => {
    const { Vpc } = await ec2.createVpc({ CidrBlock: "10.78.0.0/16" });
    const cases: [object, RegExp][] = [
      [{ vpcId: Vpc!.VpcId }, /subnetIds has subnet-\w+, which is in vpc-\w+; use subnets of/],
      [
        { instanceType: "m6g.large", imageId: network.images.baked },
        /an x86_64 image, but instanceType m6g.large is arm64/,
      ],
      [
        { checksums: { "other.zip": "0".repeat(64) } },
        /checksums has no entry for consul_1.7.3_linux_amd64.zip/,
      ],
    ];
    for (const [platform, message] of cases) {
      expect(await lone.stack.run("preview", lone.with({ platform }))).toMatchObject({
        ok: false,
        text: expect.stringMatching(message),
      });
    }
  });

  test("an archive with the wrong checksum or signature never runs, and the corrected stack forms", async () => {
    const checksums = { "consul_1.7.3_linux_amd64.zip": "0".repeat(64) };
    const failed = await lone.stack.run("up", lone.with({ platform: { checksums } }));
    expect(failed.ok).toBe(false);
    expect(failed.text).toMatch(/consul_1.7.3_linux_amd64.zip has the checksum [0-9a-f]{64}, not 0{64}/);
    const releasesUrl = "https://releases.hashicorp.com/forged";
    const forged = await lone.stack.run("up", lone.with({ platform: { releasesUrl }, restart: 1 }));
    expect(forged.ok).toBe(false);
    expect(forged.text).toContain("forged/consul/1.7.3/consul_1.7.3_SHA256SUMS is not signed by HashiCorp");
    await lone.up({ platform: { setupScript: "\uFEFFecho 'ran {{here}}' >>/var/log/setup\r\n" } });
    await expectSettled(lone, 1);
    const sent = (await commandHistory()).filter(({ InstanceId }) => InstanceId === lone.ids[0]);
    expect(sent.filter(({ Text }) => Text.includes("curl"))).toEqual([]);
  });

  test("config that does not fit a parameter is refused at preview", async () => {
    const platform = { setupScript: `# ${randomBytes(8000).toString("hex")}` };
    const { ok, text } = await lone.stack.run("preview", lone.with({ platform }));
    expect({ ok, text }).toEqual({
      ok: false,
      text: expect.stringMatching(/config and setupScript take \d+ bytes/),
    });
  });

  test("an instance that never boots is reported with its console, and removed", async () => {
    const change = {
      stepTimeoutSec: 20,
      config: { log_level: "warn" },
      platform: { imageId: network.images.unbootable },
    };
    const failed = await lone.stack.run("up", lone.with(change));
    expect(failed.ok).toBe(false);
    expect(failed.text).toContain("Kernel panic");
    await expectSettled(lone, 1);
  });

  test("the old member restarts on its own config, not the failed update's, and does not found", async () => {
    const [id] = lone.ids;
    const placed = () => lone.shell(id, "cat /etc/pulumi-quorum/config/*");
    expect(await placed()).toContain("bootstrap_expect");
    await lone.shell(id, RESTART);
    await expectBack();
    expect(await placed()).not.toMatch(/warn|bootstrap_expect/);
    expect(readFileSync(onDisk(id, "log/setup"), "utf8")).toBe("ran {{here}}\n");
  });

  test("it restarts on its last copy when Parameter Store cannot be read", async () => {
    const [id] = lone.ids;
    await lone.shell(id, `chmod -x /usr/local/bin/aws && ${RESTART}`);
    await expectBack();
    expect(readFileSync(onDisk(id, "log/consul.service.log"), "utf8")).toContain("starting on the last copy");
    await lone.shell(id, "chmod +x /usr/local/bin/aws");
  });

  test("a stopped service is started, and a lowered capacity is put back", async () => {
    await lone.shell(lone.ids[0], "systemctl disable --now consul.service");
    await autoScaling.setDesiredCapacity({ AutoScalingGroupName: lone.outputs.group, DesiredCapacity: 0 });
    const { steps } = await lone.up();
    expect(steps).toContain(`start ${lone.outputs.members[0].name}`);
    await expectSettled(lone, 1);
  });

  test("a member that was left out of the load balancer is put back, and a foreign group is never touched", async () => {
    const { inputs } = (await lone.stack.resources()).find(({ urn }) => urn.endsWith("consul-rollout"))!;
    const open = (groupArn?: string) =>
      connectServers({
        location: inputs.location,
        template: { groupArn },
        access: { secrets: {} },
      });
    const [own, foreign] = [
      open(),
      open("arn:aws:autoscaling:us-east-1:999999999999:autoScalingGroup:other"),
    ];
    const [machine] = await own.list();
    for (const call of [() => foreign.add(), () => foreign.retire(machine), () => foreign.start(machine)]) {
      await expect(call()).rejects.toThrow("but the stack has arn:aws:autoscaling:us-east-1:999999999999");
    }
    expect([await own.drain(machine), await own.drain(machine)]).toEqual([true, false]);
    await Promise.all([own.close(), foreign.close()]);
    expect((await lone.up()).steps).toContain(`put ${lone.ids[0]} back behind the load balancer`);
  });

  test("a machine that may not call it is told so, and not that quorum is lost", async () => {
    const { ok, text } = await lone.stack.run(
      "up",
      lone.with({ stepTimeoutSec: 10, platform: { callers: ["10.77.0.99"] } }),
    );
    expect(ok).toBe(false);
    expect(text).toMatch(
      /this machine has no way to consul-i-\w+ at [\d.]+:8501; check its route and callers/,
    );
    expect(text).not.toMatch(/quorum is lost|recover/);
    await lone.up();
  });

  test("it is replaced and keeps its data", async () => {
    const before = lone.ids;
    await lone.watch(() =>
      lone.up({ config: { log_level: "warn" }, platform: { imageId: network.images.baked } }),
    );
    await expectSettled(lone, 1);
    expect(lone.ids).not.toEqual(before);
  });

  test("once its instance is lost, neither the replacement nor an update founds a second cluster", async () => {
    await ec2.terminateInstances({ InstanceIds: lone.ids });
    await ssm.deleteParameter({ Name: `/pulumi-quorum/${lone.outputs.group}/genesis` });
    const [{ InstanceId }] = await lone.instances();
    await expect
      .poll(() => lone.rosters().catch(String), { timeout: 90_000, interval: 1000 })
      .toMatch(/^Error: (403|500)/);
    expect(existsSync(onDisk(InstanceId!, "etc/pulumi-quorum/config/50-genesis.json"))).toBe(false);
    const refused = await lone.stack.run("up", lone.with());
    expect({ ok: refused.ok, text: refused.text }).toEqual({
      ok: false,
      text: expect.stringContaining("quorum is lost"),
    });
  });

  test("a halt that cannot stop a server ends only once its instance has", async () => {
    const [{ InstanceId, PrivateIpAddress }] = await lone.instances();
    const backend = await lone.backend();
    const machines = await backend.list();
    rmSync(onDisk(InstanceId!, "agent"));
    await backend.halt(machines.map((machine: object) => ({ ...machine, blank: false })));
    await backend.close();
    const socket = connect({ port: 8501, host: PrivateIpAddress!, signal: AbortSignal.timeout(1000) });
    await expect(once(socket, "connect")).rejects.toThrow(/aborted|ECONNREFUSED|EHOSTUNREACH/);
    await lone.destroy();
    expect(await lone.volumes()).toHaveLength(2);
  });
});
