/** What the user is told when no leader can be elected. */
import type { Hold } from "../model/step";
import type { Seat, Survey } from "./state";

const SURVIVORS_CHOICE = 'set recover: { id: "<any new text>", from: "survivors" }';
const SNAPSHOT_CHOICE = 'set recover: { id: "<any new text>", from: "snapshot", snapshot: "latest" }';

/** The members that answer, and have been part of the cluster. */
export function survivorsOf({ seats }: Survey): Seat[] {
  return seats.filter((seat) => !seat.blank && seat.state !== "failed" && seat.report?.voters.length);
}

/** In Raft's own order: by the term of the last entry, then by its index. Terms count only if all are known. */
export function furthestFirst(seats: Seat[]): Seat[] {
  const byTerm = seats.every(({ report }) => !report?.log || report.log.term !== undefined);
  const rank = ({ report }: Seat): [number, number] =>
    report?.log ? [byTerm ? (report.log.term ?? 0) : 0, report.log.index] : [-1, -1];
  return seats.toSorted(
    (a, b) => rank(b)[0] - rank(a)[0] || rank(b)[1] - rank(a)[1] || a.ordinal - b.ordinal,
  );
}

export function describeReach({ name, report }: Seat): string {
  if (!report?.log) return `${name} (which does not say how far its log reaches)`;
  const { index, term } = report.log;
  return `${name} (log up to entry ${index}${term === undefined ? "" : ` of term ${term}`})`;
}

function choices({ goal }: Survey, survivors: Seat[]): string {
  if (!goal.snapshots) {
    return (
      "Put the members' data back, or follow the makers' procedure for a lost majority, which \"Lost quorum\" in " +
      "docs/search.md points to. It can lose acknowledged writes, so it is never run from here"
    );
  }
  const rebuild = survivors.length > 0 ? `${SURVIVORS_CHOICE}, which loses what no survivor received; ` : "";
  return `Put the members' data back; ${rebuild}or ${SNAPSHOT_CHOICE}, which loses every write since then`;
}

/** For a wait that times out: silence proves no loss, but the user may know better. */
export function silenceAdvice(survey: Survey): string {
  const survivors = furthestFirst(survivorsOf(survey));
  const heard = survey.goal.snapshots && survivors.length > 0;
  const who = heard ? ` Those that answer with data are ${survivors.map(describeReach).join(", ")}.` : "";
  return `If most members are gone for good, quorum is lost.${who} ${choices(survey, survivors)}.`;
}

export function lostQuorum(survey: Survey): Hold {
  const survivors = furthestFirst(survivorsOf(survey));
  const evidence =
    survey.record.phase === "unreadable"
      ? "the genesis record is unreadable"
      : "the cluster was founded before";
  const state =
    survivors.length === 0
      ? `no member holds data, and ${evidence}, so it is not founded again`
      : `of ${survivors[0]?.report?.voters.length} voters, only ${survivors.map(describeReach).join(", ")} still ` +
        `${survivors.length === 1 ? "holds" : "hold"} data, which is left untouched`;
  return { kind: "refuse", reason: `quorum is lost: ${state}. ${choices(survey, survivors)}` };
}
