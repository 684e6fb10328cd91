/** A cluster's instances, as the rollout sees and changes them. */
import { randomUUID } from "node:crypto";
import type { AutoScalingGroup } from "@aws-sdk/client-auto-scaling";
import { paginateDescribeVolumes } from "@aws-sdk/client-ec2";
import { FatalError } from "../../quorum/errors";
import type { ApiRequest, ApiResponse, Fleet, FleetOptions, Lease, Machine } from "../../quorum/fleet";
import { type ApiClient, apiClient } from "../../quorum/http";
import type { GenesisRecord, StoredRecord } from "../../quorum/record";
import { type Clients, createClients, eventually, tolerate } from "./clients";
import { type Condition, Host } from "./host";
import { CLUSTER_TAG, type Location, type Template, instanceIdOf, memberName, parameterName } from "./layout";
import { Leases } from "./lease";
import { RecordStore } from "./record-store";
import { Relay, type Run } from "./relay";
import { type Enlisted, describeGroup, readRoster } from "./roster";
import { runScript } from "./run-command";
import { type Repair, restorations, withdraw } from "./targets";
import { chooseZone } from "./zones";

export function connect(options: FleetOptions<Location, Template>): Fleet {
  return new AwsFleet(options);
}

const PRESUMED: Condition = { state: "running", blank: false };

/** After this long, an instance that was launched and is not listed has been lost. */
const LISTING_LAG_MS = 60_000;

class AwsFleet implements Fleet {
  readonly replacement = "surge";
  readonly pollMs = 2000;
  readonly checksPrograms = true;

  private readonly location: Location;
  private readonly clients: Clients;
  private readonly records: RecordStore;
  private readonly leases: Leases;
  private readonly direct?: ApiClient;
  private readonly relays = new Map<string, Relay>();
  /** Members that answered their last call. They are running, so a listing need not spend a command on them. */
  private readonly answering = new Set<string>();
  /** Instances that this run launched or terminated, for as long as a listing may not show it. */
  private readonly launched = new Map<string, number>();
  private readonly terminated = new Set<string>();
  private listed: string[] = [];

  constructor(private readonly options: FleetOptions<Location, Template>) {
    this.location = options.location;
    this.clients = createClients(this.location);
    this.records = new RecordStore(this.clients.ssm, parameterName(this.location.group, "genesis"));
    this.leases = new Leases(this.clients.ssm, parameterName(this.location.group, "lease"));
    if (this.location.access === "direct") this.direct = apiClient(options.access);
  }

  async preflight(): Promise<string[]> {
    return [];
  }

  async list(): Promise<Machine[]> {
    const { scheme, label, apiPort, peerPort } = this.location;
    const instances = await this.instances();
    this.listed = instances.map(({ id }) => id);
    return Promise.all(
      instances.map(async (instance, ordinal) => ({
        name: memberName(label, instance.id),
        ordinal,
        zone: instance.zone,
        ...(await this.condition(instance)),
        revision: instance.revision,
        version: instance.version,
        address: `${scheme}://${instance.ip}:${apiPort}`,
        peerAddress: `${instance.ip}:${peerPort}`,
      })),
    );
  }

  owns(name: string): boolean {
    return instanceIdOf(this.location.label, name) !== undefined;
  }

  readRecord(): Promise<StoredRecord> {
    return this.records.read();
  }

  async request(machine: Machine, request: ApiRequest): Promise<ApiResponse> {
    const id = this.idOf(machine);
    try {
      const response = await (this.direct?.request(machine.address, request) ??
        this.relay(machine).request(request));
      this.answering.add(id);
      return response;
    } catch (error) {
      this.answering.delete(id);
      throw error;
    }
  }

  listFiles(machine: Machine, directory: string): Promise<string[]> {
    return this.host(this.idOf(machine)).listFiles(directory);
  }

  async logs(machine: Machine): Promise<string> {
    const InstanceId = this.idOf(machine);
    try {
      return await this.host(InstanceId).logs();
    } catch (error) {
      // An image that cannot boot, or has no agent, still writes to its console.
      const { Output = "" } = await this.clients.ec2.getConsoleOutput({ InstanceId, Latest: true });
      const lines = Buffer.from(Output, "base64").toString().trimEnd().split(/\r?\n/);
      return [`(${(error as Error).message}, so this is its console)`, ...lines.slice(-40)].join("\n");
    }
  }

  lease(): Promise<Lease | undefined> {
    return this.leases.take();
  }

  async writeRecord(record: GenesisRecord): Promise<void> {
    await this.ownGroup();
    await this.records.write(record);
  }

  /** Raising the desired capacity instead would let the group pick the zone, and would hide a launch error. */
  async add(replaces?: Machine): Promise<void> {
    const version = this.options.template?.launchTemplateVersion;
    const group = await eventually(`the group to use version ${version} of its launch template`, async () => {
      const current = await this.ownGroup();
      return current.LaunchTemplate?.Version === version && current;
    });
    const occupied = (await this.instances()).map((instance) => instance.zone);
    const zone = chooseZone(group.AvailabilityZones ?? [], occupied, replaces?.zone) ?? "";
    const { Instances = [], Errors = [] } = await this.clients.autoScaling.launchInstances({
      AutoScalingGroupName: this.location.group,
      RequestedCapacity: 1,
      AvailabilityZones: [zone],
      RetryStrategy: "none",
      ClientToken: randomUUID(),
    });
    const id = Instances[0]?.InstanceIds?.[0];
    if (!id) {
      const reasons = Errors.map(({ ErrorCode, ErrorMessage }) => `${ErrorCode}: ${ErrorMessage}`);
      throw new Error(`EC2 launched nothing in ${zone} (${reasons.join("; ")})`);
    }
    this.launched.set(id, Date.now());
    await this.instances();
  }

