/** Resizing and rolling where members keep their ordinal and their disk. */
import { isAhead, isNewer } from "../model/version";
import type { Step } from "../model/step";
import { unmark } from "./exclusion";
import { awaitAll, awaitSystem, remove, restart, retire } from "./safety";
import { lowestFreeOrdinal, prefer, type Seat, type Survey } from "./state";

export function inPlace(survey: Survey): Step | undefined {
  const { seats, goal } = survey;
  // On the way down to one server, the change is rolled while there are still three to absorb a bad one.
  const rollFirst =
    goal.servers === 1 &&
    seats.length === 3 &&
    survey.voters === 3 &&
    seats.some((seat) => seat.due && !seat.surplus);
  const leaving = rollFirst ? [] : freeToLeave(survey);
  const staying = seats.filter((seat) => !leaving.includes(seat));
  const proven = staying.filter((seat) => !seat.due);
  const next = nextToRoll(survey, staying);
  const unproven = awaitAll(proven, "settled");

  const dropped = unmark(survey, leaving) ?? dropBroken(survey, leaving);
  if (dropped) return dropped;

  // A wiped member's vote is void. It leaves the voter set, and comes back as a new server.
  const wiped = staying.find((seat) => seat.blank && seat.voter && seat.state === "stopped");
  if (wiped?.peer) return remove(survey, wiped.peer);

  // A member that is down anyway takes the change first: trying it there costs nothing.
  if (next && !next.settled && !unproven) {
    const step = roll(survey, next);
    if (step.kind !== "wait") return step;
  }
  const stopped = staying.find((seat) => seat.state === "stopped");
  if (stopped) return { kind: "start", member: stopped.name };

  const ordinal = lowestFreeOrdinal(survey);
  if (ordinal < goal.servers)
    return awaitAll(proven, "caughtUp") ?? awaitSystem(survey, "reuse") ?? { kind: "add", ordinal };
  if (unproven) return unproven;

  const victim =
    goal.replacement === "ordered"
      ? leaving[0]
      : prefer(
          leaving,
          (seat) => seat.deleted,
          (seat) => seat.marked,
          (seat) => !seat.leader,
        );
  if (victim && !next?.deleted) return retire(survey, victim);
  return next && roll(survey, next);
}

/** The surplus members, less those that can hand over their shards only after some rolling. */
function freeToLeave({ seats, goal }: Survey): Seat[] {
  const isStranded = ({ cargo, version, due, blank }: Seat): boolean =>
    // It is down with what may be a shard's only copy, and the template may bring it back.
    (due && !blank && cargo?.beforeDiscard !== undefined) ||
    // Shards cannot move to an older version.
    (Boolean(cargo?.shards) &&
      seats.some((other) => other.due && !other.surplus && isNewer(version, other.version)));
  const stranded = seats.filter(isStranded);
  const isHeld = (seat: Seat): boolean =>
    goal.replacement === "ordered"
      ? stranded.some(({ ordinal }) => ordinal >= seat.ordinal)
      : stranded.includes(seat);
  return seats.filter((seat) => seat.surplus && !isHeld(seat));
}

/** Surplus members that do not count toward quorum go without waiting for anyone. */
function dropBroken(survey: Survey, leaving: Seat[]): Step | undefined {
  const broken = leaving.filter((seat) => !seat.settled);
  const stoppable =
    survey.goal.replacement === "ordered" ? broken.filter((seat) => seat === leaving[0]) : broken;
  // A voter can leave Raft's voter set out of turn. An exclusion lasts only until it is cleared.
  const removable = survey.goal.traits?.choosesVoters ? stoppable : broken;
  const seat =
    stoppable.find((candidate) => !candidate.admitted) ?? removable.find((candidate) => candidate.admitted);
  const step = seat && retire(survey, seat);
  return step?.kind === "wait" ? undefined : step;
}

function nextToRoll({ seats, goal, record }: Survey, staying: Seat[]): Seat | undefined {
  const due = staying.filter((seat) => seat.due);
  if (goal.replacement === "ordered") {
    const highest = seats.find((seat) => seat.due);
    return due.find((seat) => seat === highest);
  }
  return prefer(
    due,
    // Nobody is stopped in reliance on a member that would come back blank.
    (seat) => seat.deleted || (!seat.settled && !seat.leader),
    (seat) => !seat.leader,
    (seat) => seat.state !== "running",
    (seat) => !seat.settled,
    // An earlier canary goes before a member that still runs what worked.
    (seat) => record.phase === "sealed" && seat.revision !== record.revision,
  );
}

/** A member leaves and joins afresh if its data is gone, or is a newer version's, which an older one cannot be trusted with. */
function roll(survey: Survey, seat: Seat): Step {
  const { version, traits } = survey.goal;
  // Where there is no way back, only a member that never joined on the newer version gets here.
  if (traits?.neverDowngrades || !(seat.deleted || isAhead(seat.version, version)))
    return restart(survey, seat);
  if (seat.peer) return remove(survey, seat.peer);
  return { kind: "restart", member: seat.name, fresh: true, downtime: false };
}
