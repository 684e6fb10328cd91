/** Undoing the change to a member that holds a rollout up. */
import type { Action } from "../model/step";
import { restart, retire } from "./safety";
import type { Seat, Survey } from "./state";

/** The revision of the template that worked, if only the member's configuration has changed and restarting it risks nothing. */
export function lastGoodRevision(survey: Survey, name: string): string | undefined {
  const { seats, record, goal, leader, obstacle } = survey;
  const seat = seats.find((candidate) => candidate.name === name);
  if (!seat || record.phase !== "sealed" || record.recovery || goal.replacement === "surge") return undefined;
  const changed = seat.revision === goal.revision && ![goal.revision, ""].includes(record.revision);
  // A newer version may have written data that the older one cannot read.
  if (!changed || seat.version !== record.ledVersion || seat.caughtUp || seat.dataFault) return undefined;
  const harmless =
    seat.state === "failed" ||
    seats.length === 1 ||
    (leader !== undefined &&
      obstacle === undefined &&
      !seat.leader &&
      restart(survey, seat).kind === "restart");
  return harmless ? record.revision : undefined;
}

/** The next step toward retiring a newcomer that never got in. `undefined` if that cannot be shown to be safe. */
export function discarding(survey: Survey, seat: Seat): Action | undefined {
  if (!survey.leader || survey.obstacle !== undefined || seat.admitted) return undefined;
  if (!survey.goal.traits?.choosesVoters) return { kind: "stop", member: seat.name };
  const step = retire(survey, seat);
  return step.kind === "evacuate" || step.kind === "stop" ? step : undefined;
}
