/** The resource whose creation and update are a node pool's rollout. */
import type { dynamic } from "@pulumi/pulumi";
import type { Runtime } from "../rollout/connect";
import { outputFor } from "../rollout/output";
import { rollOutPool } from "../rollout/pool/loop";
import { type PoolSessionInputs, refuseOlderServers, withPool } from "../rollout/pool/open";
import { describeWorkers, observeWorkers, type PoolWorker, previewPool } from "../rollout/pool/preview";
import { removalOf } from "../rollout/pool/removal";
import { loopOptions } from "./engine";
import { assumptions, headline, type Outlined } from "./outline";
import { orEarlier, previews } from "./previews";
import { inputsChanged, isKnown, same, userError } from "./props";

export interface PoolRolloutInputs extends PoolSessionInputs, Outlined {
  stepTimeoutSec: number;
}

export interface PoolRolloutOutputs extends PoolRolloutInputs {
  workers: PoolWorker[];
}

export function poolRolloutProvider(
  runtime: Runtime,
): dynamic.ResourceProvider<PoolRolloutInputs, PoolRolloutOutputs> {
  async function run({ outline: _, ...inputs }: PoolRolloutInputs): Promise<PoolRolloutOutputs> {
    const workers = await withPool(runtime, inputs, async (session, gateways) => {
      await refuseOlderServers(inputs, gateways);
      return rollOutPool(session, loopOptions(inputs));
    });
    return { ...inputs, workers: describeWorkers(workers) };
  }

  const { check, idle } = previews<PoolRolloutInputs, PoolWorker[]>(async (news, olds) => {
    const { plan } = outputFor();
    const inputs = {
      ...orEarlier(news, olds, ["access", "agentPort", "clusters"]),
      template: isKnown(news.template) ? news.template : undefined,
    };
    if (!isKnown({ ...inputs, revision: "", outline: undefined })) {
      const unknown = "the steps depend on values that are not known yet";
      const size = isKnown(news.size) ? ` of ${news.size}` : "";
      return void plan([olds ? headline(unknown, olds, news, []) : `start a new pool${size}`]);
    }
    return withPool(runtime, inputs, async (session) => {
      const { workers, health, outdated, steps } = await previewPool(session, {
        validate: Boolean(inputs.template),
      });
      if (steps.length === 0) return workers;
      return void plan([headline(health, olds ?? news, news, outdated), ...steps, ...assumptions(news)]);
    });
  });

  return {
    check,
    /** A failed update leaves the old inputs in state, so only the live pool can say that nothing is to do. */
    async diff(_id, olds, news) {
      const { outline: _, ...inputs } = news;
      const workers = await idle(olds, news);
      return { changes: !same(workers, olds.workers) || inputsChanged<PoolRolloutInputs>(olds, inputs) };
    },
    create: async (inputs) => ({ id: inputs.label, outs: await run(inputs) }),
    update: async (_id, _olds, news) => ({ outs: await run(news) }),
    async read(id, props) {
      if (!props) throw userError("a node pool cannot be imported");
      return { id, props: { ...props, workers: await withPool(runtime, props, observeWorkers) } };
    },
    /** Hands the pool's work to its neighbours. The guard stops whatever is still running afterwards. */
    delete: (_id, olds) =>
      withPool(runtime, olds, async (session) => {
        const removal = await removalOf(session, outputFor(olds.label).note);
        if (removal) await rollOutPool(removal, loopOptions(olds));
      }),
  };
}
