/**
 * Whether a newer version has led while a pause left it among the voters, with no rollout watching. Raft keeps no
 * list of its leaders, but each has a term of its own.
 */
import type { ClusterState } from "../model/goal";
import { progressOf, type SealedRecord } from "../model/record";
import type { Step } from "../model/step";
import { isAhead } from "../model/version";

/** The paused version, if a term has passed whose leader was never seen. */
export function unseenLeader({ record, term }: ClusterState): string | undefined {
  const { paused } = progressOf(record);
  return paused && term !== undefined && term > paused.term + 1 ? paused.version : undefined;
}

/** Notes the term at which a pause leaves the cluster. */
export function watchCanary({ goal, members, term }: ClusterState, record: SealedRecord): Step | undefined {
  const { version } = goal;
  const exposed = isAhead(version, record.ledVersion) && members.some((member) => member.version === version);
  if (!exposed || term === undefined) return undefined;
  if (record.paused?.version === version && record.paused.term >= term) return undefined;
  const purpose = `record that ${version} has not led so far`;
  return { kind: "writeRecord", record: { ...record, paused: { version, term } }, purpose };
}

/** A revert may cause elections of its own, so it first closes the watch. */
export function releaseCanary({ goal, record, term }: ClusterState): Step | undefined {
  if (record.phase !== "sealed" || !record.paused || term === undefined) return undefined;
  if (!isAhead(record.paused.version, goal.version)) return undefined;
  const purpose = `record that ${record.paused.version} has not led`;
  return { kind: "writeRecord", record: { ...record, paused: undefined }, purpose };
}
