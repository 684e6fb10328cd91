/** Arguments that Consul and Nomad share. */
import { flag, group, plain, wholeNumber } from "../../arguments/fields";
import type { CommonSettings } from "../../arguments/system";
import { isEnterprise, release, supports, type VersionTable } from "../../model/version";

/** The defaults are those of both systems. */
const autopilot = group({
  /**
   * Whether a dead server is dropped from the voter set once another has taken its place.
   * @default true
   */
  cleanupDeadServers: flag.default(true),
  /**
   * How long a server may go without hearing from the leader and still count as healthy.
   * @default 200
   */
  lastContactThresholdMs: wholeNumber<number>(50, 60_000).default(200),
  /**
   * How many log entries a server may lack and still count as healthy.
   * @default 250
   */
  maxTrailingLogs: wholeNumber<number>(1, 1_000_000).default(250),
  /**
   * How long a new server must be healthy before it votes.
   * @default 10
   */
  serverStabilizationTimeSec: wholeNumber<number>(1, 3600).default(10),
}).prefault({});

export const hashicorpShape = {
  /** Autopilot's settings. They are applied through the API and restart nothing. */
  autopilot,
  /**
   * Whether the servers keep metrics for Prometheus. On Kubernetes, their pods also say where to scrape them.
   * @default false
   */
  prometheus: plain(flag.default(false)),
};

export function licenseProblems(
  table: VersionTable<"licensePath">,
  { version, licensed }: CommonSettings,
): string[] {
  const needed = isEnterprise(version) && supports(table, version, "licensePath");
  if (needed === licensed) return [];
  if (needed) return [`license is missing, and ${table.title} ${version} does not start without one; set it`];
  const fix = isEnterprise(version) ? `${table.since.licensePath}+ent or later` : `${release(version)}+ent`;
  return [
    `license is set, but ${table.title} ${version} does not read one; remove it, or use version ${fix}`,
  ];
}
