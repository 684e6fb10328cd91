/** Removal from a system that chooses its own voters, and whose members may hold shards. */
import type { Blocked, Step } from "../model/step";
import { type ClusterState, excludedNames, type MemberState } from "./state";

/**
 * The next step toward stopping this member for good. The system commits no voter set that lacks a live
 * majority, so asking for an exclusion is always safe. Only the committed set shows that it has worked.
 */
export function exclude(cluster: ClusterState, member: MemberState): Step {
  const { name, peer, shardState } = member;
  // Also for a member that never joined: should it join now, it is given no shard to take away with it.
  if (shardState && !cluster.exclusions?.evacuated.includes(name)) return { kind: "evacuate", member: name };
  if (!peer) {
    // It has no vote to give up. Should it join now, it gets one only beside others that hold quorum.
    if (member.blank || !shardState?.beforeDiscard) return { kind: "stop", member: name };
    return member.state === "stopped"
      ? { kind: "start", member: name }
      : { kind: "wait", reason: shardState.beforeDiscard, member: name };
  }
  if (shardState?.stuck) return { kind: "refuse", reason: `${name} cannot be removed: ${shardState.stuck}` };
  if (shardState?.shards) return { kind: "wait", reason: `the shards of ${name} to move` };
  if (!peer.excluded) return { kind: "remove", peer };
  if (!peer.voter) return { kind: "stop", member: name };
  return dropDeparted(cluster) ?? { kind: "wait", reason: `${name} to leave the voter set` };
}

/** Clears what is left of a removal that has ended, or that is no longer wanted. */
export function clearExclusions(cluster: ClusterState, leaving: MemberState[]): Step | undefined {
  const stale = excludedNames(cluster).some((name) => !leaving.some((member) => member.name === name));
  // A departed voter's exclusion stays until it has worked, and that may take the exclusion of another.
  const working = cluster.peers.some((peer) => peer.excluded && !peer.connected);
  if (!stale || (working && cluster.members.every((member) => member.peer))) return undefined;
  return awaitGone(cluster) ?? { kind: "clearExclusions" };
}

/** While the leader still counts a stopped member as connected, it would give it its vote back. */
function awaitGone({ peers }: ClusterState): Blocked | undefined {
  const ghost = peers.find((peer) => peer.connected && peer.member === undefined);
  return ghost && { kind: "wait", reason: `${ghost.name} to leave the cluster` };
}

/** A voter that is not connected may be a member that is down. It has departed only if every member is in. */
export function dropDeparted(cluster: ClusterState): Step | undefined {
  if (!cluster.members.every((member) => member.peer)) return undefined;
  const peer = cluster.peers.find((candidate) => !candidate.connected && !candidate.excluded);
  return awaitGone(cluster) ?? (peer && { kind: "remove", peer });
}

/** Sizes are odd, so in the end every member votes, and nobody else does. */
export function awaitVoters({ members, voters }: ClusterState): Blocked | undefined {
  const idle = members.find((member) => !member.voter);
  if (idle) return { kind: "wait", reason: `${idle.name} to become a voter`, member: idle.name };
  return voters > members.length
    ? { kind: "wait", reason: "departed voters to leave the voter set" }
    : undefined;
}
