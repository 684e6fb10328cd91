/** Mends a first update that named a storage class that does not work. */
import { DATA_CLAIM, snapshotsName } from "../layout";
import { type Api, type Objects, until } from "./api";
import { release } from "./claims";
import { dropPlacer } from "./placing";
import type { Snapshot } from "./pods";
import { readRecord } from "./record";

type StatefulSet = Objects["StatefulSet"];

/** The UIDs of the sets that this one replaced. Pulumi's state may still have any of them. */
const EARLIER_ANNOTATION = "pulumi-quorum/earlier-uids";

export function uidsOf({ metadata }: StatefulSet): string[] {
  return [metadata?.uid ?? "", ...(metadata?.annotations?.[EARLIER_ANNOTATION]?.split(" ") ?? [])];
}

/** Whether the set has another class than is wanted now, and nothing has been stored yet. */
export async function hasWrongClass(api: Api, { set }: Snapshot): Promise<boolean> {
  const claim = set.spec?.volumeClaimTemplates?.find(({ metadata }) => metadata?.name === DATA_CLAIM);
  if (claim?.spec?.storageClassName === api.location.storageClass) return false;
  const [record, claims] = await Promise.all([readRecord(api), api.list("PersistentVolumeClaim")]);
  return record.phase !== "sealed" && claims.every(({ spec }) => !spec?.volumeName);
}

/** A claim template cannot change, so the set is made anew. It must have no members. */
export async function replaceEmptySet(
  api: Api,
  set: StatefulSet,
  claim: Objects["PersistentVolumeClaim"],
): Promise<void> {
  const { name } = api.location;
  const keeper = `${snapshotsName(name)}-keeper`;
  await Promise.all([dropPlacer(api), api.remove("Pod", keeper)]);
  const claims = (await api.list("PersistentVolumeClaim")).map(({ metadata }) => metadata?.name ?? "");
  for (const each of [...claims, snapshotsName(name)]) await release(api, each, false);

  const { labels, annotations, managedFields, uid } = set.metadata ?? {};
  const volumeClaimTemplates = set.spec?.volumeClaimTemplates?.map((each) =>
    each.metadata?.name === DATA_CLAIM ? claim : each,
  );
  await api.remove("StatefulSet", name, { uid });
  await until("the empty StatefulSet to go", async () => !(await api.get("StatefulSet", name)));
  await api.create("StatefulSet", name, {
    metadata: { labels, annotations: { ...annotations, [EARLIER_ANNOTATION]: uidsOf(set).join(" ") } },
    spec: set.spec && { ...set.spec, volumeClaimTemplates },
  });
  // Pulumi can remove only the fields that it owns.
  await api.patch("StatefulSet", name, { metadata: { managedFields } });
}
