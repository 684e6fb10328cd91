/**
 * The version of its launch template from which a group replaces a dead instance. Pulumi sets the newest. Until
 * a member has proved that one, the rollout keeps the group on the last good version, except while it launches.
 */
import type { AutoScalingGroup } from "@aws-sdk/client-auto-scaling";
import { REVISION_TAG } from "../layout";
import type { Clients } from "./clients";
import type { GroupInstance } from "./listing";
import { paginateDescribeLaunchTemplateVersions } from "./sdk";

interface Version {
  number: string;
  revision?: string;
}

/** Newest first. */
async function versionsOf({ ec2 }: Clients, group: AutoScalingGroup): Promise<Version[]> {
  const versions: Version[] = [];
  const { LaunchTemplateId } = group.LaunchTemplate ?? {};
  for await (const page of paginateDescribeLaunchTemplateVersions({ client: ec2 }, { LaunchTemplateId })) {
    for (const { VersionNumber, LaunchTemplateData } of page.LaunchTemplateVersions ?? []) {
      const tags = LaunchTemplateData?.TagSpecifications?.flatMap(({ Tags = [] }) => Tags);
      versions.push({
        number: String(VersionNumber),
        revision: tags?.find(({ Key }) => Key === REVISION_TAG)?.Value,
      });
    }
  }
  return versions.toSorted((a, b) => Number(b.number) - Number(a.number));
}

async function use({ autoScaling }: Clients, group: AutoScalingGroup, Version: string): Promise<void> {
  if (group.LaunchTemplate?.Version === Version) return;
  await autoScaling.updateAutoScalingGroup({
    AutoScalingGroupName: group.AutoScalingGroupName,
    LaunchTemplate: { LaunchTemplateId: group.LaunchTemplate?.LaunchTemplateId, Version },
  });
}

/** Puts the group on this version. Resolves to false, with nothing changed, if a later update has written another. */
export async function advance(clients: Clients, group: AutoScalingGroup, wanted: string): Promise<boolean> {
  if (group.LaunchTemplate?.Version === wanted) return true;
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
  if (good) await use(clients, group, good.number);
}
