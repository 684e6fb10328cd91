/** A cluster's state in one line. */
import type { Seat, Survey } from "./state";

function trouble({ name, state, report, admitted, settled }: Seat, led: boolean): string[] {
  if (state !== "running") return [`${name} is down`];
  if (!report) return [`${name} does not answer`];
  if (settled || !led) return [];
  return [admitted ? `${name} is behind` : `${name} does not vote yet`];
}

/** For example "2 of 3 voters healthy, consul-1 is down". */
export function describeHealth({ seats, peers, leader, voters, obstacle }: Survey): string {
  if (seats.length === 0) return "no servers";
  const led = leader !== undefined && obstacle === undefined;
  const answering = `${seats.filter((seat) => seat.report).length} of ${seats.length} servers answer`;
  const summary = led
    ? `${seats.filter((seat) => seat.voter && seat.settled).length} of ${voters} voters healthy`
    : `${leader ? "voters unknown" : "no leader"}, ${answering}`;
  const gone = peers.filter((peer) => peer.member === undefined).map(({ name }) => `${name} is gone`);
  return [summary, ...seats.toReversed().flatMap((seat) => trouble(seat, led)), ...gone].join(", ");
}
