/**
 * What a group replaces a dead instance from. Pulumi sets the newest version of its launch template. Until a member
 * has proved that one, the rollout keeps the group on the last good version, except while it launches.
 */
import type { AutoScalingGroup, LaunchTemplateSpecification } from "@aws-sdk/client-auto-scaling";
import { REVISION_TAG } from "../layout";
import { type Clients, tagOf } from "./clients";
import type { GroupInstance } from "./listing";
import { paginateDescribeLaunchTemplateVersions } from "./sdk";

interface Version {
  number: string;
  revision: string;
}

export function templateOf(group: AutoScalingGroup): LaunchTemplateSpecification {
  return (
    group.LaunchTemplate ?? group.MixedInstancesPolicy?.LaunchTemplate?.LaunchTemplateSpecification ?? {}
  );
}

/** Newest first. */
async function versionsOf({ ec2 }: Clients, group: AutoScalingGroup): Promise<Version[]> {
  const versions: Version[] = [];
  const { LaunchTemplateId } = templateOf(group);
  for await (const page of paginateDescribeLaunchTemplateVersions({ client: ec2 }, { LaunchTemplateId })) {
    for (const { VersionNumber, LaunchTemplateData } of page.LaunchTemplateVersions ?? []) {
      const Tags = LaunchTemplateData?.TagSpecifications?.flatMap(
        (specification) => specification.Tags ?? [],
      );
      versions.push({ number: String(VersionNumber), revision: tagOf({ Tags }, REVISION_TAG) });
    }
  }
  return versions.toSorted((a, b) => Number(b.number) - Number(a.number));
}

async function use({ autoScaling }: Clients, group: AutoScalingGroup, Version: string): Promise<void> {
  const { AutoScalingGroupName, MixedInstancesPolicy: mixed } = group;
  const template = { LaunchTemplateId: templateOf(group).LaunchTemplateId, Version };
  const LaunchTemplate = { ...mixed?.LaunchTemplate, LaunchTemplateSpecification: template };
  await autoScaling.updateAutoScalingGroup(
    mixed
      ? { AutoScalingGroupName, MixedInstancesPolicy: { LaunchTemplate } }
      : { AutoScalingGroupName, LaunchTemplate: template },
  );
}

/** Puts the group on this version. Resolves to false, with nothing changed, if a later update has written another. */
export async function advance(clients: Clients, group: AutoScalingGroup, wanted: string): Promise<boolean> {
  if (templateOf(group).Version === wanted) return true;
  const [newest] = await versionsOf(clients, group);
  if (Number(newest?.number) > Number(wanted)) return false;
  await use(clients, group, wanted);
  return true;
}

/** If none of these members has the wanted version's revision, puts the group on the oldest member's. */
export async function holdBack(
  clients: Clients,
  group: AutoScalingGroup,
  wanted: string,
  members: GroupInstance[],
): Promise<void> {
  const [oldest] = members;
  if (!oldest) return;
  const [newest, ...earlier] = await versionsOf(clients, group);
  if (newest?.number !== wanted || members.some(({ revision }) => revision === newest.revision)) return;
  // Of the versions with one revision, the newest has the present gossip key.
  const good = earlier.find(({ revision }) => revision === oldest.revision);
  if (good && good.number !== templateOf(group).Version) await use(clients, group, good.number);
}

function subnetsOf(group: AutoScalingGroup): string {
  return (group.VPCZoneIdentifier ?? "").split(",").toSorted().join();
}

export function hasSubnets(group: AutoScalingGroup, subnetIds: string[]): boolean {
  return subnetIds.length === 0 || subnetsOf(group) === subnetIds.toSorted().join();
}

/** With `AZRebalance` suspended, this moves no instance. */
export async function useSubnets(
  { autoScaling }: Clients,
  group: AutoScalingGroup,
  subnetIds: string[],
): Promise<void> {
  if (hasSubnets(group, subnetIds)) return;
  await autoScaling.updateAutoScalingGroup({
    AutoScalingGroupName: group.AutoScalingGroupName,
    VPCZoneIdentifier: subnetIds.join(),
  });
}
