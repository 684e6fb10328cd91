/** Arguments and advice that Consul and Nomad share. */
import * as z from "zod";
import type { CommonSettings } from "../../arguments/system";
import { flag, wholeNumber } from "../../declare/inputs";
import { isEnterprise, release, supports, type VersionTable } from "../../model/version";

/** The defaults are those of both systems. */
export const autopilot = z
  .strictObject({
    cleanupDeadServers: flag.default(true),
    lastContactThresholdMs: wholeNumber(50, 60_000).default(200),
    maxTrailingLogs: wholeNumber(1, 1_000_000).default(250),
    serverStabilizationTimeSec: wholeNumber(1, 3600).default(10),
  })
  .prefault({});

export const ADVICE = {
  size: "use servers",
  placement: "the platform sets it, so remove it or use the platform's arguments",
  join: "servers find each other by themselves, so remove it",
  leave: "a server that leaves when it stops shrinks the voter set, so remove it",
  vote: "every server must vote, or a rollout would wait for it forever, so remove it",
  serverOnly: "these agents are servers and nothing else, so remove it; a NodePool runs clients",
  autopilot:
    "use autopilot, which is applied through the API; every server must vote, so zones and upgrade migration stay off",
  tls: "use tls and ca",
  gossip: "use gossipKey or gossipEncryption",
  acl: "use acl and token",
  license: "use license",
  federation: "use primary",
};

/** Gives each of the space-separated keys the same advice. */
export function owned(keys: string, advice: string): Record<string, string> {
  return Object.fromEntries(keys.split(/\s+/).map((key) => [key, advice]));
}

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
