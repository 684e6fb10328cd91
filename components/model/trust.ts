/** Which CAs a server trusts. Its template holds the earlier ones apart, so that dropping them changes no template. */
import { type Files, SECRET_FILES } from "./files";
import type { Goal } from "./goal";
import { type Progress, progressOf, type SealedRecord, type StoredRecord } from "./record";

/** A CA that has been replaced, and that members may still depend on. */
export interface EarlierCa {
  id: string;
  certificate: string;
  /** Its successor's name and key, signed by it. With this, whoever trusts only it accepts the successor's certificates. */
  bridge: string;
}

export const EARLIER_CA_PREFIX = "earlier-ca-";

export function earlierCaFiles(earlier: EarlierCa[]): Files {
  return Object.fromEntries(earlier.map(({ id, certificate }) => [`${EARLIER_CA_PREFIX}${id}`, certificate]));
}

/** The files to start a server with: its CA file gains the earlier CAs that the record has not dropped. */
export function withTrust(files: Files, record: StoredRecord): Files {
  const { distrusted = [] } = progressOf(record);
  const earlier = Object.entries(files)
    .filter(([name]) => name.startsWith(EARLIER_CA_PREFIX))
    .filter(([name]) => !distrusted.includes(name.slice(EARLIER_CA_PREFIX.length)))
    .map(([, certificate]) => certificate);
  if (earlier.length === 0) return files;
  return { ...files, [SECRET_FILES.ca]: [files[SECRET_FILES.ca], ...earlier].join("") };
}

/** Says that a pool or a cluster has moved away from the newest of these earlier CAs. */
export function movedMark(trust: Goal["trust"], dependent: string): string {
  return `${trust?.earlier[0]} ${dependent}`;
}

export function hasReported(trust: Goal["trust"], { moved }: Progress, dependent: string): boolean {
  return moved?.includes(movedMark(trust, dependent)) ?? false;
}

/** Whether the record has yet to drop one of the earlier CAs. */
export function trustsEarlier(trust: Goal["trust"], { distrusted }: Progress): boolean {
  return trust?.earlier.some((id) => !distrusted?.includes(id)) ?? false;
}

/** The record once this member has restarted. `undefined` if that changes nothing. */
export function afterRestart(record: StoredRecord, member: string): SealedRecord | undefined {
  if (record.phase !== "sealed" || !record.stale?.includes(member)) return undefined;
  return { ...record, stale: record.stale.filter((name) => name !== member) };
}
