/** A cluster that exists but has no leader. */
import { quorumOf } from "../model/servers";
import { isAhead } from "../model/version";
import type { Step } from "../model/step";
import { lostQuorum, silenceAdvice, survivorsOf } from "./lost-quorum";
import { awaitSeat } from "./safety";
import { awaitAcceptance } from "./unproven";
import type { Seat, Survey } from "./state";

/**
 * Brings back the members that hold data. A blank member is never started here: it would vote for anyone,
 * and could elect a survivor that lacks committed writes.
 */
export function election(survey: Survey): Step {
  const { seats, goal } = survey;
  const holders = seats.filter((seat) => !seat.blank);
  const lone = loneServer(survey);
  if (lone) return { kind: "restart", member: lone.name, fresh: false, downtime: true };

  // A member that is being reverted stays down if it can: were it elected, the revert would be refused.
  const able = holders.filter((seat) => seat.state !== "failed");
  const willing = able.filter((seat) => !isAhead(seat.version, goal.version));
  const quorum = quorumOf(seats.length);
  const stopped = (willing.length >= quorum ? willing : able).find((seat) => seat.state === "stopped");
  if (stopped) return { kind: "start", member: stopped.name };

  const closed = seats.find((seat) => seat.rejection !== undefined);
  if (closed) return { ...awaitAcceptance(closed), blind: true };

  const survivors = survivorsOf(survey);
  const electable = survivors.some((seat) => isElectable(seat, survivors));
  const failed = holders.filter((seat) => seat.state === "failed");
  const stuck = failed.find((seat) => !seat.due);
  const broken = holders.filter(
    (seat) => seat.due && (seat.state === "failed" ? able.length < quorum : isHung(survey, seat)),
  );
  const next = goal.replacement === "ordered" ? seats.find((seat) => seat.due) : broken[0];
  // Where too many are broken for a majority, the new template is their one chance, and one tries it first.
  if (goal.replacement !== "surge" && !electable && !stuck && next && broken.includes(next)) {
    return { kind: "restart", member: next.name, fresh: false, downtime: false };
  }

  // All is lost only when everyone who may hold data has answered, and nobody can gather a majority.
  const silent = able.find((seat) => !seat.report);
  const culprit = stuck ?? failed[0];
  // A system that chooses its voters shows them only once it has a leader, so there a loss cannot be proved.
  if (silent || electable || (goal.traits?.choosesVoters && able.length > 0)) {
    return {
      kind: "wait",
      reason: "a leader",
      member: (culprit ?? silent ?? survivors[0] ?? holders[0])?.name,
      ...(electable ? { electable } : { advice: silenceAdvice(survey) }),
    };
  }
  return culprit ? { ...awaitSeat(culprit), advice: silenceAdvice(survey) } : lostQuorum(survey);
}

/** The only server, if it is to take the template now. One that is to get company waits for it, unless this is a revert. */
function loneServer({ seats, goal, record }: Survey): Seat | undefined {
  const [seat, other] = seats;
  const revert = record.phase !== "sealed" || record.revision === goal.revision;
  const alone =
    seat?.due && !other && !seat.blank && !seat.deleted && (seat.report?.voters.length ?? 1) === 1;
  return alone && goal.replacement !== "surge" && (goal.servers === 1 || revert) ? seat : undefined;
}

/** It is silent on a template that is not known to work, and no majority can be at work out of our sight. */
function isHung({ seats, record }: Survey, seat: Seat): boolean {
  const silent = seats.filter((other) => other.state === "running" && !other.report);
  return (
    silent.includes(seat) &&
    (record.phase !== "sealed" || seat.revision !== record.revision) &&
    seats.every(
      ({ report }) =>
        !report?.hasLeader && (!report?.voters.length || silent.length < quorumOf(report.voters.length)),
    ) &&
    seats.some(({ report }) => report?.voters.length)
  );
}

function isElectable({ report }: Seat, survivors: Seat[]): boolean {
  const voters = report?.voters ?? [];
  return survivors.filter(({ name }) => voters.includes(name)).length >= quorumOf(voters.length);
}
