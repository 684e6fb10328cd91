/** Holding back while a member that runs has not shown that it belongs to this cluster. */
import type { Hold, Step } from "../model/step";
import type { Seat, Survey } from "./state";

function isUnproven({ state, report, caughtUp }: Seat): boolean {
  if (state !== "running" || caughtUp) return false;
  return !report || (report.anonymous === true && report.voters.length > 0);
}

/** Waits for a member that turns us away. It may be a healthy voter, so nothing follows from not hearing it. */
export function awaitAcceptance({ name, rejection }: Seat): Hold {
  return { kind: "wait", reason: `${name} to accept our credentials (${rejection})`, member: name };
}

/** The step, unless it stops a member on the word of a leader, or beside a member, that may be another cluster's. */
export function unlessStrangers({ seats }: Survey, step: Step): Step {
  if (step.kind !== "restart" && step.kind !== "stop" && step.kind !== "remove") return step;
  const target = seats.find(({ name }) => name === (step.kind === "remove" ? step.peer.member : step.member));
  if (target?.state !== "running") return step;
  const unproven = seats.filter(isUnproven);
  const outside = unproven.filter((seat) => !seat.peer);
  const isHeard = (seat: Seat): boolean => seat.report !== undefined || seat.rejection !== undefined;
  // If most members are unknown to the leader, they may be the cluster, and the leader the stranger.
  const doubted =
    outside.length > seats.filter((seat) => seat.peer).length
      ? outside
      : unproven.filter((seat) => target.settled && (!seat.surplus || isHeard(seat)));
  const firm = doubted.find((seat) => isHeard(seat) && !seat.surplus);
  const seat = firm ?? doubted[0];
  if (!seat) return step;
  const hold: Hold = seat.rejection
    ? awaitAcceptance(seat)
    : {
        kind: "wait",
        reason: `${seat.name} to ${seat.report ? "show that it is of this cluster" : "answer"}`,
        member: seat.name,
      };
  // One that stays silent is down, and the step may be on the way to mending it.
  return firm ? hold : { ...hold, otherwise: step };
}
