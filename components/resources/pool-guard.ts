/** Comes before a node pool's template. Like a cluster's guard, it refuses first and cleans up last. */
import type { dynamic } from "@pulumi/pulumi";
import { BlindError, FatalError } from "../model/errors";
import { systemClock } from "../rollout/clock";
import type { Runtime } from "../rollout/connect";
import { tearDown } from "../rollout/lease";
import type { WorkerBackend } from "../rollout/pool/backend";
import type { PoolInputs } from "../rollout/pool/open";
import { briefly } from "../rollout/retry";
import { NO_ACCESS } from "../rollout/secrets";
import { changedImmutables, inputsChanged, isKnown } from "./props";

export interface PoolGuardInputs extends PoolInputs {
  fixed: Record<string, string>;
  deleteData: boolean;
}

export function poolGuardProvider(
  runtime: Runtime,
  clock = systemClock,
): dynamic.ResourceProvider<PoolGuardInputs> {
  async function withBackend<Result>(
    inputs: PoolInputs,
    work: (backend: WorkerBackend) => Promise<Result>,
  ): Promise<Result> {
    const backend = await runtime.workers(inputs.platform, { location: inputs.location, access: NO_ACCESS });
    return work(backend).finally(() => backend.close());
  }

  async function problems(olds: PoolGuardInputs, news: PoolGuardInputs): Promise<string[]> {
    const changed = changedImmutables(olds.fixed ?? {}, news.fixed, "node pool");
    // A pool whose first update made no worker may still be corrected.
    const isEmpty = async (backend: WorkerBackend): Promise<boolean> =>
      (await backend.list(new Set())).machines.length === 0;
    if (changed.length > 0 && !(await withBackend(olds, isEmpty).catch(() => false))) return changed;
    const { location, size, batchSize, programs } = news;
    const place = typeof location === "object" ? { ...location, id: "" } : location;
    if (!isKnown([place, size, batchSize, programs])) return [];
    const check = (): Promise<string[]> =>
      withBackend(news, (backend) => backend.preflight({ workers: size + batchSize, programs }));
    // A new pool has nothing to lose, and its platform may be yet to come.
    const exists = olds.fixed !== undefined;
    return (exists ? briefly(check, clock) : check()).catch((error) => {
      if (error instanceof FatalError) return [error.message];
      if (!exists || !(error instanceof BlindError)) return [];
      return [
        `could not check the change against the live pool: ${error.message}; ` +
          "nothing was changed, so mend that and run the update again",
      ];
    });
  }

  return {
    async check(olds, news) {
      const reasons = olds.fixed && !inputsChanged(olds, news) ? [] : await problems(olds, news);
      return { inputs: news, failures: reasons.map((reason) => ({ property: "", reason })) };
    },
    diff: async (_id, olds, news) => ({ changes: inputsChanged(olds, news) }),
    create: async (inputs) => ({ id: inputs.label, outs: inputs }),
    update: async (_id, _olds, news) => ({ outs: news }),
    delete: (_id, olds) => withBackend(olds, (backend) => tearDown(backend, olds)),
  };
}