  async start(machine: Machine): Promise<void> {
    await this.ownGroup();
    await this.host(this.idOf(machine)).start();
  }

  restart(): Promise<void> {
    return Promise.reject(new FatalError("an instance is replaced, never restarted"));
  }

  async drain(machine: Machine): Promise<boolean> {
    return withdraw(this.clients, await this.ownGroup(), this.idOf(machine));
  }

  async retire(machine: Machine): Promise<void> {
    const InstanceId = this.idOf(machine);
    await this.drain(machine);
    // Termination takes a while, and a leader adds back any server that is still alive in gossip.
    await this.host(InstanceId)
      .stop()
      .catch(() => undefined);
    const { group, instances } = await readRoster(this.clients, this.location.group);
    const instance = instances.find(({ id }) => id === InstanceId)?.instance;
    if (!instance) return;
    await this.clients.ec2.modifyInstanceAttribute({
      InstanceId,
      BlockDeviceMappings: [{ DeviceName: instance.RootDeviceName, Ebs: { DeleteOnTermination: true } }],
    });
    await this.clients.autoScaling.terminateInstanceInAutoScalingGroup({
      InstanceId,
      // If someone has lowered the desired capacity, this instance is already beyond it.
      ShouldDecrementDesiredCapacity: (group?.DesiredCapacity ?? 0) >= instances.length,
    });
    this.launched.delete(InstanceId);
    this.terminated.add(InstanceId);
  }

  async repairs(): Promise<Repair[]> {
    const group = await describeGroup(this.clients, this.location.group);
    return group ? restorations(this.clients, group) : [];
  }

  /** Leaves the group wanting exactly the members that the rollout ended with, all behind the address. */
  async tidy(): Promise<void> {
    const group = await this.ownGroup();
    const Instances = group.Instances?.filter(({ InstanceId = "" }) => this.listed.includes(InstanceId));
    for (const repair of await restorations(this.clients, { ...group, Instances })) await repair.run();
    if (group.DesiredCapacity === this.listed.length) return;
    await this.clients.autoScaling.setDesiredCapacity({
      AutoScalingGroupName: this.location.group,
      DesiredCapacity: this.listed.length,
    });
  }

  async teardown({ deleteData }: { deleteData: boolean }): Promise<void> {
    const { ec2, ssm } = this.clients;
    const { group } = this.location;
    if (deleteData) {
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
    await ssm.deleteParameters({ Names: [parameterName(group, "genesis")] });
    this.leases.end();
  }

  async close(): Promise<void> {
    Object.values(this.clients).forEach((client) => client.destroy());
    await this.direct?.close();
  }

  /** The members now. A listing from before this run's last launch would lead to a second one, so it is redone. */
  private instances(): Promise<Enlisted[]> {
    return eventually("the group to list its new instance", async () => {
      const { instances } = await readRoster(this.clients, this.location.group);
      const awaited = [...this.launched].filter(([, at]) => Date.now() - at < LISTING_LAG_MS);
      if (awaited.some(([id]) => !instances.some((instance) => instance.id === id))) return undefined;
      return instances.filter(({ id }) => !this.terminated.has(id));
    });
  }

  /** An instance that cannot be asked is presumed to be on its way up, with data. */
  private async condition({ id, on }: Enlisted): Promise<Condition> {
    if (!on) return { state: "failed", blank: false };
    if (this.answering.has(id)) return PRESUMED;
    return this.host(id)
      .condition()
      .catch(() => PRESUMED);
  }

  /** The group, if it is the one that the stack declared. */
  private async ownGroup(): Promise<AutoScalingGroup> {
    const expected = this.options.template?.groupArn;
    const group = await describeGroup(this.clients, this.location.group);
    if (!group)
      throw new Error(
        `there is no group ${this.location.group}; check the credentials, or run pulumi refresh`,
      );
    if (expected !== undefined && group.AutoScalingGroupARN !== expected) {
      throw new FatalError(
        `the credentials reach ${group.AutoScalingGroupARN}, but the stack has ${expected}; ` +
          "check region, profile and roleArn, or run pulumi refresh",
      );
    }
    return group;
  }

  private idOf({ name }: Machine): string {
    const id = instanceIdOf(this.location.label, name);
    if (!id) throw new FatalError(`${name} is not a member of ${this.location.group}`);
    return id;
  }

  private runner(id: string): Run {
    return (script, timeoutMs) => runScript(this.clients.ssm, id, script, timeoutMs);
  }

  private host(id: string): Host {
    return new Host(this.runner(id), this.location, id);
  }

  private relay(machine: Machine): Relay {
    const relay =
      this.relays.get(machine.name) ??
      new Relay(this.runner(this.idOf(machine)), machine.address, this.options.access);
    this.relays.set(machine.name, relay);
    return relay;
  }
}
