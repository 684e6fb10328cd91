/** The instances of one Auto Scaling group, as a rollout lists, launches, reaches and terminates them. */
import type { AutoScalingGroup } from "@aws-sdk/client-auto-scaling";
import { BlindError, FatalError } from "../../../model/errors";
import { chooseZone } from "../../../model/zones";
import type { Lease } from "../../../rollout/backend";
import { eventually } from "../../../rollout/retry";
import { CLUSTER_TAG, memberIdOf, parameterName, type Place, type Template } from "../layout";
import { type Clients, createClients, tagList, tolerate } from "./clients";
import { CHECK } from "./identity";
import { advance, hasSubnets, holdBack, templateOf, useSubnets } from "./launch-version";
import { Launches } from "./launches";
import { Leases } from "./lease";
import { describeGroup, type GroupInstance, listGroup, type Listing } from "./listing";
import { readParameter } from "./record-store";
import type { Run } from "./relay";
import { runScript } from "./run-command";
import { paginateDescribeVolumes } from "./sdk";

/** A step goes by the observation that it was planned from, which is no older than this. */
const RECENT_MS = 10_000;

export class InstanceGroup {
  readonly clients: Clients;
  readonly leases: Leases;
  readonly launches: Launches;
  /** Between rollouts, the group launches only in these zones. Empty for all. */
  keepTo: string[] = [];
  /** Instances that this run terminated, which a listing may still show. */
  private readonly terminated = new Set<string>();
  /** The last listing, and by how many instances the desired capacity was below it. */
  private listed?: Map<string, GroupInstance>;
  private shortfall = 0;
  private seen?: { group?: AutoScalingGroup; at: number };
  private running: ReadonlySet<string> = new Set();
  private finished = false;
  /** A group takes one change of its capacity at a time. */
  private lastTermination: Promise<unknown> = Promise.resolve();

  /** `paced` is for a group that may be large. */
  constructor(
    private readonly place: Place,
    private readonly template: Template | undefined,
    paced: boolean = false,
  ) {
    this.clients = createClients(place, paced);
    this.leases = new Leases(
      this.clients.ssm,
      parameterName(place.group, "lease"),
      undefined,
      tagList(place),
    );
    this.launches = new Launches(this.clients, place);
  }

  /** `Backend.home`. */
  async home(existing: boolean): Promise<string> {
    const account = await this.clients.identity.account();
    if (this.place.home || !existing || (await describeGroup(this.clients, this.place.group))) return account;
    // A first update that failed has left no trace, and is tied to nothing yet.
    return (await readParameter(this.clients.ssm, parameterName(this.place.group, "lease"))).version > 0
      ? account
      : "";
  }

  /**
   * The group and its members now. `running` names those that have just been heard from. A listing from before this
   * run's last launch would lead to a second one, so it is redone.
   */
  async list(running: ReadonlySet<string> = this.running): Promise<Listing> {
    this.running = running;
    const known = [...(this.listed?.values() ?? [])].filter(
      ({ id, instance }) => running.has(id) && instance.State?.Name === "running",
    );
    const list = await eventually("the group to list its new instance", async () => {
      const { group, instances } = await listGroup(
        this.clients,
        this.place.group,
        new Map(known.map(({ id, instance }) => [id, instance])),
      );
      const { late, dead } = await this.launches.missingFrom(instances);
      if (group && dead.size > 0) throw await this.giveUp(group, instances, dead);
      return (
        late.length === 0 && { group, instances: instances.filter(({ id }) => !this.terminated.has(id)) }
      );
    });
    if (list.group) this.requireOwn(list.group);
    this.seen = { group: list.group, at: Date.now() };
    this.listed = new Map(list.instances.map((instance) => [instance.id, instance]));
    this.shortfall = Math.max(0, this.listed.size - (list.group?.DesiredCapacity ?? 0));
    return list;
  }

  /** The zones that have not turned this run down. */
  get zones(): string[] {
    const { subnets } = this.template ?? {};
    const all = subnets ? Object.keys(subnets) : (this.seen?.group?.AvailabilityZones ?? []);
    return all.filter((zone) => !this.launches.refusals.has(zone));
  }

  /** The same as `ownGroup`, as of the step's observation. */
  async recentGroup(): Promise<AutoScalingGroup> {
    const { group, at = 0 } = this.seen ?? {};
    return group && Date.now() - at < RECENT_MS ? group : this.ownGroup();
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
    const { region, profile, roleArn, home } = this.place;
    const identity = roleArn ?? (profile ? `the profile ${profile}` : "the credentials");
    return `the account ${home || `of ${identity}`} in ${region}`;
  }

