/** Whether a member that holds a rollout up may be returned to the template that worked. */
import { restart } from "./safety";
import type { Survey } from "./survey";

/** That template's revision, if only the member's configuration has changed and restarting it risks nothing. */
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
