/** The instances of one Auto Scaling group, as a rollout lists, launches, reaches and terminates them. */
import { randomUUID } from "node:crypto";
import type { AutoScalingGroup } from "@aws-sdk/client-auto-scaling";
import { paginateDescribeVolumes } from "@aws-sdk/client-ec2";
import { FatalError } from "../../quorum/errors";
import { type Clients, createClients, eventually, tolerate } from "./clients";
import { CLUSTER_TAG, instanceIdOf, parameterName, type Place, type Template } from "./layout";
import { Leases } from "./lease";
import type { Run } from "./relay";
import { describeGroup, type Enlisted, readRoster } from "./roster";
import { runScript } from "./run-command";
import { chooseZone } from "./zones";

/** After this long, an instance that was launched and is not listed has been lost. */
const LISTING_LAG_MS = 60_000;

/** The most that one call may ask for. */
const MAX_LAUNCH = 100;

export class Squad {
  readonly clients: Clients;
  readonly leases: Leases;
  /** Instances that this run launched or terminated, for as long as a listing may not show it. */
  private readonly launched = new Map<string, number>();
  private readonly terminated = new Set<string>();
  /** Each termination looks at the desired capacity that the last one left. */
  private lastTermination: Promise<unknown> = Promise.resolve();

  constructor(
    private readonly place: Place,
    private readonly template: Template | undefined,
  ) {
    this.clients = createClients(place);
    this.leases = new Leases(this.clients.ssm, parameterName(place.group, "lease"));
  }

  /** The members now. A listing from before this run's last launch would lead to a second one, so it is redone. */
  instances(): Promise<Enlisted[]> {
    return eventually("the group to list its new instance", async () => {
      const { instances } = await readRoster(this.clients, this.place.group);
      const listed = new Set(instances.map(({ id }) => id));
      const awaited = [...this.launched].filter(([, at]) => Date.now() - at < LISTING_LAG_MS);
      if (awaited.some(([id]) => !listed.has(id))) return undefined;
      return instances.filter(({ id }) => !this.terminated.has(id));
    });
  }

  /** The group, if it is the one that the stack declared. */
  async ownGroup(): Promise<AutoScalingGroup> {
    const expected = this.template?.groupArn;
    const group = await describeGroup(this.clients, this.place.group);
    if (!group)
      throw new Error(`there is no group ${this.place.group}; check the credentials, or run pulumi refresh`);
    if (expected !== undefined && group.AutoScalingGroupARN !== expected) {
      throw new FatalError(
        `the credentials reach ${group.AutoScalingGroupARN}, but the stack has ${expected}; ` +
          "check region, profile and roleArn, or run pulumi refresh",
      );
    }
    return group;
  }

  /**
   * Balances the zones as they will be once the instances in `vacated` zones are gone. Raising the desired
   * capacity instead would let the group pick the zone, and would hide a launch error.
   */
  async launch(count: number, vacated: (string | undefined)[]): Promise<void> {
    const version = this.template?.launchTemplateVersion;
    const group = await eventually(`the group to use version ${version} of its launch template`, async () => {
      const current = await this.ownGroup();
      return current.LaunchTemplate?.Version === version && current;
    });
    const occupied = (await this.instances()).map((instance) => instance.zone);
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
    await this.instances();
  }

  /** For an instance that has handed over all that it held. Its disk goes with it, unless it is to be kept. */
  terminate(InstanceId: string, keepDisk: boolean = false): Promise<void> {
    const turn = this.lastTermination.then(async () => {
      const { group, instances } = await readRoster(this.clients, this.place.group);
      const instance = instances.find(({ id }) => id === InstanceId)?.instance;
      if (!instance) return;
      await this.clients.ec2.modifyInstanceAttribute({
        InstanceId,
        BlockDeviceMappings: [
          { DeviceName: instance.RootDeviceName, Ebs: { DeleteOnTermination: !keepDisk } },
        ],
      });
      const staying = instances.filter(({ id }) => !this.terminated.has(id));
      await this.clients.autoScaling.terminateInstanceInAutoScalingGroup({
        InstanceId,
        // If someone has lowered the desired capacity, this instance is already beyond it.
        ShouldDecrementDesiredCapacity: (group?.DesiredCapacity ?? 0) >= staying.length,
      });
      this.launched.delete(InstanceId);
      this.terminated.add(InstanceId);
    });
    this.lastTermination = turn.catch(() => undefined);
    return turn;
  }

  async holdCapacity(group: AutoScalingGroup, DesiredCapacity: number): Promise<void> {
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
    return (script, timeoutMs) => runScript(this.clients.ssm, id, script, timeoutMs);
  }

  close(): void {
    Object.values(this.clients).forEach((client) => client.destroy());
  }
}