  /** A rollout that ends early leaves the group on the last template that worked. */
  async lease(): Promise<Lease | undefined> {
    const lease = await this.leases.take();
    const wanted = this.template?.launchTemplateVersion;
    if (!lease || wanted === undefined) return lease;
    const leave = async (): Promise<void> => {
      const [{ group, instances }] = await Promise.all([this.list(), lease.check()]);
      if (!group) return;
      await holdBack(this.clients, group, wanted, instances);
      await useSubnets(this.clients, group, this.subnetsIn(this.keepTo));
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

  /** The zones for this many new members, which balance the others as they will be once those in `vacated` are gone. */
  chooseZones(count: number, present: string[], vacated: (string | undefined)[]): string[] {
    const { zones } = this;
    if (zones.length === 0) {
      const problem = [...this.launches.refusals.values()].join("; ");
      this.launches.refusals.clear();
      throw new Error(problem || `${this.place.group} has no zone to launch in`);
    }
    const occupied = [...present];
    return Array.from({ length: count }, (_, index) => {
      const zone = chooseZone(zones, occupied, vacated[index]) ?? "";
      const gone = occupied.indexOf(vacated[index] ?? "");
      occupied.splice(gone, gone < 0 ? 0 : 1, zone);
      return zone;
    });
  }

  /** Launches one instance in each. Raising the desired capacity instead would let the group pick the zone, and would hide an error. */
  async launch(zones: string[]): Promise<void> {
    const group = await this.readyToLaunch();
    const before = [...(this.listed?.values() ?? [])];
    try {
      for (const zone of new Set(zones))
        await this.launches.launch(zone, zones.filter((other) => other === zone).length);
    } finally {
      await holdBack(this.clients, group, this.template?.launchTemplateVersion ?? "", before);
      this.seen = this.seen && { ...this.seen, at: 0 };
    }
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
    this.launches.forget(InstanceId);
    this.terminated.add(InstanceId);
  }

  /** After a rollout that succeeded: the group wants this many members, and replaces them from the template. */
  async finish(group: AutoScalingGroup, DesiredCapacity: number): Promise<void> {
    if (this.template) await advance(this.clients, group, this.template.launchTemplateVersion);
    await useSubnets(this.clients, group, this.subnetsIn(this.keepTo));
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
    const id = memberIdOf(this.place.label, name);
    if (!id) throw new FatalError(`${name} is not a member of ${this.place.group}`);
    return id;
  }

  runner(id: string): Run {
    return (script, timeoutMs) =>
      runScript(this.clients.commands, id, script, timeoutMs).catch((error) => {
        // The policy goes by the instance's tags, which IAM may see later than EC2 does.
        const early = error instanceof BlindError && error.lasting && this.launches.isYoung(id);
        throw early ? new BlindError(error.message, { cause: error }) : error;
      });
  }

  close(): void {
    this.clients.close();
  }

  private subnetsIn(zones: string[]): string[] {
    const { subnets = {} } = this.template ?? {};
    const kept = zones.flatMap((zone) => subnets[zone] ?? []);
    return kept.length > 0 ? [...new Set(kept)] : Object.values(subnets);
  }

  /** Gives the group once it has this update's template, and all of its subnets. */
  private async readyToLaunch(): Promise<AutoScalingGroup> {
    const [version, subnetIds] = [this.template?.launchTemplateVersion ?? "", this.subnetsIn([])];
    const isReady = (group: AutoScalingGroup): boolean =>
      templateOf(group).Version === version && hasSubnets(group, subnetIds);
    const group = await this.recentGroup();
    if (isReady(group)) return group;
    if (!(await advance(this.clients, group, version)))
      throw new FatalError(
        `${this.place.group} has a later template than this update wrote; run pulumi up --refresh`,
      );
    await useSubnets(this.clients, group, subnetIds);
    return eventually(`the group to use version ${version} of its launch template`, async () => {
      const current = await this.ownGroup();
      return isReady(current) && current;
    });
  }

  /** The group would go on launching for the instances that died, and add members that nobody planned. */
  private async giveUp(
    group: AutoScalingGroup,
    alive: GroupInstance[],
    dead: Map<string, string>,
  ): Promise<Error> {
    const wanted = group.DesiredCapacity ?? 0;
    const planned = alive.filter(({ id }) => this.listed?.has(id) || this.launches.has(id));
    await this.clients.autoScaling.setDesiredCapacity({
      AutoScalingGroupName: this.place.group,
      DesiredCapacity: Math.min(wanted, Math.max(planned.length, wanted - dead.size)),
    });
    return this.launches.explain(dead);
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
