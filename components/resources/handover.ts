/**
 * Comes after a pool's or a dependent cluster's rollout, in that one's own stack. It tells the servers that it
 * has moved to their new CA. The last to say so finishes the rotation.
 */
import type { dynamic } from "@pulumi/pulumi";
import { systemClock } from "../rollout/clock";
import type { Runtime } from "../rollout/connect";
import { awaitsHandover, handOver } from "../rollout/servers/handover";
import { withSession } from "../rollout/servers/open";
import type { Session } from "../rollout/servers/session";
import { loopOptions } from "./engine";
import { inputsChanged } from "./props";
import type { RolloutInputs } from "./rollout";

export interface HandoverInputs {
  /** As the servers' driver names it in `Observation.dependents`. */
  dependent: string;
  /** The rollouts of those of its clusters that have an earlier CA. */
  clusters: RolloutInputs[];
}

export function handoverProvider(
  runtime: Runtime,
  clock = systemClock,
): dynamic.ResourceProvider<HandoverInputs, HandoverInputs> {
  const open = <Result>(
    cluster: RolloutInputs,
    work: (session: Session) => Promise<Result>,
  ): Promise<Result> => withSession(runtime, { ...cluster, formed: true, recover: undefined }, work);

  async function run(inputs: HandoverInputs): Promise<HandoverInputs> {
    for (const cluster of inputs.clusters)
      await open(cluster, (session) =>
        handOver(session, inputs.dependent, { ...loopOptions(cluster), clock }),
      );
    return inputs;
  }

  return {
    async diff(_id, olds, news) {
      if (inputsChanged(olds, news)) return { changes: true };
      // A record that cannot be read may be waiting for this report. The update tries longer, and names the cause.
      const due = news.clusters.map((cluster) =>
        open(cluster, (session) => awaitsHandover(session, news.dependent, clock)).catch(() => true),
      );
      return { changes: (await Promise.all(due)).includes(true) };
    },
    create: async (inputs) => ({ id: "handover", outs: await run(inputs) }),
    update: async (_id, _olds, news) => ({ outs: await run(news) }),
  };
}
