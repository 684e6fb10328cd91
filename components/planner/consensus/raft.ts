/** Raft as Consul and Nomad run it: the rollout removes a voter itself, and a version is final once it has led. */
import type { ClusterState, Consensus } from "../../model/goal";
import type { Step } from "../../model/step";
import { isAhead, supports } from "../../model/version";
import { unseenLeader } from "../canary";
import { remove } from "../safety";
import { prefer } from "../state";

function dropDeparted(cluster: ClusterState): Step | undefined {
  const peer = cluster.peers.find((candidate) => candidate.member === undefined);
  return peer && remove(cluster, peer);
}

export const raft: Consensus = {
  admits: (peer) => peer.voter,
  retire: (cluster, { peer, name }) => (peer ? remove(cluster, peer) : { kind: "stop", member: name }),
  discard: (_, { name }) => ({ kind: "stop", member: name }),
  removable: (leaving) => leaving,
  dropDeparted,
  settleVoters: dropDeparted,
  showsLoss: () => true,
  pinsVersion: (member) => member.leader,
  howPinned: (cluster, version) =>
    unseenLeader(cluster) === version && cluster.leader?.version !== version ? "may have led" : "has led",
  // An older version cannot be trusted with a newer one's data.
  mustRejoin: (member, version) => member.deleted || isAhead(member.version, version),

  /** To a member that will not be stopped soon, where the leader's version can. */
  stepDown({ members, goal }, leader) {
    if (!supports(goal.versions, leader.version, "transfer")) return undefined;
    const successor = prefer(
      members.filter((other) => other.settled && other !== leader),
      (other) => !other.deleted,
      (other) => !other.outdated,
      (other) => !other.surplus,
      (other) => -other.ordinal,
    );
    return successor && { kind: "transfer", from: leader.name, to: successor.name };
  },
};
