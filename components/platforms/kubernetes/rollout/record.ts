/** The genesis record, in a ConfigMap that also holds what a starting member takes from it. */
import { epochOrders } from "../../../quorum/epoch";
import { type GenesisRecord, parseRecord, type StoredRecord } from "../../../quorum/record";
import { epochKey, foundingKey } from "../layout";
import type { Api } from "./api";

const RECORD_KEY = "record.json";

export async function readRecord(api: Api): Promise<StoredRecord> {
  const stored = await api.get("ConfigMap", foundingKey(api.location.name).name);
  return parseRecord(stored && (stored.data?.[RECORD_KEY] ?? ""));
}

export async function writeRecord(api: Api, record: GenesisRecord): Promise<void> {
  const { name, key } = foundingKey(api.location.name);
  const { epoch, survivor, peer } = epochOrders(record);
  await api.apply("ConfigMap", name, {
    data: {
      [RECORD_KEY]: JSON.stringify(record),
      ...(record.phase === "open" && { [key]: record.config }),
      ...(epoch && { [epochKey(api.location.name).key]: `${epoch} ${survivor} ${peer}` }),
    },
  });
}
