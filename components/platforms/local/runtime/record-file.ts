/** The genesis record, in a file in the cluster's folder. */
import { renameSync } from "node:fs";
import { rm, writeFile } from "node:fs/promises";
import { join } from "node:path";
import { type GenesisRecord, parseRecord, requireUnchanged, type StoredRecord } from "../../../model/record";
import { textOf } from "./disk";

const RECORD_FILE = "genesis.json";

export function readRecord(home: string): StoredRecord {
  return parseRecord(textOf(join(home, RECORD_FILE)));
}

export async function writeRecord(home: string, record: GenesisRecord, basis?: StoredRecord): Promise<void> {
  const next = join(home, `${RECORD_FILE}.${process.pid}`);
  try {
    await writeFile(next, `${JSON.stringify(record, undefined, 2)}\n`, { flush: true });
    // Nothing slow lies between the comparison and the switch.
    requireUnchanged(readRecord(home), basis);
    renameSync(next, join(home, RECORD_FILE));
  } finally {
    await rm(next, { force: true });
  }
}
