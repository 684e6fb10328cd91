/** The node pool's planner: a pure function from what is observed now to the one next step. */
import type { AgentStatus, WorkerMachine } from "../model/worker";

export interface Worker extends WorkerMachine, Pick<AgentStatus, "duty" | "leaving" | "cordoned" | "holdup"> {
  /** It first showed up during this rollout. */
  fresh: boolean;
  /** What it has yet to do before it counts as capacity. */
  waiting?: string;
  /** What it will never get right. */
  fault?: string;
}

export interface PoolGoal {
  revision: string;
  size: number;
  batchSize: number;
  /** The platform launches workers by itself, so each must stop before its successor starts. */
  selfLaunching: boolean;
}

export type PoolStep =
  | { kind: "add"; count: number; leaving: Worker[] }
  | { kind: "cordon"; workers: Worker[] }
  | { kind: "uncordon"; workers: Worker[] }
  | { kind: "drain"; workers: Worker[] }
  | { kind: "retire"; workers: Worker[] }
  | { kind: "wait"; reason: string; worker?: Worker }
  | { kind: "refuse"; reason: string; worker: Worker }
  | { kind: "done" };

/** `workers` are oldest first. */
export function planPool(workers: Worker[], goal: PoolGoal): PoolStep {
  const current = workers.filter((worker) => worker.revision === goal.revision && !worker.leaving);
  const broken = current.find((worker) => worker.fault ?? (worker.fresh && !worker.running));
  if (broken) {
    const cause = broken.fault ?? "cannot start";
    const reason = `${broken.name} ${cause}, so the rollout stopped there; fix or revert the change`;
    return { kind: "refuse", reason, worker: broken };
  }

  const running = current.filter((worker) => worker.running);
  const staying = goal.selfLaunching ? running : chooseStaying(running, goal.size);
  const kept = new Set(staying);
  const going = workers.filter((worker) => !kept.has(worker));

  const reprieved = staying.filter((worker) => worker.cordoned);
  if (reprieved.length > 0) return { kind: "uncordon", workers: reprieved };

  // These hold no work, so they need no successor first.
  const spent = going.filter((worker) => worker.duty === "idle" || (!worker.running && !worker.duty));
  if (spent.length > 0) return { kind: "retire", workers: spent };

  const room = Math.min(goal.size - staying.length, goal.size + goal.batchSize - workers.length);
  if (room > 0 && !goal.selfLaunching)
    return { kind: "add", count: room, leaving: sickFirst(going).slice(0, room) };

  const laggard = staying.find((worker) => worker.waiting !== undefined);
  if (laggard) return { kind: "wait", reason: `${laggard.name} to ${laggard.waiting}`, worker: laggard };
  if (goal.selfLaunching && workers.length < goal.size) {
    return { kind: "wait", reason: `the platform to launch ${plural(goal.size - workers.length)}` };
  }

  const draining = going.filter((worker) => worker.duty === "draining");
  const spare = goal.selfLaunching ? goal.batchSize : workers.length - goal.size;
  const next = sickFirst(going.filter((worker) => worker.duty !== "draining")).slice(
    0,
    Math.max(0, Math.min(goal.batchSize, spare) - draining.length),
  );
  const busy = next.filter((worker) => worker.duty === "serving");
  if (busy.length > 0) {
    // Work that moved to another worker that is going would have to move again, and copies would gather there.
    const open = going.filter((worker) => worker.cordoned === false && !busy.includes(worker));
    return open.length > 0 ? { kind: "cordon", workers: open } : { kind: "drain", workers: busy };
  }
  if (next.length > 0) return { kind: "retire", workers: next };
  const [slow] = draining;
  if (!slow) return { kind: "done" };
  return {
    kind: "wait",
    reason: `${slow.name} to drain${slow.holdup ? `: ${slow.holdup}` : ""}`,
    worker: slow,
  };
}

export function isReady(worker: Worker): boolean {
  return worker.running && worker.waiting === undefined && worker.duty !== "idle";
}

function sickFirst(workers: Worker[]): Worker[] {
  return [...workers.filter((worker) => !isReady(worker)), ...workers.filter(isReady)];
}

/** Ready workers stay before others. Among those, the zones take turns, each with its oldest. */
function chooseStaying(workers: Worker[], size: number): Worker[] {
  if (workers.length <= size) return workers;
  const rounds: Worker[][] = [];
  const taken = new Map<string | undefined, number>();
  for (const worker of workers.filter(isReady)) {
    const round = taken.get(worker.zone) ?? 0;
    taken.set(worker.zone, round + 1);
    (rounds[round] ??= []).push(worker);
  }
  return [...rounds.flat(), ...workers.filter((worker) => !isReady(worker))].slice(0, size);
}

function plural(count: number): string {
  return count === 1 ? "1 worker" : `${count} workers`;
}

const NAMES_SHOWN = 5;

function names(workers: Worker[]): string {
  const shown = workers.slice(0, NAMES_SHOWN).map((worker) => worker.name);
  return shown.join(", ") + (workers.length > NAMES_SHOWN ? ` and ${workers.length - NAMES_SHOWN} more` : "");
}

export function describePoolStep(step: PoolStep): string {
  switch (step.kind) {
    case "add":
      return `add ${plural(step.count)}`;
    case "cordon":
    case "uncordon":
    case "drain":
    case "retire":
      return `${step.kind} ${names(step.workers)}`;
    case "wait":
      return `wait for ${step.reason}`;
    case "refuse":
      return step.reason;
    case "done":
      return "done";
  }
}

/** The whole rollout in a sentence, for a preview. */
export function forecastPool(
  workers: Worker[],
  { revision, size, batchSize, selfLaunching }: PoolGoal,
): string {
  const good = workers.filter((worker) => worker.revision === revision && worker.running && !worker.leaving);
  const staying = Math.min(good.length, size);
  const [adding, retiring] = [size - staying, workers.length - staying];
  const replacing = Math.min(adding, retiring);
  const parts = [
    ...(adding > replacing ? [`add ${plural(adding - replacing)}`] : []),
    ...(replacing > 0 ? [`replace ${plural(replacing)}`] : []),
    ...(retiring > replacing ? [`retire ${plural(retiring - replacing)}`] : []),
  ];
  const cordoned = chooseStaying(good, size).filter((worker) => worker.cordoned).length;
  if (cordoned > 0) parts.unshift(`uncordon ${plural(cordoned)}`);
  if (parts.length === 0) return "wait for every worker to be ready";
  if (retiring === 0) return parts.join(" and ");
  const floor = selfLaunching
    ? ""
    : `; at least ${Math.min(size, workers.filter(isReady).length)} stay ready`;
  return `${parts.join(" and ")}, ${batchSize} at a time${floor}`;
}
