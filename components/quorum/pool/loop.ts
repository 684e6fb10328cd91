/** Runs the pool planner's steps until the workers match the goal. */
import { setTimeout as sleep } from "node:timers/promises";
import pMap from "p-map";
import { FatalError } from "../errors";
import { type LoopOptions, withLease } from "../loop";
import type { Crew, Registry } from "./crew";
import { CONCURRENCY, PoolObserver, type PoolView } from "./observer";
import { describePoolStep, planPool, type PoolGoal, type PoolStep, type Worker } from "./planner";

export interface PoolSession {
  crew: Crew;
  registries: Registry[];
  goal: Omit<PoolGoal, "selfLaunching">;
  drainTimeoutSec: number;
  /** The pool itself goes, so nothing replaces its workers. */
  removing?: boolean;
}

/** A wait, or an error that is tried again, is printed once it has lasted this long. */
const QUIET_MS = 3000;

function forEach<Item>(items: Item[], work: (item: Item) => Promise<unknown> | undefined): Promise<unknown> {
  return pMap(items, work, { concurrency: CONCURRENCY });
}

/** Resolves with the workers once there is nothing left to do. */
export function rollOutPool(session: PoolSession, options: LoopOptions): Promise<Worker[]> {
  const { crew, registries, goal, drainTimeoutSec } = session;
  return withLease(crew, options, async (lease) => {
    const observer = new PoolObserver(crew, registries, goal);
    const mayAct = (): Promise<unknown> => Promise.all([lease.check(), options.checkCaller()]);
    /** Each state that the pool has been in. A step that keeps coming back is no progress. */
    const reached = new Set<string>();
    let progressAt = Date.now();
    let prepared = false;
    let printed = "";
    const print = (line: string): void => {
      if (line !== printed) options.log(line);
      printed = line;
    };

    async function advance(): Promise<{ view: PoolView; step: PoolStep; novel: boolean }> {
      if (!prepared) await mayAct().then(() => forEach([...registries, crew], (each) => each.prepare?.()));
      prepared = true;
      const view = await observer.observe();
      const step = planPool(view.workers, view.goal);
      const line = describePoolStep(step);
      const state = step.kind === "add" ? `${line} ${view.workers.map(({ name }) => name)}` : line;
      if (step.kind !== "wait" && step.kind !== "refuse") {
        await mayAct();
        if (step.kind !== "done") print(line);
        await perform(session, view, step);
      }
      // With nowhere left to move the work to, as when a whole stack goes, a drain would only run into its deadline.
      if (step.kind === "wait" && session.removing && !(await hasNeighbours(session))) {
        await mayAct();
        await drain(
          session,
          view.workers.filter(({ duty }) => duty === "draining"),
          0,
        );
      }
      // A wait's reason may quote an error, and so be new each time. The worker that it names is the progress.
      const key = step.kind === "wait" ? `wait ${step.worker?.name}` : state;
      const novel = !reached.has(key);
      reached.add(key);
      return { view, step, novel };
    }

    let allowedMs = options.stepTimeoutMs;
    for (;;) {
      const outcome = await advance().catch((error: Error) => error);
      if (outcome instanceof FatalError) throw outcome;
      if (!(outcome instanceof Error)) {
        const { view, step, novel } = outcome;
        if (step.kind === "done") {
          options.log("done");
          return view.workers;
        }
        if (step.kind === "refuse") throw await failure(session, step.reason, step.worker, mayAct);
        const draining = step.kind === "wait" && step.worker?.duty === "draining";
        allowedMs = options.stepTimeoutMs + (draining ? drainTimeoutSec * 1000 : 0);
        if (novel) progressAt = Date.now();
        if (novel && step.kind !== "wait") continue;
      }
      const idleMs = Date.now() - progressAt;
      const step = outcome instanceof Error ? undefined : outcome.step;
      const line = step ? describePoolStep(step) : `could not go on: ${(outcome as Error).message}`;
      if (idleMs > allowedMs) {
        const headline = `no progress in ${allowedMs / 1000} s (stepTimeoutSec): ${line}`;
        throw await failure(session, headline, step?.kind === "wait" ? step.worker : undefined, mayAct);
      }
      if (idleMs > QUIET_MS) print(line);
      await sleep(Math.max(crew.pollMs, Math.min(idleMs / 20, 5000)));
    }
  });
}

/** Whether any worker outside the pool could take over its work. */
export async function hasNeighbours({ registries }: PoolSession): Promise<boolean> {
  return (await Promise.all(registries.map((registry) => registry.hasNeighbours?.()))).includes(true);
}

async function perform(session: PoolSession, { departed }: PoolView, step: PoolStep): Promise<void> {
  const { crew, drainTimeoutSec, removing = false } = session;
  await forEach(departed, ({ name, registry }) => registry.forget(name));
  if (step.kind === "add") await crew.add(step.count, step.leaving);
  if (step.kind === "drain") await drain(session, step.workers, drainTimeoutSec);
  if (step.kind === "retire")
    await forEach(step.workers, (worker) => crew.retire(worker, { keepDisk: removing }));
  if (step.kind === "done") await crew.tidy?.();
}

async function drain({ registries }: PoolSession, workers: Worker[], deadlineSec: number): Promise<void> {
  for (const registry of registries)
    await forEach(workers, ({ name }) => registry.drain?.(name, deadlineSec));
}

/** The error that ends a rollout, with the log of the worker that held it up. */
async function failure(
  session: PoolSession,
  headline: string,
  worker: Worker | undefined,
  mayAct: () => Promise<unknown>,
): Promise<Error> {
  if (!worker) return new Error(headline);
  const log = await session.crew.logs(worker).catch((error: Error) => `(not available: ${error.message})`);
  // A newcomer that is not what was asked for must not be given work while the user looks into it.
  if (worker.fresh && worker.duty === "serving") {
    await mayAct();
    await drain(session, [worker], session.drainTimeoutSec).catch(() => undefined);
  }
  return new Error([headline, `Log of ${worker.name}:`, log].join("\n"));
}
