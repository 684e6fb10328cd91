/** A cluster's instances, as the rollout sees and changes them. */
import { BlindError, FatalError, rethrowIfBlind } from "../../../model/errors";
import type { Machine } from "../../../model/machine";
import type { GenesisRecord, StoredRecord } from "../../../model/record";
import type {
  ApiRequest,
  ApiResponse,
  Lease,
  Repair,
  ServerBackend,
  ServerBackendOptions,
} from "../../../rollout/backend";
import { type ApiClient, apiClient } from "../../../rollout/http";
import type { SnapshotStore, SnapshotTool } from "../../../rollout/snapshots/store";
import {
  clusterIdOf,
  instanceIdOf,
  type Location,
  memberName,
  parameterName,
  type Template,
} from "../layout";
import { type Condition, Host } from "./host";
import { CHECK, InstanceGroup } from "./instance-group";
import { awaitTermination, describeGroup, dyingIds, type GroupInstance } from "./listing";
import { RecordStore } from "./record-store";
import { Relay } from "./relay";
import { Undelivered } from "./run-command";
import { requireRoute, requireUnhealthy } from "./silence";
import { restorations, withdraw } from "./targets";

export function connect(options: ServerBackendOptions<Location, Template>): ServerBackend {
  return new AwsServers(options);
}

const PRESUMED: Condition = { state: "running", blank: false };

class AwsServers implements ServerBackend {
  readonly replacement = "surge";
  readonly pollMs = 2000;
  readonly checksPrograms = true;

  private readonly location: Location;
  private readonly instanceGroup: InstanceGroup;
  private readonly records: RecordStore;
  private readonly direct?: ApiClient;
  private readonly relays = new Map<string, Relay>();
  /** Members that answered their last call. They are running, so a listing need not spend a command on them. */
  private readonly answering = new Set<string>();
  /** What each instance last said about itself. */
  private readonly conditions = new Map<string, Condition>();
  private listed: string[] = [];
  /** This run has launched a successor, for which no member has retired yet. */
  private replacing = false;

  constructor(private readonly options: ServerBackendOptions<Location, Template>) {
    this.location = options.location;
    this.instanceGroup = new InstanceGroup(this.location, options.template);
    this.records = new RecordStore(
      this.instanceGroup.clients.ssm,
      parameterName(this.location.group, "genesis"),
    );
    if (this.location.access === "direct") this.direct = apiClient(options.access);
  }

  async preflight(): Promise<string[]> {
    return [];
  }

