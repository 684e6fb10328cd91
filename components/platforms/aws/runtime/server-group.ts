/** A cluster's members in its group: listing, adding and ending them, with their data volumes where they have any. */
import type { AutoScalingGroup } from "@aws-sdk/client-auto-scaling";
import { isAhead } from "../../../model/version";
import { eventually } from "../../../rollout/retry";
import { type Location, type Template, VOLUME_DEVICE, VOLUME_TAG } from "../layout";
import { type DataVolume, DataVolumes } from "./data-volumes";
import { Host } from "./host";
import { InstanceGroup } from "./instance-group";
import { awaitTermination, describeGroup, describeInstances } from "./listing";
import { type Member, type Roster, rosterOf } from "./members";

export class ServerGroup {
  readonly instances: InstanceGroup;
  private readonly volumes: DataVolumes;
  private roster?: Roster;

  constructor(
    private readonly location: Location,
    private readonly template: Template | undefined,
  ) {
    this.instances = new InstanceGroup(location, template);
    this.volumes = new DataVolumes(this.instances.clients, location);
  }

  /** As of the last listing. */
  get members(): Member[] {
    return this.roster?.members ?? [];
  }

  /** `running` names the instances that have just been heard from. */
  async list(running?: ReadonlySet<string>): Promise<{ group?: AutoScalingGroup; members: Member[] }> {
    const { group, instances } = await this.instances.list(running);
    const volumes = await this.volumes.list(instances.some(({ takesVolume }) => takesVolume));
    const { members } = (this.roster = rosterOf(instances, volumes));
    // After the loss of every instance, the group could otherwise fill zones that have no volume.
    this.instances.keepTo = members.every(({ volume }) => volume) ? members.map(({ zone }) => zone) : [];
    return { group, members };
  }

  async find(machine: { name: string }): Promise<Member | undefined> {
    const id = this.instances.idOf(machine);
    if (!this.roster) await this.list();
    return this.members.find((member) => member.id === id);
  }

  /** The instance of a member that has one. */
  async hostOf(machine: { name: string }): Promise<Host> {
    const member = await this.find(machine);
    if (!member?.instance) throw new Error(`${machine.name} has no instance`);
    return this.host(member, member.instance.id);
  }

  host({ id }: Member, instanceId: string): Host {
    return new Host(this.instances.runner(instanceId), this.location, id, instanceId);
  }

  /** Why no instance of the template can run on this member's volume, if none can. */
  obstacle({ volume, zone }: Member): string | undefined {
    const { dataVolume, version = "" } = this.template ?? {};
    if (!volume || !this.template) return undefined;
    if (volume.retired) return "its volume is retired";
    if (!dataVolume) return "dataVolume is no longer set";
    if (isAhead(volume.version, version)) return `its volume holds the data of ${volume.version}`;
    if (this.instances.zones.includes(zone)) return undefined;
    return this.instances.launches.refusals.get(zone) ?? `subnetIds has no subnet in ${zone}`;
  }

  /** Whether this run added it. */
  isNew({ id }: Member): boolean {
    return this.instances.launches.has(id) || this.volumes.isOwn(id);
  }

  /** The instance comes first: a zone that has none to give should be left no volume. */
  async add(vacated: string | undefined): Promise<void> {
    await this.dropSpare();
    const zones = this.instances.chooseZones(
      1,
      this.members.map(({ zone }) => zone),
      [vacated],
    );
    await this.instances.launch(zones);
    const { template } = this;
    if (template?.dataVolume) await this.volumes.create(zones[0] ?? "", template.dataVolume, template);
  }

  /** Gives a member's volume a new instance. */
  async relaunch({ instance, zone }: Member): Promise<void> {
    await this.dropSpare();
    if (instance) await this.instances.terminate(instance.id, false);
    await this.instances.launch([zone]);
  }

  /** Termination takes a while, and a leader adds back any server that is still alive in gossip, so it is stopped first. */
  async end(given: Member, keepDisk: boolean): Promise<void> {
    const member = given.volume ? await this.retireVolume(given, given.volume, keepDisk) : given;
    if (!member?.instance) return this.dropSpare();
    const { id } = member.instance;
    const stopped = await this.host(member, id).tryToStop();
    await this.instances.terminate(id, keepDisk && !member.volume);
    if (!stopped) await awaitTermination(this.instances.clients, [id]);
  }

  /** Leaves the group wanting exactly the members that the rollout ended with. */
  async finish(group: AutoScalingGroup): Promise<void> {
    const dropped = this.roster?.spare.length;
    await this.dropSpare();
    const kept = this.members.flatMap(({ volume }) => volume ?? []);
    if (kept.length > 0 || this.template?.dataVolume) await this.volumes.sweep(kept);
    await this.instances.finish(dropped ? await this.instances.ownGroup() : group, this.members.length);
  }

  /** Instances that a rollout would terminate. */
  get spare(): string[] {
    return (this.roster?.spare ?? []).map(({ id }) => id);
  }

  /** One that was left would take the next new volume, although it may be of an earlier template. */
  async dropSpare(): Promise<void> {
    if (!this.roster) await this.list();
    for (const { InstanceId = "", BlockDeviceMappings = [] } of await describeInstances(
      this.instances.clients,
      this.spare,
    )) {
      const { Ebs } = BlockDeviceMappings.find(({ DeviceName }) => DeviceName === VOLUME_DEVICE) ?? {};
      if (Ebs)
        throw new Error(
          `${InstanceId} has ${Ebs.VolumeId}, which lacks the tag ${VOLUME_TAG}; put its tags back`,
        );
      await this.instances.terminate(InstanceId, false);
    }
    if (this.roster) this.roster.spare = [];
  }

  /** `ServerBackend.cleanUp`. A group that is still there means that the cluster is not being destroyed. */
  async cleanUp(): Promise<void> {
    if (await describeGroup(this.instances.clients, this.location.group)) return;
    await eventually(`the network interfaces of ${this.location.group} to come free`, () =>
      this.volumes.sweep([]),
    );
  }

  /** Gives the member as it is once no instance can take its volume any more. Without a holder, it is no member then. */
  private async retireVolume(given: Member, volume: DataVolume, keep: boolean): Promise<Member | undefined> {
    await this.volumes.retire(volume);
    const held = given.instance && volume.holder === given.instance.id;
    const member = held ? given : (await this.list()).members.find(({ id }) => id === given.id);
    await this.volumes.dispose(member?.volume ?? { ...volume, holder: undefined }, keep);
    return member;
  }
}
