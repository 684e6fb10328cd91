/** The group and its instances, as AWS lists them now. */
import type { AutoScalingGroup } from "@aws-sdk/client-auto-scaling";
import type { Instance } from "@aws-sdk/client-ec2";
import { eventually } from "../../../rollout/retry";
import { REVISION_TAG, VERSION_TAG, VOLUME_TAG } from "../layout";
import { type Clients, tagOf } from "./clients";
import { paginateDescribeInstances } from "./sdk";

export interface GroupInstance {
  id: string;
  zone: string;
  ip: string;
  /** False once EC2 has stopped it. */
  on: boolean;
  revision: string;
  version: string;
  /** It runs its server on a data volume. */
  takesVolume: boolean;
  instance: Instance;
}

export interface Listing {
  group?: AutoScalingGroup;
  /** Oldest first. */
  instances: GroupInstance[];
}

/** The states in which the group has given an instance up. */
const LEAVING = /^(Terminat|Detach)/;

const MAX_FILTER_VALUES = 200;

export async function describeGroup(
  { autoScaling }: Clients,
  name: string,
): Promise<AutoScalingGroup | undefined> {
  return (await autoScaling.describeAutoScalingGroups({ AutoScalingGroupNames: [name] }))
    .AutoScalingGroups?.[0];
}

function memberIds(group: AutoScalingGroup | undefined): string[] {
  return (group?.Instances ?? []).flatMap(({ InstanceId = "", LifecycleState = "" }) =>
    LEAVING.test(LifecycleState) ? [] : [InstanceId],
  );
}

/** Those that the group is terminating. Their servers may still run. */
export function dyingIds(group: AutoScalingGroup): string[] {
  return (group.Instances ?? []).flatMap(({ InstanceId = "", LifecycleState = "" }) =>
    LifecycleState.startsWith("Terminat") ? [InstanceId] : [],
  );
}

export async function describeInstances({ ec2 }: Clients, ids: string[]): Promise<Instance[]> {
  const found: Instance[] = [];
  // A filter, unlike `InstanceIds`, is not an error for an instance that EC2 does not know yet.
  for (let from = 0; from < ids.length; from += MAX_FILTER_VALUES) {
    const Filters = [{ Name: "instance-id", Values: ids.slice(from, from + MAX_FILTER_VALUES) }];
    for await (const page of paginateDescribeInstances({ client: ec2 }, { Filters })) {
      found.push(...(page.Reservations ?? []).flatMap((reservation) => reservation.Instances ?? []));
    }
  }
  return found;
}

/** A termination is only a request, and the instance runs on for a while. */
export async function awaitTermination(clients: Clients, ids: string[]): Promise<void> {
  await eventually(`EC2 to terminate ${ids.join(", ")}`, async () =>
    (await describeInstances(clients, ids)).every(({ State }) => State?.Name === "terminated"),
  );
}

export function isGone({ State }: Instance): boolean {
  return State?.Name === "shutting-down" || State?.Name === "terminated";
}

/**
 * Waits until EC2 shows every instance that the group has, since to omit a member is to call it gone. EC2 is not
 * asked again about those in `running`.
 */
export function listGroup(clients: Clients, name: string, running: Map<string, Instance>): Promise<Listing> {
  return eventually(`EC2 to list every instance of ${name}`, async () => {
    const group = await describeGroup(clients, name);
    const ids = memberIds(group);
    const unknown = ids.filter((id) => !running.has(id));
    const found = [
      ...ids.flatMap((id) => running.get(id) ?? []),
      ...(await describeInstances(clients, unknown)),
    ];
    const instances = found
      .filter((instance) => !isGone(instance))
      .toSorted(
        (a, b) =>
          Number(a.LaunchTime) - Number(b.LaunchTime) ||
          String(a.InstanceId).localeCompare(String(b.InstanceId)),
      )
      .map(groupInstance);
    const unclear = instances.find(({ ip, revision, version }) => !(ip && revision && version));
    if (unclear && unclear.instance.State?.Name !== "pending") {
      throw new Error(
        `${unclear.id} is in ${name}, but lacks the tags ${REVISION_TAG} and ${VERSION_TAG}; ` +
          "put them back, or detach it from the group",
      );
    }
    return found.length === ids.length && !unclear && { group, instances };
  });
}

function groupInstance(instance: Instance): GroupInstance {
  return {
    id: instance.InstanceId ?? "",
    zone: instance.Placement?.AvailabilityZone ?? "",
    ip: instance.PrivateIpAddress ?? "",
    on: instance.State?.Name === "pending" || instance.State?.Name === "running",
    revision: tagOf(instance, REVISION_TAG),
    version: tagOf(instance, VERSION_TAG),
    takesVolume: tagOf(instance, VOLUME_TAG) !== "",
    instance,
  };
}
