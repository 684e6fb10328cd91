/** A cluster's instances, as the rollout sees and changes them. */
import { FatalError } from "../../quorum/errors";
import type { ApiRequest, ApiResponse, Fleet, FleetOptions, Lease, Machine } from "../../quorum/fleet";
import { type ApiClient, apiClient } from "../../quorum/http";
import type { GenesisRecord, StoredRecord } from "../../quorum/record";
import type { Archive, SnapshotTool } from "../../quorum/snapshots/archive";
import { type Condition, Host } from "./host";
import { type Location, type Template, instanceIdOf, memberName, parameterName } from "./layout";
import { RecordStore } from "./record-store";
import { Relay } from "./relay";
import { type Enlisted, describeGroup } from "./roster";
import { Squad } from "./squad";
import { type Repair, restorations, withdraw } from "./targets";

export function connect(options: FleetOptions<Location, Template>): Fleet {
  return new AwsFleet(options);
}

const PRESUMED: Condition = { state: "running", blank: false };

class AwsFleet implements Fleet {
  readonly replacement = "surge";
  readonly pollMs = 2000;
  readonly checksPrograms = true;

  private readonly location: Location;
  private readonly squad: Squad;
  private readonly records: RecordStore;
  private readonly direct?: ApiClient;
  private readonly relays = new Map<string, Relay>();
  /** Members that answered their last call. They are running, so a listing need not spend a command on them. */
  private readonly answering = new Set<string>();
  private listed: string[] = [];

  constructor(private readonly options: FleetOptions<Location, Template>) {
    this.location = options.location;
    this.squad = new Squad(this.location, options.template);
    this.records = new RecordStore(this.squad.clients.ssm, parameterName(this.location.group, "genesis"));
    if (this.location.access === "direct") this.direct = apiClient(options.access);
  }

  async preflight(): Promise<string[]> {
    return [];
  }

  async list(): Promise<Machine[]> {
    const { scheme, label, apiPort, peerPort } = this.location;
    const instances = await this.squad.instances();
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
    const id = this.squad.idOf(machine);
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
    return this.host(this.squad.idOf(machine)).listFiles(directory);
  }

  writeFile(machine: Machine, path: string, text: string): Promise<void> {
    return this.host(this.squad.idOf(machine)).writeFile(path, text);
  }

  async archive(tool: SnapshotTool): Promise<Archive> {
    const { BucketArchive } = await import("./archive.js");
    return new BucketArchive(this.location, this.squad, this.options.access, tool);
  }

  logs(machine: Machine): Promise<string> {
    const id = this.squad.idOf(machine);
    return this.squad.logs(id, () => this.host(id).logs());
  }

  lease(): Promise<Lease | undefined> {
    return this.squad.leases.take();
  }

  async writeRecord(record: GenesisRecord): Promise<void> {
    await this.squad.ownGroup();
    await this.records.write(record);
  }

  add(replaces?: Machine): Promise<void> {
    return this.squad.launch(1, [replaces?.zone]);
  }

  async start(machine: Machine): Promise<void> {
    await this.squad.ownGroup();
    await this.host(this.squad.idOf(machine)).start();
  }

  restart(): Promise<void> {
    return Promise.reject(new FatalError("an instance is replaced, never restarted"));
  }

  async drain(machine: Machine): Promise<boolean> {
    return withdraw(this.squad.clients, await this.squad.ownGroup(), this.squad.idOf(machine));
  }

  async retire(machine: Machine): Promise<void> {
    await this.drain(machine);
    await this.end(machine, false);
  }

  async halt(machines: Machine[], keep?: string): Promise<void> {
    await this.squad.ownGroup();
    this.answering.clear();
    await Promise.all(
      machines.map((machine) =>
        machine.name === keep
          ? this.host(this.squad.idOf(machine)).stop()
          : this.end(machine, !machine.blank),
      ),
    );
  }

  async repairs(): Promise<Repair[]> {
    const group = await describeGroup(this.squad.clients, this.location.group);
    return group ? restorations(this.squad.clients, group) : [];
  }

  /** Leaves the group wanting exactly the members that the rollout ended with, all behind the address. */
  async tidy(): Promise<void> {
    const group = await this.squad.ownGroup();
    const Instances = group.Instances?.filter(({ InstanceId = "" }) => this.listed.includes(InstanceId));
    for (const repair of await restorations(this.squad.clients, { ...group, Instances })) await repair.run();
    await this.squad.holdCapacity(group, this.listed.length);
  }

  async teardown({ deleteData }: { deleteData: boolean }): Promise<void> {
    if (deleteData) await this.squad.deleteDisks();
    if (this.location.recoverable) await (await import("./archive.js")).dropIfEmpty(this.location);
    await this.squad.clients.ssm.deleteParameters({ Names: [parameterName(this.location.group, "genesis")] });
    this.squad.leases.end();
  }

  async close(): Promise<void> {
    this.squad.close();
    await this.direct?.close();
  }

  /** Termination takes a while, and a leader adds back any server that is still alive in gossip, so it is stopped first. */
  private async end(machine: Machine, keepDisk: boolean): Promise<void> {
    const id = this.squad.idOf(machine);
    await this.host(id)
      .stop()
      .catch(() => undefined);
    await this.squad.terminate(id, keepDisk);
  }

  /** An instance that cannot be asked is presumed to be on its way up, with data. */
  private async condition({ id, on }: Enlisted): Promise<Condition> {
    if (!on) return { state: "failed", blank: false };
    if (this.answering.has(id)) return PRESUMED;
    return this.host(id)
      .condition()
      .catch(() => PRESUMED);
  }

  private host(id: string): Host {
    return new Host(this.squad.runner(id), this.location, id);
  }

  private relay(machine: Machine): Relay {
    const relay =
      this.relays.get(machine.name) ??
      new Relay(this.squad.runner(this.squad.idOf(machine)), machine.address, this.options.access);
    this.relays.set(machine.name, relay);
    return relay;
  }
}
