/**
 * Hands leadership over at the least cost to writers. Raft refuses writes from the start of a transfer until the
 * successor asks for votes, and Nomad does not retry them. Nothing else need fail.
 */
import { setTimeout as sleep } from "node:timers/promises";
import { ApiError } from "../../model/errors";
import type { Probe } from "../hashicorp/observe";
import { KNOCK_PATH } from "./hooks";

/** The successor has often just started, and is slower to win an election while it is busy with that. */
const SETTLE_MS = 200;

/**
 * A server that knows no leader holds a call, and looks again after up to a sixteenth of five seconds. Were the old
 * leader stopped before then, those calls would fail.
 */
const HELD_CALLS_MS = 350;

/**
 * Makes one server call another. A connection from before the
 * target's restart is dropped only when a call has failed on it. That call could be a write, or the new leader's
 * first look at its peers, after which it would serve nothing for a second.
 */
async function introduce(from: Probe, to: Probe, region: string): Promise<void> {
  const target = encodeURIComponent(`${to.machine.name}.${region}`);
  const knock = (): Promise<unknown> => from.call("GET", KNOCK_PATH + target);
  // The reply is of no use, and a transfer works without it.
  await knock()
    .catch((error) => (error instanceof ApiError && error.status === 500 ? knock() : undefined))
    .catch(() => undefined);
}

/** `probes` are the members as last observed, and `id` is the successor's. */
export async function transfer(
  leader: Probe["call"],
  id: string,
  probes: Probe[],
  region: string,
): Promise<void> {
  const successor = probes.find(({ status }) => status?.details?.id === id);
  const others = probes.filter((probe) => probe.status && probe !== successor);
  if (successor) {
    await Promise.all(
      others.flatMap((other) => [introduce(other, successor, region), introduce(successor, other, region)]),
    );
  }
  await sleep(SETTLE_MS);
  await leader("PUT", `/v1/operator/raft/transfer-leadership?id=${encodeURIComponent(id)}`);
  await sleep(HELD_CALLS_MS);
}
