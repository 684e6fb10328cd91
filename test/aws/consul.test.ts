/** The life of one Consul cluster on the stock image, reached through Run Command by a throttled caller. */
import { existsSync, readFileSync, renameSync } from "node:fs";
import { beforeAll, describe, expect, test, vi } from "vitest";
import { BlindError } from "../../components/model/errors";
import { cli, ec2, isCore, s3, network, onDisk, OWN_KEY, withFault } from "./cloud";
import {
  Deployment,
  expectDiscreet,
  expectNoDrift,
  expectPermitted,
  expectSettled,
  idOf,
} from "./deployment";

const PING = { method: "GET", path: "/v1/status/leader", headers: {}, timeoutMs: 5000 };

let consul: Deployment;

async function expectBlind(call: Promise<unknown>, cause: RegExp, lasting: boolean) {
  const error = await call.catch((thrown) => thrown);
  expect(error).toBeInstanceOf(BlindError);
  expect(error).toMatchObject({ message: expect.stringMatching(cause), lasting });
}

beforeAll(async () => {
  consul = await Deployment.create("consul", "consul-throttled");
});

test("forms three voters in three zones, which run the downloaded program as its own user", async () => {
  expect((await consul.stack.run("preview", consul.with())).plan).toEqual([
    "found a new cluster of 3 on 1.7.3",
  ]);
  await consul.up();
  const [TargetGroupArn] = (await consul.group()).TargetGroupARNs!;
  const { TargetHealthDescriptions } = await cli("elbv2", "describe-target-health", { TargetGroupArn });
  expect(TargetHealthDescriptions.map(({ TargetHealth }: any) => TargetHealth.State)).toEqual(
    Array(3).fill("healthy"),
  );
  await expectSettled(consul, 3);
  expect(consul.outputs.members.map(({ zone }) => zone.at(-1))).toEqual(["a", "b", "c"]);
  const facts = await consul.shell(
    consul.ids[0],
    "stat -c '%U %a %n' /proc/$(grep -lx consul /proc/[0-9]*/comm | cut -d/ -f3) /etc/pulumi-quorum/{secrets,access}/*",
  );
  expect(facts).toMatch(/^consul 555 \/proc/);
  expect(
    facts
      .trim()
      .split("\n")
      .slice(1)
      .filter((line) => !line.startsWith("root 640")),
  ).toEqual([]);
  expect((await consul.volumes()).map(({ Encrypted }) => Encrypted)).toEqual([true, true, true]);
});

test("a refresh and a preview find no diff", () => expectNoDrift(consul));

test("its secrets and snapshots are under a key of its own, and no instance can be stopped", async () => {
  const { group } = consul.outputs;
  const ParameterFilters = [{ Key: "Path", Values: [`/pulumi-quorum/${group}`] }];
  const { Parameters } = await cli("ssm", "describe-parameters", { ParameterFilters });
  const [key, ...others] = Parameters.flatMap(({ KeyId }: any) => KeyId ?? []);
  expect([key, others]).toEqual([expect.stringMatching(/^arn:aws:kms:/), [key]]);
  const { ServerSideEncryptionConfiguration: encryption } = await s3.getBucketEncryption({ Bucket: group });
  expect(encryption!.Rules![0].ApplyServerSideEncryptionByDefault!.KMSMasterKeyID).toBe(key);
  expect((await s3.getBucketVersioning({ Bucket: group })).Status).toBe("Enabled");
  await expect(ec2.stopInstances({ InstanceIds: consul.ids })).rejects.toThrow("disableApiStop");
});

test("a change that would replace the group is refused at preview", async () => {
  const initialLifecycleHooks = [{ name: "wait", lifecycleTransition: "autoscaling:EC2_INSTANCE_LAUNCHING" }];
  const { ok, text } = await consul.stack.run(
    "preview",
    consul.with({ platform: { transform: { group: { initialLifecycleHooks } } } }),
  );
  expect([ok, text]).toEqual([
    false,
    expect.stringContaining('transform.group.initialLifecycleHooks goes from "unset"'),
  ]);
});

