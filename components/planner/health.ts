/** A cluster's state in one line. */
import type { ClusterState, MemberState } from "../model/goal";

function trouble({ name, state, report, admitted, settled }: MemberState, led: boolean): string[] {
  if (state !== "running") return [`${name} is down`];
  if (!report) return [`${name} does not answer`];
  if (settled || !led) return [];
  return [admitted ? `${name} is behind` : `${name} does not vote yet`];
}

/** For example "2 of 3 voters healthy, consul-1 is down". */
export function describeHealth({ members, peers, leader, voters, obstacle }: ClusterState): string {
  if (members.length === 0) return "no servers";
  const led = leader !== undefined && obstacle === undefined;
  const answering = `${members.filter((member) => member.report).length} of ${members.length} servers answer`;
  const summary = led
    ? `${members.filter((member) => member.voter && member.settled).length} of ${voters} voters healthy`
    : `${leader ? "voters unknown" : "no leader"}, ${answering}`;
  const gone = peers.filter((peer) => peer.member === undefined).map(({ name }) => `${name} is gone`);
  return [summary, ...members.toReversed().flatMap((member) => trouble(member, led)), ...gone].join(", ");
}
