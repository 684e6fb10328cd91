/**
 * Comes after a pool's or a dependent cluster's rollout, in that one's own stack. It tells the servers that it
 * has moved to their new CA. The last to say so finishes the rotation.
 */
import type { dynamic } from "@pulumi/pulumi";
import { progressOf, type StoredRecord } from "../model/record";
import { hasReported, movedMark, trustsEarlier } from "../model/trust";
import { systemClock } from "../rollout/clock";
import { note, persist } from "../rollout/converge";
import { rightToAct, withLease } from "../rollout/lease";
import { rollOutUnder } from "../rollout/servers/loop";
import { loopOptions, type Runtime, withSession } from "../rollout/servers/open";
import { briefly, type Session } from "../rollout/servers/session";
import { inputsChanged } from "./props";
import type { RolloutInputs } from "./rollout";

export interface HandoverInputs {
  /** As the servers' driver names it in `Observation.dependents`. */
  dependent: string;
  /** The rollouts of those of its clusters that have an earlier CA. */
  clusters: RolloutInputs[];
}

/** Whether some server still trusts an earlier CA. */
function isOpen(record: StoredRecord, { trust }: RolloutInputs): boolean {
  const progress = progressOf(record);
  return progress.stale !== undefined || trustsEarlier(trust, progress);
}

/** Gives whether the servers are as `goal` has them. A connection from another stack may be out of date. */
async function report(
  { backend, goal }: Session,
  record: StoredRecord,
  mark: string,
  mayAct: () => Promise<unknown>,
): Promise<boolean> {
  if (record.phase !== "sealed" || record.recovery || record.revision !== goal.revision) return false;
  const machines = await backend.list();
  if (machines.some(({ revision }) => revision !== goal.revision)) return false;
  const { moved = [] } = record;
  if (!record.stale && !moved.includes(mark)) {
    await mayAct();
    await backend.writeRecord({ ...record, moved: [...moved, mark] }, record);
  }
  // A replacement that was cut short leaves one too many.
  return [goal.servers, goal.servers + 1].includes(machines.length);
}

export function handoverProvider(
  runtime: Runtime,
  clock = systemClock,
): dynamic.ResourceProvider<HandoverInputs, HandoverInputs> {
  const open = <Result>(
    cluster: RolloutInputs,
    work: (session: Session) => Promise<Result>,
  ): Promise<Result> => withSession(runtime, { ...cluster, formed: true, recover: undefined }, work);

  async function handOver(cluster: RolloutInputs, dependent: string): Promise<void> {
    const options = { ...loopOptions(runtime, cluster), clock };
    // Another dependent may be rolling these servers.
    const waiting = { ...options, stepTimeoutMs: options.stepTimeoutMs * (cluster.servers + 1) };
    // The check and the roll share one lease, or the servers' own update could come between them and be undone.
    await open(cluster, (session) =>
      withLease(session.backend, waiting, async (lease) => {
        const mayRoll = await persist("tell the servers of the move to their new CA", options, async () => {
          const record = await session.backend.readRecord();
          if (!isOpen(record, cluster)) return false;
          if (await report(session, record, movedMark(cluster.trust, dependent), rightToAct(lease, options)))
            return true;
          note(
            options,
            "the old CA stays trusted until the servers' own update has finished, and this stack's after it",
          );
          return false;
        });
        if (mayRoll) await rollOutUnder(lease, session, options);
      }),
    );
  }

  async function run(inputs: HandoverInputs): Promise<HandoverInputs> {
    for (const cluster of inputs.clusters) await handOver(cluster, inputs.dependent);
    return inputs;
  }

  async function isUnreported(cluster: RolloutInputs, dependent: string): Promise<boolean> {
    const record = await open(cluster, ({ backend }) => briefly(() => backend.readRecord(), clock));
    return isOpen(record, cluster) && !hasReported(cluster.trust, progressOf(record), dependent);
  }

  return {
    async diff(_id, olds, news) {
      if (inputsChanged(olds, news)) return { changes: true };
      // A record that cannot be read may be waiting for this report. The update tries longer, and names the cause.
      const unreported = news.clusters.map((cluster) =>
        isUnreported(cluster, news.dependent).catch(() => true),
      );
      return { changes: (await Promise.all(unreported)).includes(true) };
    },
    create: async (inputs) => ({ id: "handover", outs: await run(inputs) }),
    update: async (_id, _olds, news) => ({ outs: await run(news) }),
  };
}
