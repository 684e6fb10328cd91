/** Who the members are. One with a data volume is that volume, whichever instance runs it. Any other is its instance. */
import type { DataVolume } from "./data-volumes";
import type { GroupInstance } from "./listing";

export interface Member {
  id: string;
  zone: string;
  ip: string;
  volume?: DataVolume;
  /** The instance that has its volume, or that is about to take it. */
  instance?: GroupInstance;
}

export interface Roster {
  /** Oldest first. */
  members: Member[];
  /** Instances that want a volume, in a zone that has none free. */
  spare: GroupInstance[];
}

/** Both lists are oldest first, which is the order in which instances take volumes. */
export function rosterOf(instances: GroupInstance[], volumes: DataVolume[]): Roster {
  const spare = instances.filter(
    ({ id, takesVolume }) => takesVolume && !volumes.some(({ holder }) => holder === id),
  );
  const onVolumes = volumes.flatMap((volume): Member[] => {
    const member = { id: volume.id, zone: volume.zone, ip: volume.address, volume };
    const holder = instances.find(({ id }) => id === volume.holder);
    if (holder) return [{ ...member, instance: holder }];
    if (volume.retired) return [];
    const taker = spare.findIndex(({ zone, on }) => on && zone === volume.zone);
    return [{ ...member, instance: taker < 0 ? undefined : spare.splice(taker, 1)[0] }];
  });
  const plain = instances
    .filter(({ takesVolume }) => !takesVolume)
    .map((instance): Member => ({ id: instance.id, zone: instance.zone, ip: instance.ip, instance }));
  const since = ({ volume, instance }: Member): number =>
    volume?.createdAt ?? Number(instance?.instance.LaunchTime);
  return { members: [...plain, ...onVolumes].toSorted((a, b) => since(a) - since(b)), spare };
}
