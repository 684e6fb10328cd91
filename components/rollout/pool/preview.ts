/** Looks at a pool, and says what a rollout would do. It changes nothing. */

import { forecastPool, isReady, planPool, type Worker } from "../../planner/pool";
import type { Preview } from "../servers/preview";
import { validateAtPreview } from "../validation";
import { PoolObserver } from "./observer";
import type { PoolSession } from "./perform";

/** One worker, as last observed. */
export interface PoolWorker {
  /** The node name of its agents. */
  name: string;
  /** Empty where the platform has no zones. */
  zone: string;
}

export function describeWorkers(workers: Worker[]): PoolWorker[] {
  return workers.map(({ name, zone = "" }) => ({ name, zone }));
}

export async function observeWorkers({ backend, registries, goal }: PoolSession): Promise<PoolWorker[]> {
  return describeWorkers((await new PoolObserver(backend, registries, goal).observe()).workers);
}

export async function previewPool(
  { backend, registries, goal: wanted }: PoolSession,
  { validate }: { validate: boolean },
): Promise<Preview & { workers: PoolWorker[] }> {
  const { workers, goal } = await new PoolObserver(backend, registries, wanted).observe();
  const idle = planPool(workers, goal).kind === "done";
  if (validate && !idle) await validateAtPreview(backend);
  return {
    workers: describeWorkers(workers),
    health:
      workers.length === 0
        ? "no workers"
        : `${workers.filter(isReady).length} of ${workers.length} workers ready`,
    outdated: workers.flatMap(({ name, revision }) => (revision === goal.revision ? [] : name)),
    steps: idle ? [] : [forecastPool(workers, goal)],
  };
}
