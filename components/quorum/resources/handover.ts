/**
 * Comes after a pool's or a dependent cluster's rollout, in that one's own stack. It tells the servers that it
 * has moved to their new CA. The last to say so finishes the rotation.
 */
import type { dynamic } from "@pulumi/pulumi";
import { rollOut, withLease } from "../loop";
import type { Session } from "../session";
import { movedMark } from "../trust";
import { inputsChanged } from "./props";
import type { RolloutInputs } from "./rollout";
import { loopOptions, type Runtime, withSession } from "./runtime";

export interface HandoverInputs {
  /** As the servers' driver names it in `Observation.dependents`. */
  dependent: string;
  /** The rollouts of those of its clusters that have an earlier CA. */
  clusters: RolloutInputs[];
}

/** Gives whether the servers are as `goal` has them. A connection from another stack may be out of date. */
async function report({ fleet, goal }: Session, dependent: string): Promise<boolean> {
  const [record, machines] = await Promise.all([fleet.readRecord(), fleet.list()]);
  const earlier = goal.trust?.earlier ?? [];
  if (record.phase !== "sealed" || record.recovery || record.revision !== goal.revision) return false;
  if (machines.some(({ revision }) => revision !== goal.revision)) return false;
  const mark = movedMark(earlier, dependent);
  const trusted = earlier.some((id) => !record.distrusted?.includes(id));
  if (trusted && !record.moved?.includes(mark))
    await fleet.writeRecord({ ...record, moved: [...(record.moved ?? []), mark] });
  // A replacement that was cut short leaves one too many.
  return [goal.servers, goal.servers + 1].includes(machines.length);
}

export function handoverProvider(runtime: Runtime): dynamic.ResourceProvider<HandoverInputs, HandoverInputs> {
  async function run(inputs: HandoverInputs): Promise<HandoverInputs> {
    for (const cluster of inputs.clusters) {
      const options = loopOptions(runtime, cluster);
      // Another dependent may be rolling these servers.
      const waiting = { ...options, stepTimeoutMs: options.stepTimeoutMs * (cluster.servers + 1) };
      await withSession(runtime, { ...cluster, formed: true, recover: undefined }, async (session) => {
        if (await withLease(session, waiting, () => report(session, inputs.dependent)))
          return void (await rollOut(session, options, waiting));
        options.log(
          "the old CA stays trusted until the servers' own update has finished, and this stack's after it",
        );
      });
    }
    return inputs;
  }
  return {
    diff: async (_id, olds, news) => ({ changes: inputsChanged(olds, news) }),
    create: async (inputs) => ({ id: "handover", outs: await run(inputs) }),
    update: async (_id, _olds, news) => ({ outs: await run(news) }),
  };
}
