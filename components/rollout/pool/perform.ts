/** Carries out the pool planner's steps. */
import pMap from "p-map";
import type { PoolGoal, PoolStep, Worker } from "../../planner/pool";
import type { Registry, WorkerBackend } from "./backend";
import { CONCURRENCY, type PoolView } from "./observer";

export interface PoolSession {
  backend: WorkerBackend;
  registries: Registry[];
  goal: Omit<PoolGoal, "selfLaunching">;
  drainTimeoutSec: number;
  /** The pool itself goes, so nothing replaces its workers. */
  removing?: boolean;
  /** Its allocations are stopped at once, and not moved one by one. */
  skipDrain?: boolean;
}

function forEach<Item>(items: Item[], work: (item: Item) => Promise<unknown> | undefined): Promise<unknown> {
  return pMap(items, work, { concurrency: CONCURRENCY });
}

/** Makes what the workers need before they can start and join. */
export async function preparePool({ registries, backend }: PoolSession): Promise<void> {
  await forEach([...registries, backend], (each) => each.prepare?.());
}

/** Whether any worker outside the pool could take over its work. */
export async function hasNeighbours({ registries }: PoolSession): Promise<boolean> {
  return (await Promise.all(registries.map((registry) => registry.hasNeighbours?.()))).includes(true);
}

/** With nowhere left to move the work to, as when a whole stack goes, a drain would only run into its deadline. */
export async function hurriesDrains(session: PoolSession): Promise<boolean> {
  return session.removing === true && (session.skipDrain === true || !(await hasNeighbours(session)));
}

export async function performPoolStep(session: PoolSession, view: PoolView, step: PoolStep): Promise<void> {
  const { backend, registries, drainTimeoutSec, removing = false } = session;
  await forEach(view.departed, ({ name, registry }) => registry.forget(name));
  if (step.kind === "add") await backend.add(step.count, step.leaving);
  if (step.kind === "cordon" || step.kind === "uncordon") {
    for (const registry of registries)
      await forEach(step.workers, ({ name }) => registry.cordon?.(name, step.kind === "cordon"));
  }
  if (step.kind === "drain") await drain(session, step.workers, session.skipDrain ? 0 : drainTimeoutSec);
  if (step.kind === "retire")
    await forEach(step.workers, (worker) => backend.retire(worker, { keepDisk: removing }));
  if (step.kind === "done") await backend.tidy?.();
}

export async function drain(
  { registries }: PoolSession,
  workers: Worker[],
  deadlineSec: number,
): Promise<void> {
  for (const registry of registries)
    await forEach(workers, ({ name }) => registry.drain?.(name, deadlineSec));
}
