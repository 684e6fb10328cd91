/** The condition on a write of the genesis record. */
import { canonicalJson } from "./digest";
import type { StoredRecord } from "./record";

/**
 * Throws unless the stored record is still the one that a write was derived from. A platform calls it with what
 * it has just read, and makes the write depend on that read's version. The rollout then looks and plans again.
 */
export function requireUnchanged(stored: StoredRecord, basis: StoredRecord | undefined): void {
  if (basis && canonicalJson(stored) !== canonicalJson(basis))
    throw new Error("the genesis record has changed since it was read");
}
