/** The instances of one Auto Scaling group, as a rollout lists, launches, reaches and terminates them. */
import { randomUUID } from "node:crypto";
import type { AutoScalingGroup } from "@aws-sdk/client-auto-scaling";
import { BlindError, FatalError } from "../../../model/errors";
import type { Lease } from "../../../rollout/backend";
import { eventually } from "../../../rollout/retry";
import { CLUSTER_TAG, instanceIdOf, parameterName, type Place, type Template } from "../layout";
import { type Clients, createClients, tolerate } from "./clients";
import { advance, holdBack } from "./launch-version";
import { Leases } from "./lease";
import { describeGroup, type GroupInstance, listGroup, type Listing } from "./listing";
import type { Run } from "./relay";
import { runScript } from "./run-command";
import { paginateDescribeVolumes } from "./sdk";
import { chooseZone } from "./zones";

/** After this long, an instance that was launched and is not listed has been lost. */
const LISTING_LAG_MS = 60_000;

/** The most that one call may ask for. */
const MAX_LAUNCH = 100;

export const CHECK = "check the credentials, region, profile and roleArn";

export class InstanceGroup {
  readonly clients: Clients;
  readonly leases: Leases;
  /** Instances that this run launched or terminated, for as long as a listing may not show it. */
  private readonly launched = new Map<string, number>();
  private readonly terminated = new Set<string>();
  /** The last listing, and by how many instances the desired capacity was below it. */
  private listed?: Map<string, GroupInstance>;
  private shortfall = 0;
  private finished = false;
  /** A group takes one change of its capacity at a time. */
  private lastTermination: Promise<unknown> = Promise.resolve();

  constructor(
    private readonly place: Place,
    private readonly template: Template | undefined,
  ) {
    this.clients = createClients(place);
    this.leases = new Leases(this.clients.ssm, parameterName(place.group, "lease"));
  }

  /** The group and its members now. A listing from before this run's last launch would lead to a second one, so it is redone. */
  async list(): Promise<Listing> {
    const list = await eventually("the group to list its new instance", async () => {
      const { group, instances } = await listGroup(this.clients, this.place.group);
      const listed = new Set(instances.map(({ id }) => id));
      if ([...this.launched.keys()].some((id) => this.isYoung(id) && !listed.has(id))) return undefined;
      return { group, instances: instances.filter(({ id }) => !this.terminated.has(id)) };
    });
    if (list.group) this.requireOwn(list.group);
    this.listed = new Map(list.instances.map((instance) => [instance.id, instance]));
    this.shortfall = Math.max(0, this.listed.size - (list.group?.DesiredCapacity ?? 0));
    return list;
  }

  /** The group, if it is the one that the stack declared. */
  async ownGroup(): Promise<AutoScalingGroup> {
    const group = await describeGroup(this.clients, this.place.group);
    // One that was just made may not show yet.
    if (!group)
      throw new BlindError(`${this.where} has no group ${this.place.group}; ${CHECK}, or run pulumi refresh`);
    return this.requireOwn(group);
  }

  /** Which account the credentials lead to, as far as the stack says, for a message. */
  get where(): string {
    const { region, profile, roleArn } = this.place;
    const identity = roleArn ?? (profile ? `the profile ${profile}` : "the default credentials");
    return `the account of ${identity} in ${region}`;
  }

  /** A rollout that ends early leaves the group on the last template that worked. */
  async lease(): Promise<Lease | undefined> {
    const lease = await this.leases.take();
    const wanted = this.template?.launchTemplateVersion;
    if (!lease || wanted === undefined) return lease;
    const leave = async (): Promise<void> => {
      const [{ group, instances }] = await Promise.all([this.list(), lease.check()]);
      if (group) await holdBack(this.clients, group, wanted, instances);
    };
    return {
      check: () => lease.check(),
      release: async () => {
        // The rollout's own failure matters more.
        if (!this.finished) await leave().catch(() => undefined);
        await lease.release();
      },
    };
  }

  /**
   * Balances the zones as they will be once the instances in `vacated` zones are gone. Raising the desired
   * capacity instead would let the group pick the zone, and would hide a launch error.
   */
  async launch(count: number, vacated: (string | undefined)[]): Promise<void> {
    const version = this.template?.launchTemplateVersion ?? "";
    if (!(await advance(this.clients, await this.ownGroup(), version)))
      throw new FatalError(
        `${this.place.group} has a later template than this update wrote; run pulumi up --refresh`,
      );
    const group = await eventually(`the group to use version ${version} of its launch template`, async () => {
      const current = await this.ownGroup();
      return current.LaunchTemplate?.Version === version && current;
    });
    const { instances } = await this.list();
    const occupied = instances.map((instance) => instance.zone);
    const wanted = new Map<string, number>();
    for (let index = 0; index < count; index++) {
      const zone = chooseZone(group.AvailabilityZones ?? [], occupied, vacated[index]) ?? "";
      const gone = occupied.indexOf(vacated[index] ?? "");
      occupied.splice(gone, gone < 0 ? 0 : 1, zone);
      wanted.set(zone, (wanted.get(zone) ?? 0) + 1);
    }
    for (const [zone, capacity] of wanted) {
      const { Instances = [], Errors = [] } = await this.clients.autoScaling.launchInstances({
        AutoScalingGroupName: this.place.group,
        RequestedCapacity: Math.min(capacity, MAX_LAUNCH),
        AvailabilityZones: [zone],
        RetryStrategy: "none",
        ClientToken: randomUUID(),
      });
      const ids = Instances.flatMap(({ InstanceIds = [] }) => InstanceIds);
      if (ids.length === 0) {
        const reasons = Errors.map(({ ErrorCode, ErrorMessage }) => `${ErrorCode}: ${ErrorMessage}`);
        throw new Error(`EC2 launched nothing in ${zone} (${reasons.join("; ")})`);
      }
      for (const id of ids) this.launched.set(id, Date.now());
    }
    await holdBack(this.clients, group, version, instances);
    await this.list();
  }

