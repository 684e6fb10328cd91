/** One cluster on the emulated cloud, under the real engine. */
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { gunzipSync } from "node:zlib";
import { expect } from "vitest";
import { runScript } from "../../components/platforms/aws/runtime/run-command";
import { connect } from "../../components/platforms/aws/runtime/servers";
import { Api, type SystemName } from "../support/api";
import { ROOT, type RunOptions, TestStack } from "../support/stack";
import { autoScaling, callsBy, commandHistory, ec2, network, onDisk, OWN_ADDRESS, ssm } from "./cloud";
import { Monitor, type Outputs } from "./monitor";

export const VERSIONS = { consul: "1.7.3", nomad: "1.11.3", search: "2.19.1" };

export const idOf = ({ name }: { name: string }) => /i-[0-9a-f]+$/.exec(name)![0];

export class Deployment {
  outputs!: Outputs;
  private args: Record<string, any>;

  private constructor(
    readonly system: SystemName | "search",
    readonly key: string,
    readonly stack: TestStack,
    { platform, ...args }: Record<string, any>,
  ) {
    const { vpcId, subnetIds } = network;
    this.args = {
      system,
      version: VERSIONS[system],
      deletionProtection: false,
      autopilot: { serverStabilizationTimeSec: 2 },
      platform: { vpcId, subnetIds, callers: [OWN_ADDRESS], ...platform },
      ...args,
    };
  }

  /** `key` is the access key that the rollout's calls are counted under. */
  static async create(system: SystemName | "search", key: string, args: object = {}) {
    const stack = await TestStack.create(join(__dirname, "program.cjs"), { AWS_ACCESS_KEY_ID: key });
    return new Deployment(system, key, stack, args);
  }

  /** The program's arguments with these changes. Only `up` keeps them. */
  with({ platform, ...changes }: Record<string, any> = {}) {
    return { ...this.args, ...changes, platform: { ...this.args.platform, ...platform } };
  }

  async up(changes: object = {}, options?: RunOptions) {
    this.args = this.with(changes);
    const outcome = await this.stack.up(this.args, options);
    this.outputs = outcome.outputs as Outputs;
    return outcome;
  }

  get ids() {
    return this.outputs.members.map(idOf);
  }

  /** Runs `work` beside a writer, and checks that no acknowledged write was lost. */
  async watch(work: () => Promise<unknown>) {
    const monitor = new Monitor(this.system, this.outputs);
    await work().finally(() => monitor.stop());
    expect(monitor.samples).toBeGreaterThan(0);
    expect(monitor.writer.acknowledged.length).toBeGreaterThan(0);
    await expect.poll(() => monitor.writer.lost(this.outputs.address), { timeout: 30_000 }).toEqual([]);
    return monitor;
  }

  async group() {
    const { AutoScalingGroups } = await autoScaling.describeAutoScalingGroups({
      AutoScalingGroupNames: [this.outputs.group],
    });
    return AutoScalingGroups![0];
  }

  private get own() {
    return { Name: "tag:pulumi-quorum:cluster", Values: [this.outputs.group] };
  }

  async instances() {
    const Filters = [this.own, { Name: "instance-state-name", Values: ["running"] }];
    const { Reservations } = await ec2.describeInstances({ Filters });
    return Reservations!.flatMap((reservation) => reservation.Instances!);
  }

  async volumes() {
    return (await ec2.describeVolumes({ Filters: [this.own] })).Volumes!;
  }

  /** The platform's own view of this cluster, with the test's access key. */
  async backend({ location, ...options }: Record<string, any> = {}) {
    const { inputs } = (await this.stack.resources()).find(({ urn }) => urn.endsWith("-rollout"))!;
    const { token, caCertificate } = this.outputs;
    const recoveryToken = readFileSync(onDisk(this.ids[0], "etc/pulumi-quorum/access/recoveryToken"), "utf8");
    return connect({
      location: { ...inputs.location, ...location },
      access: { tls: { caCertificate, serverName: "localhost" }, secrets: { token, recoveryToken } },
      formed: true,
      ...options,
    });
  }

