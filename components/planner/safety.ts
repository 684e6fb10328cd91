/** The moves that can cost quorum. Each gives its step, or the step or wait that must come first. */
import { quorumOf } from "../model/servers";
import { supports } from "../model/version";
import type { Peer } from "../model/observation";
import type { Hold, Step } from "../model/step";
import { exclude } from "./exclusion";
import { awaitAcceptance } from "./unproven";
import { prefer, type Seat, type Survey } from "./state";

/** Waits for this member to be a caught-up voter. One that has crashed ends the rollout. */
export function awaitSeat(seat: Seat): Hold {
  if (seat.state === "failed") {
    const reason = `${seat.name} cannot start, so the rollout stopped there; fix or revert the change`;
    return { kind: "refuse", reason, member: seat.name };
  }
  if (seat.rejection) return awaitAcceptance(seat);
  const goal = !seat.report ? "answer" : !seat.peer ? "join" : !seat.caughtUp ? "catch up" : "become a voter";
  return { kind: "wait", reason: `${seat.name} to ${goal}`, member: seat.name };
}

/** Waits for the first of these members that is not ready, if there is one. */
export function awaitAll(seats: Seat[], ready: "caughtUp" | "settled"): Hold | undefined {
  const laggard = prefer(
    seats.filter((seat) => !seat[ready]),
    (seat) => seat.state === "failed",
    (seat) => !seat.caughtUp,
  );
  return laggard && awaitSeat(laggard);
}

export function awaitSystem({ awaits }: Survey, before: "reuse" | "done"): Hold | undefined {
  const reason = awaits?.[before];
  return reason === undefined ? undefined : { kind: "wait", reason };
}

/** Holds unless the voters other than `leaving` can form a quorum of a set of `size`. */
function requireQuorum({ seats }: Survey, leaving: string, size: number): Hold | undefined {
  const others = seats.filter((seat) => seat.name !== leaving);
  if (others.filter((seat) => seat.voter && seat.settled).length >= quorumOf(size)) return undefined;
  const hold = awaitAll(others, "settled") ?? { kind: "wait", reason: "enough voters" };
  return hold.kind === "wait" ? { ...hold, reason: `${hold.reason}, or quorum would be lost` } : hold;
}

/** Hands leadership to a member that will not be stopped soon, where the leader's version can. */
function stepDown({ seats, goal }: Survey, seat: Seat): Step | undefined {
  if (!seat.leader || goal.traits?.choosesVoters || !supports(goal.versions, seat.version, "transfer"))
    return undefined;
  const heir = prefer(
    seats.filter((other) => other.settled && other !== seat),
    (other) => !other.deleted,
    (other) => !other.outdated,
    (other) => !other.surplus,
    (other) => -other.ordinal,
  );
  return heir && { kind: "transfer", from: seat.name, to: heir.name };
}

export function restart(survey: Survey, seat: Seat): Step {
  const downtime = survey.voters === 1 && survey.seats.length === 1 && survey.goal.servers === 1;
  const step: Step = { kind: "restart", member: seat.name, fresh: false, downtime };
  if (downtime || !seat.admitted || seat.state !== "running") return step;
  return (
    requireQuorum(survey, seat.name, survey.voters) ?? requireCopies(seat) ?? stepDown(survey, seat) ?? step
  );
}

function requireCopies({ cargo, caughtUp }: Seat): Hold | undefined {
  // One that does not answer serves no shard either.
  return caughtUp && cargo?.beforeRestart ? { kind: "wait", reason: cargo.beforeRestart } : undefined;
}

export function remove(survey: Survey, peer: Peer): Step {
  const step: Step = { kind: "remove", peer };
  if (!peer.voter) return step;
  const seat = survey.seats.find((candidate) => candidate.peer === peer);
  return (
    requireQuorum(survey, seat?.name ?? "", survey.voters - 1) ?? (seat && stepDown(survey, seat)) ?? step
  );
}

/** A member leaves the voter set before it stops. */
export function retire(survey: Survey, seat: Seat): Step {
  if (!survey.goal.traits?.choosesVoters)
    return seat.peer ? remove(survey, seat.peer) : { kind: "stop", member: seat.name };
  const step = exclude(survey, seat);
  // A member that is not connected may still be a voter, and be on its way back just when it is needed.
  const needed = step.kind === "stop" && requireQuorum(survey, seat.name, survey.voters);
  return needed
    ? { kind: "wait", reason: `the other voters to hold quorum without ${seat.name}`, member: needed.member }
    : step;
}
