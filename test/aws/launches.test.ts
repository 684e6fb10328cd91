/** What goes wrong when instances are launched. The Consul cluster has no load balancer, and sends to CloudWatch. */
import { beforeAll, describe, expect, test } from "vitest";
import { Api } from "../support/api";
import { cli, isCore, network, withFault } from "./cloud";
import { Deployment, expectDiscreet, expectNoDrift, expectPermitted, expectSettled } from "./deployment";

describe.skipIf(isCore)("launches", () => {
  let consul: Deployment;
  const zones = () =>
    consul.outputs.members
      .map(({ zone }) => zone.at(-1))
      .toSorted()
      .join("");
  const refusal = async (change: object = {}) => {
    const { ok, text } = await consul.stack.run("up", consul.with(change));
    expect(ok, text).toBe(false);
    return text;
  };

  beforeAll(async () => {
    consul = await Deployment.create("consul", "launches", {
      snapshots: { everyMinutes: 1 },
      platform: {
        imageId: network.images.sleepy,
        loadBalancer: false,
        hostnames: [" Consul.Example.COM"],
        cloudWatch: { alarmActions: "arn:aws:sns:us-east-1:123456789012:pager" },
        setupScript: "mkdir -p /var/lib/consul && mount -t tmpfs tmpfs /var/lib/consul",
      },
    });
  });

  test("an instance that dies at launch is explained in AWS's words, once, and the group wants no other", async () => {
    const stillborn =
      "Instance became unhealthy. Client.InvalidKMSKey.InvalidState: The KMS key provided is in an incorrect state";
    const text = await withFault(consul.key, { stillborn }, refusal);
    expect(text).toMatch(/i-\w+ died at launch. EC2 says: Client.InternalError: Client error on launch/);
    expect(text).toContain(`Auto Scaling says: ${stillborn}`);
    const { outputs } = (await consul.stack.resources()).find(({ type }) => type.endsWith(":Group"))!;
    consul.outputs = { group: outputs.name } as any;
    expect(await consul.group()).toMatchObject({ DesiredCapacity: 0, Instances: [] });
  });

  test("a zone with no capacity is passed over, and founders whose agents sleep are rebooted by the next update", async () => {
    const text = await withFault(consul.key, { full: ["us-east-1c"] }, () => refusal({ stepTimeoutSec: 15 }));
    expect(text).toMatch(
      /EC2 launched nothing in us-east-1c \(InsufficientInstanceCapacity: .*does without that zone/,
    );
    const { steps } = await withFault(consul.key, { full: ["us-east-1c"] }, () => consul.up());
    expect(steps.filter((step) => step.startsWith("reboot "))).toHaveLength(3);
    expect(zones()).toBe("aab");
  });

  test("once the zone is back, a follower leaves the one that holds a majority", async () => {
    const before = consul.outputs.members;
    const { plan } = await consul.stack.run("preview", consul.with());
    expect(plan.filter((step) => step.startsWith("add"))).toEqual([
      expect.stringMatching(/, because us-east-1a holds a majority$/),
    ]);
    await consul.up();
    expect(zones()).toBe("abc");
    expect(
      before.filter(({ name }) => !consul.outputs.members.some((member) => member.name === name)),
    ).toMatchObject([{ leader: false }]);
    await expectSettled(consul, 3);
  });

  test("address has the user's own name, which the certificate covers", async () => {
    expect(consul.outputs.address).toBe("https://consul.example.com:8501");
    const api = new Api("consul", { ...consul.outputs, serverName: "consul.example.com" });
    expect(await api.peers(consul.outputs.members[0].address).finally(() => api.close())).toHaveLength(3);
  });

  test("a disk that setupScript mounts is the one that the server writes to", async () => {
    const id = consul.ids.at(-1)!;
    expect(await consul.shell(id, `findmnt -no TARGET -T /var/lib/consul/${id}/raft`)).toBe(
      "/var/lib/consul\n",
    );
  });

  test("logs and metrics reach CloudWatch, and the alarms watch those metrics", async () => {
    const { group, token } = consul.outputs;
    const id = consul.ids.at(-1)!;
    await consul.shell(
      id,
      "{ printf 'the token is ' && cat /etc/pulumi-quorum/access/token && echo; } >>/var/log/consul.service.log",
    );
    const stream = { logGroupName: `/pulumi-quorum/${group}`, logStreamName: id };
    const lines = async () =>
      (await cli("logs", "get-log-events", stream)).events.map(({ message }: any) => message);
    await expect.poll(lines, { timeout: 60_000, interval: 2000 }).toContain("consul: the token is [secret]");
    expect((await lines()).filter((line: string) => line.includes("Consul agent running"))).toHaveLength(1);
    expect((await lines()).join()).not.toContain(token);

    const { MetricAlarms } = await cli("cloudwatch", "describe-alarms", { AlarmNamePrefix: group });
    const latest = async (suffix: string) => {
      const alarm = MetricAlarms.find(({ AlarmName }: any) => AlarmName === `${group}-${suffix}`);
      const { Namespace, MetricName, Dimensions, Statistic, Period, Threshold, AlarmActions } = alarm;
      expect(AlarmActions).toHaveLength(1);
      const minute = Math.floor(Date.now() / 60_000) * 60;
      const query = {
        Namespace,
        MetricName,
        Dimensions,
        Statistics: [Statistic],
        Period,
        StartTime: minute,
        EndTime: minute + 59,
      };
      return (await cli("cloudwatch", "get-metric-statistics", query)).Datapoints[0]?.[Statistic] - Threshold;
    };
    const patiently = { timeout: 150_000, interval: 2000 };
    await expect.poll(() => latest("failure-tolerance"), patiently).toBe(0);
    await expect.poll(() => latest("snapshot-age"), patiently).toBeLessThan(-900);
    await consul.shell(id, "systemctl disable --now consul.service");
    const stoppedIn = Math.floor(Date.now() / 60_000);
    const afterAllReported = () =>
      Math.floor(Date.now() / 60_000) > stoppedIn && new Date().getSeconds() > 25;
    await expect.poll(afterAllReported, patiently).toBe(true);
    expect(await latest("failure-tolerance")).toBe(-1);
    await consul.up();
  });

  test("a refresh and a preview find no diff", () => expectNoDrift(consul));

  test("a stale version of a parameter never runs as the new template", async () => {
    const before = consul.ids;
    const change = { config: { log_level: "warn" }, platform: { imageId: network.images.baked } };
    expect(await withFault(consul.key, { staleReads: true }, () => refusal(change))).toContain(
      "the parameters are not those of this launch template; run pulumi up --refresh",
    );
    await expectSettled(consul, 3);
    expect(consul.ids).toEqual(before);
  });

  test("AWS saw no token, and no call that a policy lacks", async () => {
    await expectDiscreet(consul);
    await consul.destroy();
    await expectPermitted(consul.key);
  });
});