  async list(): Promise<Machine[]> {
    const { scheme, label, apiPort, peerPort } = this.location;
    const { group, instances } = await this.instanceGroup.list();
    if (!group && this.options.formed && (await this.readRecord()).phase === "missing") {
      throw new BlindError(
        `${this.instanceGroup.where} has neither the group ${this.location.group} nor its genesis record; ${CHECK}, ` +
          'and if they are right see "Between runs" in docs/aws.md',
        { lasting: true },
      );
    }
    this.listed = instances.map(({ id }) => id);
    return Promise.all(
      instances.map(async (instance, ordinal) => ({
        name: memberName(label, instance.id),
        ordinal,
        zone: instance.zone,
        ...(await this.describe(instance)),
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
    const id = this.instanceGroup.idOf(machine);
    try {
      const response = await (this.direct?.request(machine.address, request) ??
        this.relay(machine).request(request));
      this.answering.add(id);
      return response;
    } catch (error) {
      this.answering.delete(id);
      await this.requireSilence(machine, error);
      throw error;
    }
  }

  listFiles(machine: Machine, directory: string): Promise<string[]> {
    return this.host(this.instanceGroup.idOf(machine)).listFiles(directory);
  }

  writeFile(machine: Machine, path: string, text: string): Promise<void> {
    return this.host(this.instanceGroup.idOf(machine)).writeFile(path, text);
  }

  async store(tool: SnapshotTool): Promise<SnapshotStore> {
    const { BucketStore } = await import("./snapshots.js");
    return new BucketStore(this.location, this.instanceGroup, this.options.access, tool);
  }

  logs(machine: Machine): Promise<string> {
    const id = this.instanceGroup.idOf(machine);
    return this.instanceGroup.logs(id, () => this.host(id).logs());
  }

  lease(): Promise<Lease | undefined> {
    return this.instanceGroup.lease();
  }

  async writeRecord(record: GenesisRecord, basis?: StoredRecord): Promise<void> {
    await this.instanceGroup.ownGroup();
    await this.records.write(record, basis);
  }

  async add(replaces?: Machine): Promise<void> {
    await this.instanceGroup.launch(1, [replaces?.zone]);
    this.replacing = replaces !== undefined;
  }

  async start(machine: Machine): Promise<void> {
    await this.instanceGroup.ownGroup();
    await this.host(this.instanceGroup.idOf(machine)).start();
  }

  restart(): Promise<void> {
    return Promise.reject(new FatalError("an instance is replaced, never restarted"));
  }

  async drain(machine: Machine): Promise<boolean> {
    return withdraw(
      this.instanceGroup.clients,
      await this.instanceGroup.ownGroup(),
      this.instanceGroup.idOf(machine),
    );
  }

  async retire(machine: Machine): Promise<void> {
    await this.drain(machine);
    // Only a member that has a successor, or a newcomer that is discarded, gives up a disk that was not asked for.
    const spare =
      this.replacing || machine.blank || this.instanceGroup.isOwnLaunch(this.instanceGroup.idOf(machine));
    await this.end(machine, !spare && !this.options.template?.deleteData);
    this.replacing = false;
  }

  async halt(machines: Machine[], keep?: string): Promise<void> {
    // An update that was killed may have left some on their way out, whose servers were never stopped.
    await awaitTermination(this.instanceGroup.clients, dyingIds(await this.instanceGroup.ownGroup()));
    this.answering.clear();
    await Promise.all(
      machines.map((machine) =>
        machine.name === keep
          ? this.host(this.instanceGroup.idOf(machine)).stop()
          : this.end(machine, !machine.blank),
      ),
    );
  }

  async repairs(): Promise<Repair[]> {
    const group = await describeGroup(this.instanceGroup.clients, this.location.group);
    return group
      ? [...(await restorations(this.instanceGroup.clients, group)), ...(await this.markings())]
      : [];
  }

  /** Leaves the group wanting exactly the members that the rollout ended with, all behind the address. */
  async tidy(): Promise<void> {
    const group = await this.instanceGroup.ownGroup();
    const Instances = group.Instances?.filter(({ InstanceId = "" }) => this.listed.includes(InstanceId));
    for (const repair of await restorations(this.instanceGroup.clients, { ...group, Instances }))
      await repair.run();
    await this.instanceGroup.finish(group, this.listed.length);
  }

  async teardown({ deleteData }: { deleteData: boolean }): Promise<void> {
    if (deleteData) await this.instanceGroup.deleteDisks();
    if (this.location.recoverable) await (await import("./snapshots.js")).dropIfEmpty(this.location);
    await this.instanceGroup.clients.ssm.deleteParameters({
      Names: [parameterName(this.location.group, "genesis")],
    });
    this.instanceGroup.leases.end();
  }

  async close(): Promise<void> {
    this.instanceGroup.close();
    await this.direct?.close();
  }

  /** Termination takes a while, and a leader adds back any server that is still alive in gossip, so it is stopped first. */
  private async end(machine: Machine, keepDisk: boolean): Promise<void> {
    const id = this.instanceGroup.idOf(machine);
    const stopped = await this.host(id).tryToStop();
    await this.instanceGroup.terminate(id, keepDisk);
    if (!stopped) await awaitTermination(this.instanceGroup.clients, [id]);
  }

  private async describe({ id, on }: GroupInstance): Promise<Pick<Machine, "state" | "blank" | "dataFault">> {
    if (!on) return { state: "failed", blank: false };
    const { state, blank, owner, deleted } = await this.condition(id);
    const foreign = owner !== undefined && owner !== clusterIdOf(this.location.group);
    if (!foreign && !deleted) return { state, blank };
    const place = `${this.host(id).data} on ${id}`;
    return { state, blank: false, dataFault: { kind: foreign ? "foreign" : "deleted", place } };
  }

  /** An instance that takes no command is presumed to be on its way up, with data. */
  private async condition(id: string): Promise<Condition> {
    if (this.answering.has(id)) return { ...this.conditions.get(id), ...PRESUMED };
    try {
      const condition = await this.host(id).condition();
      this.conditions.set(id, condition);
      return condition;
    } catch (error) {
      // With direct access the member itself is asked, so Run Command may be denied.
      if (!(this.direct && error instanceof BlindError && error.lasting)) rethrowIfBlind(error);
      return PRESUMED;
    }
  }

  /** Throws a `BlindError` if the call failed for a cause other than the member. */
  private async requireSilence(machine: Machine, error: unknown): Promise<void> {
    const witness = (): Promise<void> => requireUnhealthy(this.instanceGroup, machine, error);
    if (this.direct) await requireRoute(machine, this.host(this.instanceGroup.idOf(machine)), witness);
    else if (error instanceof Undelivered) await witness();
  }

  /** An instance from before there were marks gets the check while it runs, which restarts nobody. */
  private async markings(): Promise<Repair[]> {
    if (this.listed.length === 0) await this.list();
    return this.listed.flatMap((id) => {
      const { unguarded, state, blank, deleted } = this.conditions.get(id) ?? PRESUMED;
      if (!unguarded || state !== "running" || blank || deleted) return [];
      return {
        description: `mark the data of ${memberName(this.location.label, id)} as this cluster's`,
        run: async () => {
          await this.host(id).guard(clusterIdOf(this.location.group));
          this.conditions.delete(id);
        },
      };
    });
  }

  private host(id: string): Host {
    return new Host(this.instanceGroup.runner(id), this.location, id);
  }

  private relay(machine: Machine): Relay {
    const relay =
      this.relays.get(machine.name) ??
      new Relay(
        this.instanceGroup.runner(this.instanceGroup.idOf(machine)),
        machine.address,
        this.options.access,
      );
    this.relays.set(machine.name, relay);
    return relay;
  }
}