  /** Runs a script on an instance as root. */
  shell(id: string, script: string): Promise<string> {
    return runScript(ssm, id, script, 60_000);
  }

  /** Each running instance's own list of Raft peers, as sorted instance IDs. A non-voter's ends in `?`. */
  async rosters() {
    const api = new Api(this.system, { ...this.outputs, serverName: "localhost" });
    const { protocol, port } = new URL(this.outputs.address);
    const lists = (await this.instances()).map(async ({ PrivateIpAddress }) =>
      (await api.peers(`${protocol}//${PrivateIpAddress}:${port}`))
        .map(({ Node, Voter }) => `${/i-[0-9a-f]+/.exec(Node)}${Voter ? "" : "?"}`)
        .toSorted(),
    );
    return Promise.all(lists).finally(() => api.close());
  }

  /** Destroys the stack, and checks that only disks can be left. */
  async destroy() {
    await this.stack.dispose();
    expect(await this.instances()).toEqual([]);
    expect(
      (await ssm.getParametersByPath({ Path: `/pulumi-quorum/${this.outputs.group}` })).Parameters,
    ).toEqual([]);
  }
}

/** AWS, every member and the stack's outputs agree on this many voters, spread evenly over three zones. */
export async function expectSettled(cluster: Deployment, servers: number) {
  const instances = await cluster.instances();
  const ids = instances.map(({ InstanceId }) => InstanceId).toSorted();
  expect(ids).toHaveLength(servers);
  expect(cluster.ids.toSorted()).toEqual(ids);
  expect(await cluster.rosters()).toEqual(ids.map(() => ids));
  expect((await cluster.group()).DesiredCapacity).toBe(servers);
  const zones = instances.map(({ Placement }) => Placement!.AvailabilityZone);
  expect(new Set(zones).size).toBe(Math.min(servers, 3));
  expect(Math.max(...zones.map((zone) => zones.filter((other) => other === zone).length))).toBe(
    Math.ceil(servers / 3),
  );
}

/** Nothing that AWS logs or shows holds a token, and the documented policy allows every call that was made. */
export async function expectDiscreet(cluster: Deployment, more: string[] = []) {
  const secrets = await cluster.shell(cluster.ids[0], "tail -n +1 /etc/pulumi-quorum/access/*");
  const tokens = [...secrets.match(/[0-9a-f-]{36}/g)!, ...more];
  expect(tokens).toContain(cluster.outputs.token);
  const { LaunchTemplateVersions } = await ec2.describeLaunchTemplateVersions({
    LaunchTemplateName: cluster.outputs.group,
  });
  const shown = [
    ...LaunchTemplateVersions!.map(({ LaunchTemplateData }) => atob(LaunchTemplateData!.UserData!)),
    ...(await commandHistory())
      .filter(({ Text }) => !Text.includes("tail -n +1"))
      .flatMap(({ Text, StandardOutputContent: output }) => [
        Text,
        output ? String(gunzipSync(Buffer.from(output, "base64"))) : "",
      ]),
  ];
  expect(shown.filter((text) => [...tokens, "PRIVATE KEY"].some((secret) => text.includes(secret)))).toEqual(
    [],
  );

  const [, policy] = /```json\n(.*?)```/s.exec(readFileSync(join(ROOT, "docs/aws.md"), "utf8"))!;
  const allowed: string[] = JSON.parse(policy).Statement.flatMap(({ Action }: any) => Action);
  const allows = (action: string) =>
    allowed.some((name) => new RegExp(`^${name.replace("*", ".*")}$`).test(action));
  expect(Object.keys(await callsBy(cluster.key)).filter((action) => !allows(action))).toEqual([]);
  const ofInstances = Object.keys(await callsBy("instance")).filter(
    (action) => !/^s3:(ListBucket|\w+Object)$/.test(action),
  );
  expect(ofInstances.toSorted()).toEqual(["ec2:DescribeInstances", "ssm:GetParameters"]);
}
