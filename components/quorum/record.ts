/** The genesis record: the one place that says whether a starting member may found a cluster. */
import valid from "semver/functions/valid";
import { FatalError } from "./errors";

/** Members that start now found a cluster. */
export interface OpenRecord {
  format: 1;
  phase: "open";
  founders: number;
  /** Where a system needs them, the founders' names. Any other member waits; while it is empty, all do. */
  names?: string[];
  /** The agent configuration that makes them found it. */
  config: string;
}

/** The cluster exists. Members only join. */
export interface SealedRecord {
  format: 1;
  phase: "sealed";
  /** The newest version that was seen leading. No older one may run. */
  ledVersion: string;
  /** The last revision that every member ran. Going back to it is a revert, which never pauses. */
  revision: string;
}

export type GenesisRecord = OpenRecord | SealedRecord;

export type StoredRecord = GenesisRecord | { phase: "missing" } | { phase: "unreadable" };

/** Reads a stored record. Throws only for one that a later release of this package wrote. */
export function parseRecord(text: string | undefined): StoredRecord {
  if (text === undefined) return { phase: "missing" };
  let value: Record<string, unknown>;
  try {
    value = Object(JSON.parse(text));
  } catch {
    return { phase: "unreadable" };
  }
  const { format, phase, founders, names, config, ledVersion, revision } = value;
  if (typeof format === "number" && format > 1) {
    throw new FatalError(
      `the genesis record has format ${format}, from a later pulumi-quorum; upgrade the package`,
    );
  }
  if (format === 1 && phase === "open" && isCount(founders) && typeof config === "string") {
    if (names === undefined) return { format, phase, founders, config };
    if (isNameList(names)) return { format, phase, founders, names, config };
  }
  if (format === 1 && phase === "sealed" && isVersion(ledVersion) && typeof revision === "string") {
    return { format, phase, ledVersion, revision };
  }
  return { phase: "unreadable" };
}

function isCount(value: unknown): value is number {
  return Number.isInteger(value) && Number(value) > 0;
}

function isNameList(value: unknown): value is string[] {
  return Array.isArray(value) && value.every((name) => typeof name === "string");
}

function isVersion(value: unknown): value is string {
  return typeof value === "string" && valid(value) !== null;
}