describe("what cannot be seen is an error that names its cause", () => {
  test.each([
    ["autoscaling:Describe", "ExpiredToken", 403, /ExpiredToken.*renew the credentials/],
    ["ec2:DescribeInstances", "UnauthorizedOperation", 403, /DescribeInstances: UnauthorizedOperation/],
    ["ssm:SendCommand", "AccessDeniedException", 400, /SendCommand: AccessDenied.*permissions/],
    ["ssm:GetCommandInvocation", "AccessDeniedException", 400, /GetCommandInvocation: AccessDenied/],
  ])("in a listing: %s answers %s", async (actions, code, status, cause) => {
    const backend = await consul.backend();
    await withFault(OWN_KEY, { actions, code, status }, () => expectBlind(backend.list(), cause, true));
    await backend.close();
  });

  test("a call that stays throttled or fails, and a member that serves while its agent is down", async () => {
    const backend = await consul.backend();
    const [machine] = await backend.list();
    await withFault(OWN_KEY, { actions: "GetParameter", code: "InternalServerError", status: 500 }, () =>
      expectBlind(backend.readRecord(), /GetParameter: InternalServerError/, false),
    );
    if (!isCore) {
      await withFault(OWN_KEY, { actions: "SendCommand", code: "ThrottlingException", status: 400 }, () =>
        expectBlind(backend.request(machine, PING), /SendCommand: ThrottlingException/, false),
      );
    }
    const agent = onDisk(idOf(machine), "agent");
    renameSync(agent, `${agent}.off`);
    await expectBlind(backend.request(machine, PING), /SSM agent of i-\w+ is not connected/, false).finally(
      () => renameSync(`${agent}.off`, agent),
    );
    expect((await backend.request(machine, PING)).status).toBe(200);
    await backend.close();
  });

  test("another account is no lost quorum", async () => {
    const { ok, text } = await withFault(consul.key, { account: "999999999999" }, () =>
      consul.stack.run("up", consul.with()),
    );
    expect(ok).toBe(false);
    expect(text).toMatch(/are for the AWS account 999999999999, but the stack was made in 123456789012/);
    expect(text).not.toMatch(/quorum is lost|recover/);
  });
});

test("a bad config stops at one new instance, before any member does", async () => {
  const before = consul.ids;
  const failed = await consul.stack.run("up", consul.with({ config: { log_levl: "debug" } }));
  expect(failed.ok).toBe(false);
  expect(failed.text).toMatch(/invalid config key log_levl[^]*never voted, and was retired/);
  const newcomer = /(\S+) never voted/.exec(failed.text)![1];
  expect(failed.steps.filter((step) => /^(remove|stop) /.test(step))).toEqual([`stop ${newcomer} for good`]);
  await expectSettled(consul, 3);
  expect(consul.ids).toEqual(before);
});

// The bad config has not been reverted, so this also shows which template the group is left with.
test("an instance that is killed between runs is replaced by one that joins, and the dead peer goes", async () => {
  const [victim, ...survivors] = consul.outputs.members.toSorted((a, b) => +b.leader - +a.leader).map(idOf);
  await consul.watch(async () => {
    await ec2.terminateInstances({ InstanceIds: [victim] });
    const ids = (await consul.instances()).map(({ InstanceId }) => InstanceId!).toSorted();
    await expect.poll(() => consul.rosters(), { timeout: 180_000, interval: 2000 }).toEqual([ids, ids, ids]);
    const newcomer = ids.find((id) => !survivors.includes(id))!;
    expect(existsSync(onDisk(newcomer, "etc/pulumi-quorum/config/30-member.json"))).toBe(true);
    expect(existsSync(onDisk(newcomer, "etc/pulumi-quorum/config/50-genesis.json"))).toBe(false);
  });
  await consul.up();
  await expectSettled(consul, 3);
  expect((await consul.volumes()).filter(({ State }) => State === "available")).toHaveLength(1);
});

test.skipIf(isCore)(
  "a bad image stops at one new instance, which is reported and removed, and a revert is one update",
  async () => {
    const before = consul.ids;
    const { lowestTolerance, writer } = await consul.watch(async () => {
      const failed = await consul.stack.run(
        "up",
        consul.with({ platform: { imageId: network.images.jqless } }),
      );
      expect(failed.ok).toBe(false);
      expect(failed.text).toContain("the image lacks jq");
      expect(failed.text).toMatch(/never voted, and was retired/);
      await expectSettled(consul, 3);
      await consul.up();
    });
    expect(consul.ids).toEqual(before);
    expect({ lowestTolerance, failures: writer.failures }).toEqual({ lowestTolerance: 1, failures: [] });
  },
);

test.skipIf(isCore)("grows to five and shrinks to three, and replaces nobody", async () => {
  const founders = consul.ids;
  const leader = idOf(consul.outputs.members.find((member) => member.leader)!);
  const { lowestTolerance, fewestZones, writer } = await consul.watch(async () => {
    await consul.up({ servers: 5 });
    await expectSettled(consul, 5);
    const five = consul.ids;
    expect(five).toEqual(expect.arrayContaining(founders));
    await consul.up({ servers: 3 });
    expect(five).toEqual(expect.arrayContaining(consul.ids));
  });
  await expectSettled(consul, 3);
  expect(consul.ids).toContain(leader);
  // The disks of the two that left, beside that of the instance that was lost.
  expect((await consul.volumes()).filter(({ State }) => State === "available")).toHaveLength(3);
  expect({ lowestTolerance, fewestZones, failures: writer.failures }).toEqual({
    lowestTolerance: 1,
    fewestZones: 3,
    failures: [],
  });
});

