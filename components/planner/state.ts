/** The facts that every part of the planner derives from an observation and a goal. */
import { quorumOf } from "../model/servers";
import { digest } from "../model/digest";
import type { Goal, Member, Observation, Peer, RecoveryRequest } from "../model/observation";
import { ledgerOf } from "../model/record";

export interface Seat extends Member {
  peer?: Peer;
  voter: boolean;
  leader: boolean;
  caughtUp: boolean;
  /** It is a full member: a voter or, where the system chooses its voters, one that it may choose. */
  admitted: boolean;
  /** A full member that has just proved that it is caught up. Only voters among these count toward quorum. */
  settled: boolean;
  /** It runs on data that is gone from its disk. */
  deleted: boolean;
  /** It was launched from another template than the goal's, still trusts a CA that has been dropped, or is `deleted`. */
  outdated: boolean;
  /** It is outdated, and no pause holds it back. */
  due: boolean;
  /** Its ordinal is beyond the goal's size. Never true under `surge`, which picks who retires. */
  surplus: boolean;
  /** Its removal has begun. */
  marked: boolean;
}

export interface Survey extends Omit<Observation, "members" | "leader"> {
  goal: Goal;
  /** Highest ordinal first. */
  seats: Seat[];
  leader?: Seat;
  voters: number;
}

export function survey({ members, leader, ...rest }: Observation, goal: Goal): Survey {
  const isSurplus = (member: Member): boolean =>
    goal.replacement !== "surge" && member.ordinal >= goal.servers;
  const updated = members.filter((member) => member.revision === goal.revision && !isSurplus(member)).length;
  const paused =
    goal.pauseAfter !== undefined &&
    updated >= goal.pauseAfter &&
    rest.record.phase === "sealed" &&
    rest.record.revision !== goal.revision;
  const { stale = [] } = ledgerOf(rest.record);
  const seats = members
    .map((member): Seat => {
      const peer = rest.peers.find((candidate) => candidate.member === member.name);
      const voter = peer?.voter ?? false;
      const admitted = voter || (peer !== undefined && goal.traits?.choosesVoters === true);
      const caughtUp = peer !== undefined && member.state === "running" && member.report?.caughtUp === true;
      const deleted = member.dataFault?.kind === "deleted";
      const outdated = member.revision !== goal.revision || stale.includes(member.name) || deleted;
      return Object.assign({}, member, {
        peer,
        voter,
        leader: member.name === leader,
        caughtUp,
        admitted,
        settled: admitted && caughtUp,
        outdated,
        deleted,
        due: (outdated && !paused) || deleted,
        surplus: isSurplus(member),
        marked: markedNames(rest).includes(member.name),
      });
    })
    .toSorted((a, b) => b.ordinal - a.ordinal);
  const voters = rest.peers.filter((peer) => peer.voter).length;
  return { ...rest, goal, seats, voters, leader: seats.find((seat) => seat.leader) };
}

/** The recovery that the user asks for, unless it has begun before. */
export function requestedRecovery({ goal: { recover }, record }: Survey): RecoveryRequest | undefined {
  return recover && ledgerOf(record).spent?.includes(digest(recover.id)) ? undefined : recover;
}

export function markedNames({ marks }: Pick<Observation, "marks">): string[] {
  return marks ? [...marks.evacuated, ...marks.excluded] : [];
}

/** How many more voters could stop before quorum is lost. */
export function failureTolerance({ seats, voters }: Survey): number {
  return seats.filter((seat) => seat.voter && seat.settled).length - quorumOf(voters);
}

/** The first seat under these preferences, strongest first. Ties keep their order. */
export function prefer(
  seats: Seat[],
  ...preferences: ((seat: Seat) => boolean | number)[]
): Seat | undefined {
  return preferences.reduce((best, score) => {
    const top = Math.max(...best.map((seat) => Number(score(seat))));
    return best.filter((seat) => Number(score(seat)) === top);
  }, seats)[0];
}

export function lowestFreeOrdinal({ seats }: Survey): number {
  let ordinal = 0;
  while (seats.some((seat) => seat.ordinal === ordinal)) ordinal += 1;
  return ordinal;
}
