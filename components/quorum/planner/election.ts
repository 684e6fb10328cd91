/** A cluster that exists but has no leader. */
import { quorumOf } from "../../rules/servers";
import { isAhead } from "../../rules/version";
import type { Hold, Step } from "../step";
import { awaitSeat } from "./safety";
import type { Seat, Survey } from "./survey";

/**
 * Brings back the members that hold data. A blank member is never started here: it would vote for anyone,
 * and could elect a survivor that lacks committed writes.
 */
export function election(survey: Survey): Step {
  const { seats, goal } = survey;
  const holders = seats.filter((seat) => !seat.blank);
  const restartable = goal.replacement !== "surge";
  const [first] = holders;
  if (
    restartable &&
    first?.due &&
    seats.length === 1 &&
    goal.servers === 1 &&
    (first.report?.voters.length ?? 1) === 1
  ) {
    return { kind: "restart", member: first.name, fresh: false, downtime: true };
  }

  // A member that is being reverted stays down if it can: were it elected, the revert would be refused.
  const able = holders.filter((seat) => seat.state !== "failed");
  const willing = able.filter((seat) => !isAhead(seat.version, goal.version));
  const quorum = quorumOf(seats.length);
  const stopped = (willing.length >= quorum ? willing : able).find((seat) => seat.state === "stopped");
  if (stopped) return { kind: "start", member: stopped.name };

  const failed = holders.filter((seat) => seat.state === "failed");
  if (able.length < quorum && failed[0]) {
    const stuck = failed.find((seat) => !seat.due);
    const next = goal.replacement === "ordered" ? seats.find((seat) => seat.due) : failed[0];
    if (stuck || !restartable || next?.state !== "failed") return awaitSeat(stuck ?? failed[0]);
    return { kind: "restart", member: next.name, fresh: false, downtime: false };
  }

  const suspect = holders.find((seat) => !seat.report) ?? first;
  return lostQuorum(survey, holders) ?? { kind: "wait", reason: "a leader", member: suspect?.name };
}

/** Quorum is lost only when every member that may hold data has answered, and none can gather a majority. */
function lostQuorum({ record }: Survey, holders: Seat[]): Hold | undefined {
  if (holders.some((seat) => !seat.report)) return undefined;
  const survivors = holders.filter((seat) => seat.report?.voters.length);
  const names = survivors.map((seat) => seat.name).toReversed();
  const electable = survivors.some(({ report }) => {
    const voters = report?.voters ?? [];
    return voters.filter((name) => names.includes(name)).length >= quorumOf(voters.length);
  });
  if (electable) return undefined;
  const evidence =
    record.phase === "unreadable" ? "the genesis record is unreadable" : "the cluster was founded before";
  const reason =
    names.length === 0
      ? `quorum is lost: no member holds data, and ${evidence}, so it is not founded again. ` +
        "Put the members' data back, or destroy the cluster and create a new one"
      : `quorum is lost: only ${names.join(" and ")} of ${survivors[0]?.report?.voters.length} voters still ` +
        `${names.length === 1 ? "holds" : "hold"} data, which is left untouched. Put the other members' data back, ` +
        'or recover with peers.json as "Lost quorum" in docs/operations.md describes';
  return { kind: "refuse", reason };
}
