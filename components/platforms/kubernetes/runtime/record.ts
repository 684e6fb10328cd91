/** The genesis record, in a ConfigMap that also holds what a starting member takes from it. */
import { epochOrders } from "../../../model/epoch";
import { type GenesisRecord, parseRecord, requireUnchanged, type StoredRecord } from "../../../model/record";
import { epochKey, foundingKey } from "../layout";
import type { Api, Objects } from "./api";

type ConfigMap = Objects["ConfigMap"];

const RECORD_KEY = "record.json";

function load(api: Api): Promise<ConfigMap | undefined> {
  return api.get("ConfigMap", foundingKey(api.location.name).name);
}

function recordIn(stored: ConfigMap | undefined): StoredRecord {
  return parseRecord(stored && (stored.data?.[RECORD_KEY] ?? ""));
}

function epochLine({ location }: Api, stored: ConfigMap | undefined): string | undefined {
  return stored?.data?.[epochKey(location.name).key];
}

export async function readRecord(api: Api): Promise<StoredRecord> {
  return recordIn(await load(api));
}

/** The write fails with a conflict if anyone else has written since the read before it. */
export async function writeRecord(api: Api, record: GenesisRecord, basis?: StoredRecord): Promise<void> {
  const { name: cluster } = api.location;
  const stored = await load(api);
  requireUnchanged(recordIn(stored), basis);
  const { epoch, survivor, peer } = epochOrders(record);
  // Until its first recovery, a cluster's epoch is its name, once all of its data is known to say so.
  const marked = stored ? epochLine(api, stored) === cluster : record.phase === "open";
  const { name, key } = foundingKey(cluster);
  const data = {
    [RECORD_KEY]: JSON.stringify(record),
    [key]: record.phase === "open" ? record.config : null,
    [epochKey(cluster).key]: epoch ? `${epoch} ${survivor} ${peer}` : marked ? cluster : null,
  };
  if (stored) {
    await api.patch("ConfigMap", name, {
      metadata: { resourceVersion: stored.metadata?.resourceVersion },
      data,
    });
  } else {
    const present = Object.entries(data).filter(([, text]) => text !== null);
    await api.create("ConfigMap", name, { data: Object.fromEntries(present) as ConfigMap["data"] });
  }
}

/**
 * For a cluster whose starting members do not yet look whose data they have: makes them do so. The epoch is
 * then the cluster's name, which every member's data must carry first.
 */
export async function epochStarter(api: Api): Promise<(() => Promise<unknown>) | undefined> {
  const { name: cluster } = api.location;
  const stored = await load(api);
  if (recordIn(stored).phase !== "sealed" || epochLine(api, stored)) return undefined;
  const { name, key } = epochKey(cluster);
  const metadata = { resourceVersion: stored?.metadata?.resourceVersion };
  return () => api.patch("ConfigMap", name, { metadata, data: { [key]: cluster } });
}