test.skipIf(isCore)(
  "a new instance type, image and zone replace every member, the leader last, at the same address",
  async () => {
    const { members: before, address } = consul.outputs;
    const subnetIds = [network.subnets.a, network.subnets.b, network.subnets.d];
    let stopped: string[] = [];
    const { lowestTolerance, ledAtLast } = await consul.watch(async () => {
      const { steps } = await consul.up({
        platform: { instanceType: "m6i.large", imageId: network.images.baked, subnetIds },
      });
      stopped = steps.flatMap((step) => /^stop (\S+)/.exec(step)?.[1] ?? []);
      expect(stopped.toSorted()).toEqual(before.map(({ name }) => name).toSorted());
    });
    // A starved leader loses its lease within half a second, so the last to lead need not be the first.
    const led = (name: string) =>
      ledAtLast.get(new URL(before.find((member) => member.name === name)!.address).hostname);
    expect(stopped.slice(0, -1).map(led)).toEqual([false, false]);
    await expectSettled(consul, 3);
    expect(lowestTolerance).toBe(1);
    expect((await consul.instances()).map(({ InstanceType }) => InstanceType)).toEqual(
      Array(3).fill("m6i.large"),
    );
    const { LoadBalancers } = await cli("elbv2", "describe-load-balancers", {});
    const { AvailabilityZones } = LoadBalancers.find(({ DNSName }: any) => address.includes(DNSName));
    expect([consul.outputs.address, AvailabilityZones.map(({ SubnetId }: any) => SubnetId)]).toEqual([
      address,
      subnetIds,
    ]);
    await expectNoDrift(consul);
  },
);

test("a server does not start on another cluster's data, also one that was launched before there were marks", async () => {
  const follower = consul.outputs.members.find(({ leader }) => !leader)!;
  const id = idOf(follower);
  const data = `/var/lib/consul/${id}`;
  const restart = (change: string) =>
    consul.shell(
      id,
      `systemctl disable --now consul.service; ${change}; systemctl enable --now --no-block consul.service`,
    );
  const own = await consul.shell(id, `cat ${data}/cluster-id`);
  expect(consul.outputs.group).toBe(`quorum-consul-${own.trim()}`);

  await consul.shell(id, `rm ${data}/cluster-id && sed -i '/^cluster=/,/^fi$/d' /etc/pulumi-quorum/prepare`);
  const before = consul.ids;
  expect((await consul.up()).steps).toContain(`mark the data of ${follower.name} as this cluster's`);
  expect(consul.ids).toEqual(before);

  await restart(`echo 0badf00d >${data}/cluster-id`);
  await expect
    .poll(() => readFileSync(onDisk(id, "log/consul.service.log"), "utf8"), { timeout: 60_000 })
    .toContain("holds another cluster's data (of 0badf00d");
  const faults = async () => {
    const backend = await consul.backend();
    return (await backend.list().finally(() => backend.close())).flatMap(
      ({ dataFault }: any) => dataFault ?? [],
    );
  };
  expect(await faults()).toEqual([{ kind: "foreign", place: `${data} on ${id}` }]);

  await restart(`echo ${own.trim()} >${data}/cluster-id`);
  await vi.waitFor(() => expectSettled(consul, 3), { timeout: 120_000, interval: 2000 });
  await consul.shell(id, `mv ${data} ${data}.away`);
  expect(await faults()).toEqual([{ kind: "deleted", place: `${data} on ${id}` }]);
  await consul.shell(id, `mv ${data}.away ${data}`);
});

test("a new name replaces nobody", async () => {
  const [before, group] = [consul.ids, consul.outputs.group];
  const { changes } = await consul.up({ name: "renamed" });
  expect(Object.keys(changes!).filter((kind) => kind !== "same" && kind !== "update")).toEqual([]);
  expect([consul.ids, consul.outputs.group]).toEqual([before, group]);
});

test("AWS saw no token", () => expectDiscreet(consul));

test("destroy keeps the disks of the members, of those that left and of the lost instance", async () => {
  const Bucket = consul.outputs.group;
  const [rule] = (await s3.getBucketEncryption({ Bucket })).ServerSideEncryptionConfiguration!.Rules!;
  await consul.destroy();
  expect(await consul.volumes()).toHaveLength(isCore ? 4 : 6);
  // The bucket was empty, so it and its key go.
  const KeyId = rule.ApplyServerSideEncryptionByDefault!.KMSMasterKeyID;
  expect((await cli("kms", "describe-key", { KeyId })).KeyMetadata.KeyState).toBe("PendingDeletion");
});

test("the documented policy has every call of the rollout and the provider", () =>
  expectPermitted(consul.key));
