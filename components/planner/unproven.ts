/** Holding back while a member that runs has not shown that it belongs to this cluster. */
import type { ClusterState, MemberState } from "../model/goal";
import type { Blocked, Step } from "../model/step";

function isUnproven({ state, report, caughtUp }: MemberState): boolean {
  if (state !== "running" || caughtUp) return false;
  return !report || (report.anonymous === true && report.voters.length > 0);
}

/** Waits for a member that turns us away. It may be a healthy voter, so nothing follows from not hearing it. */
export function awaitAcceptance({ name, rejection }: MemberState): Blocked {
  return { kind: "wait", reason: `${name} to accept our credentials (${rejection})`, member: name };
}

/** The step, unless it stops a member on the word of a leader, or beside a member, that may be another cluster's. */
export function unlessUnproven({ members }: ClusterState, step: Step): Step {
  if (step.kind !== "restart" && step.kind !== "stop" && step.kind !== "remove") return step;
  const target = members.find(
    ({ name }) => name === (step.kind === "remove" ? step.peer.member : step.member),
  );
  if (target?.state !== "running") return step;
  const unproven = members.filter(isUnproven);
  const outside = unproven.filter((member) => !member.peer);
  const isHeard = (member: MemberState): boolean =>
    member.report !== undefined || member.rejection !== undefined;
  // If most members are unknown to the leader, they may be the cluster, and the leader the stranger.
  const doubted =
    outside.length > members.filter((member) => member.peer).length
      ? outside
      : unproven.filter((member) => target.settled && (!member.surplus || isHeard(member)));
  const firm = doubted.find((member) => isHeard(member) && !member.surplus);
  const member = firm ?? doubted[0];
  if (!member) return step;
  const blocked: Blocked = member.rejection
    ? awaitAcceptance(member)
    : {
        kind: "wait",
        reason: `${member.name} to ${member.report ? "show that it is of this cluster" : "answer"}`,
        member: member.name,
      };
  // One that stays silent is down, and the step may be on the way to mending it.
  return firm ? blocked : { ...blocked, otherwise: step };
}
