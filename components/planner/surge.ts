/** Resizing and rolling where a new member is launched before an old one retires. */
import { isNewer } from "../model/version";
import type { Hold, Step } from "../model/step";
import { unmark } from "./exclusion";
import { awaitAll, retire } from "./safety";
import { lowestFreeOrdinal, prefer, type Seat, type Survey } from "./state";

export function surge(survey: Survey): Step | undefined {
  const { seats, goal } = survey;
  const extra = seats.length - goal.servers;
  const victim = extra > 0 ? chooseVictim(survey) : undefined;
  const cleanup = unmark(survey, victim ? [victim] : []);
  if (cleanup) return cleanup;
  if (victim && !victim.admitted) return retire(survey, victim);

  const stopped = seats.find((seat) => seat.state === "stopped" && seat !== victim);
  if (stopped) return { kind: "start", member: stopped.name };

  const proven = seats.filter((seat) => !seat.due && seat !== victim);
  const hold = awaitAll(proven, extra < 0 ? "caughtUp" : "settled");
  if (victim && !victim.settled && !victim.outdated) return retire(survey, victim);
  if (hold) return discardable(survey, hold);
  if (victim) return retire(survey, victim);
  const ordinal = lowestFreeOrdinal(survey);
  if (extra < 0) return { kind: "add", ordinal };
  return seats.some((seat) => seat.due)
    ? { kind: "add", ordinal, replaces: chooseVictim(survey)?.name }
    : undefined;
}

function chooseVictim({ seats, goal }: Survey): Seat | undefined {
  return prefer(
    seats,
    // With more than one too many, a member that never got in replaces nobody, and must hold nothing up.
    (seat) => seats.length > goal.servers + 1 && !seat.admitted,
    (seat) => seat.outdated,
    (seat) => !seat.admitted,
    (seat) => !seat.settled,
    // Shards move only to the same version or a newer one.
    (seat) => !seat.cargo || !seats.some((other) => isNewer(seat.version, other.version)),
    (seat) => seat.marked,
    (seat) => !seat.leader,
    (seat) => seats.filter((other) => other.zone === seat.zone).length,
    (seat) => -seat.ordinal,
  );
}

function discardable({ seats }: Survey, hold: Hold): Hold {
  return {
    ...hold,
    discard: seats.some((seat) => seat.name === hold.member && !seat.admitted && !seat.outdated),
  };
}
