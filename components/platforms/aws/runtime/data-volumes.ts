/** The servers' data volumes, each with the network interface that holds its member's address. */
import { randomUUID } from "node:crypto";
import type { NetworkInterface, Volume } from "@aws-sdk/client-ec2";
import { eventually } from "../../../rollout/retry";
import {
  ADDRESS_TAG,
  CLUSTER_TAG,
  IN_USE,
  INTERFACE_TAG,
  type Place,
  RETIRED,
  REVISION_TAG,
  type Template,
  VERSION_TAG,
  VOLUME_DEVICE,
  VOLUME_TAG,
  type VolumeSettings,
} from "../layout";
import { type Clients, tagList, tagOf, tolerate } from "./clients";
import { paginateDescribeNetworkInterfaces, paginateDescribeVolumes } from "./sdk";

export interface DataVolume {
  id: string;
  zone: string;
  address: string;
  interfaceId: string;
  createdAt: number;
  retired: boolean;
  /** Of the template that it was made for. */
  revision: string;
  version: string;
  /** The instance that has it. */
  holder?: string;
}

function dataVolume(volume: Volume): DataVolume {
  return {
    id: volume.VolumeId ?? "",
    zone: volume.AvailabilityZone ?? "",
    address: tagOf(volume, ADDRESS_TAG),
    interfaceId: tagOf(volume, INTERFACE_TAG),
    createdAt: Number(volume.CreateTime),
    retired: tagOf(volume, VOLUME_TAG) !== IN_USE,
    revision: tagOf(volume, REVISION_TAG),
    version: tagOf(volume, VERSION_TAG),
    holder: volume.Attachments?.find(({ State }) => State !== "detached")?.InstanceId,
  };
}

export class DataVolumes {
  /** What this run made and retired, which a listing may not show yet. */
  private readonly made = new Set<string>();
  private readonly retired = new Set<string>();
  /** Only a rollout makes one, so a cluster that has none is asked once. */
  private none = false;
  private readonly filters: { Name: string; Values: string[] }[];

  constructor(
    private readonly clients: Clients,
    private readonly place: Place,
  ) {
    this.filters = [
      { Name: `tag:${CLUSTER_TAG}`, Values: [place.group] },
      { Name: `tag:${VOLUME_TAG}`, Values: [IN_USE, RETIRED] },
    ];
  }

  /** Oldest first. With `expected`, an instance says that there are some. */
  async list(expected: boolean): Promise<DataVolume[]> {
    if (this.none && !expected && this.made.size === 0) return [];
    const all = await eventually("EC2 to list the new data volume", async () => {
      const found: Volume[] = [];
      for await (const page of paginateDescribeVolumes(
        { client: this.clients.ec2 },
        { Filters: this.filters },
      ))
        found.push(...(page.Volumes ?? []));
      const awaited = [...this.made].filter((id) => !this.retired.has(id));
      return awaited.every((id) => found.some(({ VolumeId }) => VolumeId === id)) && found;
    });
    const volumes = all.filter(({ State }) => !State?.startsWith("delet")).map(dataVolume);
    for (const volume of volumes) volume.retired ||= this.retired.has(volume.id);
    this.none = volumes.every(({ retired, holder }) => retired && !holder);
    return volumes.toSorted((a, b) => a.createdAt - b.createdAt || a.id.localeCompare(b.id));
  }

  isOwn(id: string): boolean {
    return this.made.has(id);
  }

  /** The volume comes second, since an instance may take it at once. */
  async create(
    zone: string,
    settings: VolumeSettings,
    { subnets, revision = "", version = "" }: Template,
  ): Promise<void> {
    const { ec2 } = this.clients;
    const { NetworkInterface: made } = await ec2.createNetworkInterface({
      SubnetId: subnets?.[zone],
      Groups: settings.securityGroupIds,
      Description: this.place.group,
      ClientToken: randomUUID(),
      TagSpecifications: [
        { ResourceType: "network-interface", Tags: tagList(this.place, { [VOLUME_TAG]: IN_USE }) },
      ],
    });
    const Tags = tagList(this.place, {
      Name: this.place.tags?.Name ?? this.place.group,
      [VOLUME_TAG]: IN_USE,
      [INTERFACE_TAG]: made?.NetworkInterfaceId ?? "",
      [ADDRESS_TAG]: made?.PrivateIpAddress ?? "",
      [REVISION_TAG]: revision,
      [VERSION_TAG]: version,
    });
    const { VolumeId = "" } = await ec2.createVolume({
      AvailabilityZone: zone,
      VolumeType: "gp3",
      Size: settings.sizeGiB,
      Iops: settings.iops,
      Throughput: settings.throughputMiB,
      Encrypted: true,
      KmsKeyId: settings.kmsKeyArn,
      ClientToken: randomUUID(),
      TagSpecifications: [{ ResourceType: "volume", Tags }],
    });
    this.made.add(VolumeId);
  }

  /** From now on no instance looks for it, and IAM lets none attach it. */
  async retire({ id }: DataVolume): Promise<void> {
    await this.clients.ec2.createTags({ Resources: [id], Tags: [{ Key: VOLUME_TAG, Value: RETIRED }] });
    this.retired.add(id);
  }

  /** For a retired volume: its interface goes, and unless it is to be kept so does it, now or with their instance. */
  async dispose({ id, holder, interfaceId }: DataVolume, keep: boolean): Promise<void> {
    const { ec2 } = this.clients;
    const own = (await this.interfaces()).find(
      ({ NetworkInterfaceId }) => NetworkInterfaceId === interfaceId,
    );
    const { AttachmentId } = own?.Attachment ?? {};
    if (AttachmentId) {
      const Attachment = { AttachmentId, DeleteOnTermination: true };
      await ec2.modifyNetworkInterfaceAttribute({ NetworkInterfaceId: interfaceId, Attachment });
    } else if (own) await this.dropInterface(own);
    if (keep) return;
    if (!holder)
      return void (await ec2
        .deleteVolume({ VolumeId: id })
        .catch(tolerate("InvalidVolume.NotFound", "VolumeInUse")));
    const BlockDeviceMappings = [
      { DeviceName: VOLUME_DEVICE, Ebs: { VolumeId: id, DeleteOnTermination: true } },
    ];
    await ec2.modifyInstanceAttribute({ InstanceId: holder, BlockDeviceMappings });
  }

  /** Deletes the free interfaces, apart from those of these volumes. Says whether no other is left. */
  async sweep(kept: DataVolume[]): Promise<boolean> {
    const others = (await this.interfaces()).filter(
      ({ NetworkInterfaceId }) => !kept.some(({ interfaceId }) => interfaceId === NetworkInterfaceId),
    );
    const free = others.filter(({ Status }) => Status === "available");
    for (const each of free) await this.dropInterface(each);
    return free.length === others.length;
  }

  private async interfaces(): Promise<NetworkInterface[]> {
    const found: NetworkInterface[] = [];
    for await (const page of paginateDescribeNetworkInterfaces(
      { client: this.clients.ec2 },
      { Filters: this.filters },
    ))
      found.push(...(page.NetworkInterfaces ?? []));
    return found;
  }

  private async dropInterface({ NetworkInterfaceId }: NetworkInterface): Promise<void> {
    await this.clients.ec2
      .deleteNetworkInterface({ NetworkInterfaceId })
      .catch(tolerate("InvalidNetworkInterfaceID.NotFound"));
  }
}
