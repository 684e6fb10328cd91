/** Removal from a system that chooses its own voters, and whose members may hold shards. */
import type { Hold, Step } from "../model/step";
import { markedNames, type Seat, type Survey } from "./state";

/**
 * The next step toward stopping this member for good. The system commits no voter set that lacks a live
 * majority, so asking for an exclusion is always safe. Only the committed set shows that it has worked.
 */
export function exclude(survey: Survey, seat: Seat): Step {
  const { name, peer, cargo } = seat;
  // Also for a member that never joined: should it join now, it is given no shard to take away with it.
  if (cargo && !survey.marks?.evacuated.includes(name)) return { kind: "evacuate", member: name };
  if (!peer) {
    // It has no vote to give up. Should it join now, it gets one only beside others that hold quorum.
    if (seat.blank || !cargo?.beforeDiscard) return { kind: "stop", member: name };
    return seat.state === "stopped"
      ? { kind: "start", member: name }
      : { kind: "wait", reason: cargo.beforeDiscard, member: name };
  }
  if (cargo?.stuck) return { kind: "refuse", reason: `${name} cannot be removed: ${cargo.stuck}` };
  if (cargo?.shards) return { kind: "wait", reason: `the shards of ${name} to move` };
  if (!peer.excluded) return { kind: "remove", peer };
  if (!peer.voter) return { kind: "stop", member: name };
  return dropDeparted(survey) ?? { kind: "wait", reason: `${name} to leave the voter set` };
}

/** Clears what is left of a removal that has ended, or that is no longer wanted. */
export function unmark(survey: Survey, leaving: Seat[]): Step | undefined {
  const stale = markedNames(survey).some((name) => !leaving.some((seat) => seat.name === name));
  // A departed voter's exclusion stays until it has worked, and that may take the exclusion of another.
  const working = survey.peers.some((peer) => peer.excluded && !peer.connected);
  if (!stale || (working && survey.seats.every((seat) => seat.peer))) return undefined;
  return awaitGone(survey) ?? { kind: "unmark" };
}

/** While the leader still counts a stopped member as connected, it would give it its vote back. */
function awaitGone({ peers }: Survey): Hold | undefined {
  const ghost = peers.find((peer) => peer.connected && peer.member === undefined);
  return ghost && { kind: "wait", reason: `${ghost.name} to leave the cluster` };
}

/** A voter that is not connected may be a member that is down. It has departed only if every member is in. */
export function dropDeparted(survey: Survey): Step | undefined {
  if (!survey.seats.every((seat) => seat.peer)) return undefined;
  const peer = survey.peers.find((candidate) => !candidate.connected && !candidate.excluded);
  return awaitGone(survey) ?? (peer && { kind: "remove", peer });
}

/** Sizes are odd, so in the end every member votes, and nobody else does. */
export function awaitVoters({ seats, voters }: Survey): Hold | undefined {
  const idle = seats.find((seat) => !seat.voter);
  if (idle) return { kind: "wait", reason: `${idle.name} to become a voter`, member: idle.name };
  return voters > seats.length
    ? { kind: "wait", reason: "departed voters to leave the voter set" }
    : undefined;
}
