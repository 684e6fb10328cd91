/** One cluster on the emulated cloud, under the real engine. */
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { gunzipSync } from "node:zlib";
import type { Instance } from "@aws-sdk/client-ec2";
import { expect } from "vitest";
import { runScript } from "../../components/platforms/aws/runtime/run-command";
import { connect } from "../../components/platforms/aws/runtime/servers";
import { Api, type SystemName } from "../support/api";
import { type RunOptions, TestStack } from "../support/stack";
import { userDataOf } from "../support/user-data";
import { autoScaling, callsBy, cli, commandHistory, ec2, network, onDisk, OWN_ADDRESS, ssm } from "./cloud";
import { Monitor, type Outputs } from "./monitor";
import { allowedBy, DEPLOYER_POLICY } from "./policies";

export const VERSIONS = { consul: "1.7.3", nomad: "1.11.3", search: "2.19.1" };

const MEMBER_ID = /\b(i|vol)-[0-9a-f]+/;

/** That of its data volume or, without one, of its instance. */
export const idOf = ({ name }: { name: string }) => MEMBER_ID.exec(name)![0];

const volumeOf = ({ BlockDeviceMappings }: Instance) =>
  BlockDeviceMappings!.find(({ DeviceName }) => DeviceName === "/dev/sdq")?.Ebs!.VolumeId;

export const memberOn = (instance: Instance) => volumeOf(instance) ?? instance.InstanceId!;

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
  static async create(system: SystemName | "search", key: string, args: object = {}, env: object = {}) {
    const stack = await TestStack.create(join(__dirname, "program.cjs"), { AWS_ACCESS_KEY_ID: key, ...env });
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

  /** The instance that runs this member. */
  async instanceOf(id: string) {
    return (await this.instances()).find((instance) => memberOn(instance) === id)!.InstanceId!;
  }

  async interfaces() {
    return (await ec2.describeNetworkInterfaces({ Filters: [this.own] })).NetworkInterfaces!;
  }

  async volumes() {
    return (await ec2.describeVolumes({ Filters: [this.own] })).Volumes!;
  }

  /** The platform's own view of this cluster, with the test's access key. */
  async backend({ location, ...options }: Record<string, any> = {}) {
    const { inputs } = (await this.stack.resources()).find(({ urn }) => urn.endsWith("-rollout"))!;
    const { token, caCertificate } = this.outputs;
    const recoveryToken = readFileSync(
      onDisk((await this.instances())[0].InstanceId!, "etc/pulumi-quorum/access/recoveryToken"),
      "utf8",
    );
    return connect({
      location: { ...inputs.location, ...location },
      access: { tls: { caCertificate, serverName: "localhost" }, secrets: { token, recoveryToken } },
      formed: true,
      ...options,
    });
  }

  /** Runs a script as root, on an instance or on that of a member. */
  async shell(id: string, script: string): Promise<string> {
    return runScript(ssm, id.startsWith("i-") ? id : await this.instanceOf(id), script, 60_000);
  }

  /** Each running instance's own list of Raft peers, as sorted member IDs. A non-voter's ends in `?`. */
  async rosters() {
    const api = new Api(this.system, { ...this.outputs, serverName: "localhost" });
    const { protocol, port } = new URL(this.outputs.address);
    const lists = (await this.instances()).map(async ({ PrivateIpAddress }) =>
      (await api.peers(`${protocol}//${PrivateIpAddress}:${port}`))
        .map(({ Node, Voter }) => `${MEMBER_ID.exec(Node)?.[0]}${Voter ? "" : "?"}`)
        .toSorted(),
    );
    return Promise.all(lists).finally(() => api.close());
  }

  /** Destroys the stack, and checks that only disks can be left. */
  async destroy() {
    await this.stack.dispose();
    expect([await this.instances(), await this.interfaces()]).toEqual([[], []]);
    expect(
      (await ssm.getParametersByPath({ Path: `/pulumi-quorum/${this.outputs.group}` })).Parameters,
    ).toEqual([]);
  }
}

/** AWS, every member and the stack's outputs agree on this many voters, spread evenly over three zones. */
export async function expectSettled(cluster: Deployment, servers: number) {
  const instances = await cluster.instances();
  const ids = instances.map(memberOn).toSorted();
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

/** The real provider reads back what it was given, and the rollout has left it nothing to undo. */
export async function expectNoDrift(cluster: Deployment) {
  const refreshed = await cluster.stack.run("refresh");
  expect(refreshed.ok, refreshed.text).toBe(true);
  const { changes, text } = await cluster.stack.run("preview", cluster.with(), { options: { diff: true } });
  expect(Object.keys(changes!), text).toEqual(["same"]);
}

/** The documented policy names every action that the rollout and the provider called with this identity. */
export async function expectPermitted(caller: string) {
  const called = Object.keys({ ...(await callsBy(caller)), ...(await callsBy(`${caller} provider`)) });
  expect(called).toContain("autoscaling:CreateAutoScalingGroup");
  // Anyone may ask who they are. The provider goes on without an image's UEFI data, which the emulator denies it.
  const needed = called.filter(
    (action) => !["sts:GetCallerIdentity", "ec2:GetInstanceUefiData"].includes(action),
  );
  expect(needed.filter((action) => !allowedBy(DEPLOYER_POLICY, action))).toEqual([]);
}

/** Nothing that AWS logs or shows holds a token, and the instances' role allows every call that they made. */
export async function expectDiscreet(cluster: Deployment, more: string[] = []) {
  const secrets = await cluster.shell(cluster.ids[0], "tail -n +1 /etc/pulumi-quorum/access/*");
  const tokens = [...secrets.match(/[0-9a-f-]{36}/g)!, ...more];
  expect(tokens).toContain(cluster.outputs.token);
  const { LaunchTemplateVersions } = await ec2.describeLaunchTemplateVersions({
    LaunchTemplateName: cluster.outputs.group,
  });
  const shown = [
    ...LaunchTemplateVersions!.map(({ LaunchTemplateData }) => userDataOf(LaunchTemplateData!.UserData!)),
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

  const { PolicyDocument } = await cli("iam", "get-role-policy", {
    RoleName: cluster.outputs.group,
    PolicyName: "server",
  });
  const called = Object.keys(await callsBy("instance"));
  expect(called).toContain("ssm:GetParameters");
  expect(called.filter((action) => !allowedBy(PolicyDocument, action))).toEqual([]);
}
