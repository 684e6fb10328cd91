/** The genesis record, in a parameter that only the rollout writes. */
import type { SSM } from "@aws-sdk/client-ssm";
import { type GenesisRecord, type StoredRecord, parseRecord } from "../../quorum/record";
import { eventually, tolerate } from "./clients";

export interface Stored {
  version: number;
  text?: string;
}

/** Version 0 for a parameter that does not exist. The answer may be out of date. */
export async function readParameter(ssm: SSM, name: string): Promise<Stored> {
  const reply = await ssm.getParameter({ Name: name }).catch(tolerate("ParameterNotFound"));
  return { version: reply?.Parameter?.Version ?? 0, text: reply?.Parameter?.Value };
}

export class RecordStore {
  /** A read may give an older version than the read before it. */
  private newest = 0;

  constructor(
    private readonly ssm: SSM,
    private readonly name: string,
  ) {}

  async read(): Promise<StoredRecord> {
    const stored = await eventually(`version ${this.newest} of ${this.name}`, async () => {
      const found = await readParameter(this.ssm, this.name);
      return found.version >= this.newest && found;
    });
    this.newest = stored.version;
    return parseRecord(stored.text);
  }

  async write(record: GenesisRecord): Promise<void> {
    const { Version = 0 } = await this.ssm.putParameter({
      Name: this.name,
      Type: "String",
      Value: JSON.stringify(record),
      // The record is opened only when it seems missing. If that read was stale, this write fails.
      // Only the founders' names, which their launch gives, come in a second write. A recovery opens a sealed one.
      Overwrite: record.phase !== "open" || Boolean(record.names?.length || record.epoch),
    });
    this.newest = Version;
    await this.read();
  }
}