  /** Whether this run launched it. */
  isOwnLaunch(id: string): boolean {
    return this.launched.has(id);
  }

  /**
   * For an instance that has handed over all that it held. Its disk goes with it, unless it is to be kept. It
   * goes by the last listing, so that a pool's retirement does not list the pool once for each worker.
   */
  async terminate(InstanceId: string, keepDisk: boolean): Promise<void> {
    if (!this.listed) await this.list();
    const instance = this.listed?.get(InstanceId)?.instance;
    if (!instance) return;
    // If someone has lowered the desired capacity, this instance is already beyond it.
    const beyond = this.shortfall > 0;
    if (beyond) this.shortfall -= 1;
    await this.clients.ec2.modifyInstanceAttribute({
      InstanceId,
      BlockDeviceMappings: [{ DeviceName: instance.RootDeviceName, Ebs: { DeleteOnTermination: !keepDisk } }],
    });
    const turn = this.lastTermination.then(() =>
      this.clients.autoScaling.terminateInstanceInAutoScalingGroup({
        InstanceId,
        ShouldDecrementDesiredCapacity: !beyond,
      }),
    );
    this.lastTermination = turn.catch(() => undefined);
    await turn;
    this.listed?.delete(InstanceId);
    this.launched.delete(InstanceId);
    this.terminated.add(InstanceId);
  }

  /** After a rollout that succeeded: the group wants this many members, and replaces them from the template. */
  async finish(group: AutoScalingGroup, DesiredCapacity: number): Promise<void> {
    if (this.template) await advance(this.clients, group, this.template.launchTemplateVersion);
    this.finished = true;
    if (group.DesiredCapacity === DesiredCapacity) return;
    await this.clients.autoScaling.setDesiredCapacity({
      AutoScalingGroupName: this.place.group,
      DesiredCapacity,
    });
  }

  async deleteDisks(): Promise<void> {
    const { ec2 } = this.clients;
    const { group } = this.place;
    await eventually(`the disks of ${group} to be detached`, async () => {
      const Filters = [{ Name: `tag:${CLUSTER_TAG}`, Values: [group] }];
      let attached = false;
      for await (const { Volumes = [] } of paginateDescribeVolumes({ client: ec2 }, { Filters })) {
        attached ||= Volumes.some(({ State }) => State === "in-use");
        for (const { VolumeId } of Volumes.filter(({ State }) => State === "available")) {
          await ec2.deleteVolume({ VolumeId }).catch(tolerate("InvalidVolume.NotFound"));
        }
      }
      return !attached;
    });
  }

  /** What `read` gives or, for an image that cannot boot or has no agent, the instance's console. */
  async logs(InstanceId: string, read: () => Promise<string>): Promise<string> {
    try {
      return await read();
    } catch (error) {
      const { Output = "" } = await this.clients.ec2.getConsoleOutput({ InstanceId, Latest: true });
      const lines = Buffer.from(Output, "base64").toString().trimEnd().split(/\r?\n/);
      return [`(${(error as Error).message}, so this is its console)`, ...lines.slice(-40)].join("\n");
    }
  }

  idOf({ name }: { name: string }): string {
    const id = instanceIdOf(this.place.label, name);
    if (!id) throw new FatalError(`${name} is not a member of ${this.place.group}`);
    return id;
  }

  runner(id: string): Run {
    return (script, timeoutMs) =>
      runScript(this.clients.ssm, id, script, timeoutMs).catch((error) => {
        // The policy goes by the instance's tags, which IAM may see later than EC2 does.
        const early = error instanceof BlindError && error.lasting && this.isYoung(id);
        throw early ? new BlindError(error.message, { cause: error }) : error;
      });
  }

  close(): void {
    Object.values(this.clients).forEach((client) => client.destroy());
  }

  private isYoung(id: string): boolean {
    return Date.now() - (this.launched.get(id) ?? 0) < LISTING_LAG_MS;
  }

  private requireOwn(group: AutoScalingGroup): AutoScalingGroup {
    const expected = this.template?.groupArn ?? group.AutoScalingGroupARN;
    if (group.AutoScalingGroupARN === expected) return group;
    throw new BlindError(
      `the credentials reach ${group.AutoScalingGroupARN}, but the stack has ${expected}; ${CHECK}, or run pulumi refresh`,
      { lasting: true },
    );
  }
}
