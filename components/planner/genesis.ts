/** Bootstrap once: opening the genesis record, forming the cluster, and sealing it. */
import type { ClusterState } from "../model/goal";
import type { OpenRecord } from "../model/record";
import { quorumOf } from "../model/servers";
import type { Step } from "../model/step";
import { isAhead } from "../model/version";
import { ledVersion } from "./refusals";
import { awaitMember } from "./safety";
import { lowestFreeOrdinal } from "./state";

function seal(ledBy: string, revision: string): Step {
  const purpose = "seal the genesis record";
  return {
    kind: "writeRecord",
    record: { format: 1, phase: "sealed", ledVersion: ledBy, revision },
    purpose,
  };
}

/** Neither the record nor the stack knows of a cluster, and every member is proven blank. Only then may one be founded. */
export function isUntouched({ record, goal, members }: ClusterState): boolean {
  return record.phase === "missing" && !goal.formed && members.every((member) => member.blank);
}

export function genesis(cluster: ClusterState): Step | undefined {
  const { record, leader, goal, members } = cluster;
  if (record.phase === "sealed") {
    const led = ledVersion(cluster) ?? record.ledVersion;
    if (led === record.ledVersion) return undefined;
    const purpose = `record that ${led} ${goal.consensus.howPinned(cluster, led)}, which rules out a downgrade`;
    return { kind: "writeRecord", record: { ...record, ledVersion: led, paused: undefined }, purpose };
  }
  if (leader) return seal(leader.version, leader.revision);
  if (record.phase === "open") {
    if (!goal.formed) return form(cluster, record);
    // An open record beside an existing cluster would let wiped members found a second one.
    const oldest = members
      .map((member) => member.version)
      .reduce((a, b) => (isAhead(a, b) ? b : a), goal.version);
    return seal(oldest, "");
  }
  return isUntouched(cluster) ? { kind: "found", founders: goal.servers } : undefined;
}

/** Until the first leader there is no quorum to keep, so every founder comes up at once. */
function form(cluster: ClusterState, { founders, names }: OpenRecord): Step {
  const { members, goal } = cluster;
  // Founders that have agreed on a voter set are about to elect a leader, and are left to do so.
  const agreed = members.some((member) => member.report?.voters.length);
  const outdated = members.find((member) => member.outdated);
  if (outdated && (!agreed || members.some((member) => member.state === "failed"))) {
    if (goal.replacement === "surge") return { kind: "stop", member: outdated.name };
    return { kind: "restart", member: outdated.name, fresh: false, downtime: false };
  }
  const stopped = members.find((member) => member.state === "stopped");
  if (stopped) return { kind: "start", member: stopped.name };
  const failed = members.find((member) => member.state === "failed");
  if (failed) return awaitMember(failed);
  // Names that come with a launch can be lost with it. A new list replaces the old once nobody runs on that.
  const named = members.filter((member) => names?.includes(member.name));
  const rename = names !== undefined && goal.replacement === "surge" && named.length < quorumOf(founders);
  if (rename && named[0]) return { kind: "stop", member: named[0].name };
  if (members.length < founders) return { kind: "add", ordinal: lowestFreeOrdinal(cluster) };
  if (rename)
    return {
      kind: "found",
      founders,
      names: members
        .slice(-founders)
        .map((member) => member.name)
        .toReversed(),
    };
  const suspect = members.find((member) => !member.report) ?? members[0];
  if (suspect?.rejection) return { ...awaitMember(suspect), blind: true };
  return { kind: "wait", reason: "the first leader", member: suspect?.name };
}
