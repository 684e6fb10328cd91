/** Runs the pool planner's steps until the workers match the goal. */
import { messageOf } from "../../model/errors";
import { describePoolStep, planPool, type PoolStep, type Worker } from "../../planner/pool";
import { closingLine, converge, type Doing, type LoopOptions, STOP, type Turn } from "../converge";
import { rightToAct, withLease } from "../lease";
import { Validation } from "../validation";
import { PoolObserver, type PoolView } from "./observer";
import { drain, hurriesDrains, performPoolStep, type PoolSession, preparePool } from "./perform";

/** One look at a large pool is many calls, so a long wait looks seldom. */
const MAX_POLL_MS = 5000;

/** Resolves with the workers once there is nothing left to do. */
export function rollOutPool(session: PoolSession, options: LoopOptions): Promise<Worker[]> {
  const { backend, registries, goal, drainTimeoutSec } = session;
  return withLease(backend, options, async (lease) => {
    const close = closingLine(options);
    const observer = new PoolObserver(backend, registries, goal);
    const mayAct = rightToAct(lease, options);
    const validation = new Validation(backend, { ...options, mayAct });
    let prepared = false;
    let acted = false;

    async function next(doing: Doing): Promise<Turn<Worker[]>> {
      doing("prepare the pool");
      if (!prepared) await mayAct().then(() => preparePool(session));
      prepared = true;
      doing("observe the pool");
      const view = await observer.observe();
      const planned = planPool(view.workers, view.goal);
      const step = options.stopRequested?.() ? windDown(view, planned, acted) : planned;
      if (!step) return STOP;
      if (validation.pending && needsValidation(session, view, step))
        return (await validation.run(doing)) ?? next(doing);
      switch (step.kind) {
        case "done":
          doing("tidy up");
          await mayAct();
          await performPoolStep(session, view, step);
          return { kind: "end", result: view.workers };
        case "refuse":
          return { kind: "fail", failure: () => failure(session, step.reason, step.worker, mayAct) };
        case "wait": {
          const draining = view.workers.filter(({ duty }) => duty === "draining");
          if (await hurriesDrains(session)) await mayAct().then(() => drain(session, draining, 0));
          const { reason, worker } = step;
          return {
            kind: "wait",
            reason,
            // A reason may quote an error, and so be new each time. The worker that it names is the progress.
            progress: `wait for ${worker?.name}`,
            timed: worker?.holdup !== undefined,
            extraMs: worker?.duty === "draining" ? drainTimeoutSec * 1000 : 0,
            failure: (headline) => failure(session, headline, worker, mayAct),
          };
        }
        default: {
          const run = (): Promise<void> => {
            acted = true;
            return performPoolStep(session, view, step);
          };
          const context = step.kind === "add" ? view.workers.map(({ name }) => name) : undefined;
          return { kind: "act", line: describePoolStep(step), context, run };
        }
      }
    }

    const task = {
      purpose: "observe the pool",
      pollMs: backend.pollMs,
      maxPollMs: MAX_POLL_MS,
      mayAct,
      next,
    };
    const workers = await converge(task, options);
    close("done");
    return workers;
  });
}

/** After a request to stop, only newcomers are waited for. A drain goes on by itself. */
function windDown({ workers, goal }: PoolView, step: PoolStep, acted: boolean): PoolStep | undefined {
  if (step.kind === "done" || step.kind === "refuse") return step;
  if (!acted) return undefined;
  const worker = workers.find(({ fresh, waiting }) => fresh && waiting !== undefined);
  if (worker) return { kind: "wait", reason: `${worker.name} to ${worker.waiting}`, worker };
  const short = goal.selfLaunching && workers.length < goal.size;
  return short && step.kind === "wait" ? step : undefined;
}

/** Workers are about to come from a template that not all of them run. */
function needsValidation(
  { removing }: PoolSession,
  { workers, goal }: PoolView,
  { kind }: PoolStep,
): boolean {
  if (removing || goal.size === 0 || ["wait", "refuse", "done"].includes(kind)) return false;
  return workers.length === 0 || workers.some(({ revision }) => revision !== goal.revision);
}

/** The error that ends a rollout, with the log of the worker that held it up. */
async function failure(
  session: PoolSession,
  headline: string,
  worker: Worker | undefined,
  mayAct: () => Promise<unknown>,
): Promise<Error> {
  if (!worker) return new Error(headline);
  const log = await session.backend.logs(worker).catch((error) => `(not available: ${messageOf(error)})`);
  // A newcomer that is not what was asked for must not be given work while the user looks into it.
  if (worker.fresh && worker.duty === "serving") {
    await mayAct()
      .then(() => drain(session, [worker], session.drainTimeoutSec))
      .catch(() => undefined);
  }
  const failedNew = worker.fresh && worker.revision === session.goal.revision && worker.duty !== "draining";
  const outcome = failedNew && session.backend.rollBack ? await putBack(session, mayAct) : [];
  return new Error([headline, `Log of ${worker.name}:`, log, ...outcome].join("\n"));
}

/** A platform that launches workers by itself would go on launching them from the template that fails. */
function putBack({ backend }: PoolSession, mayAct: () => Promise<unknown>): Promise<string[]> {
  return mayAct()
    .then(() => backend.rollBack?.())
    .then(
      (done) => (done ? ["The pool was put back on its last good configuration."] : []),
      (error) => [`The pool could not be put back on its last good configuration: ${messageOf(error)}`],
    );
}
