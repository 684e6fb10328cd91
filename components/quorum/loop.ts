/** Runs the planner's steps until the cluster matches the goal. */
import { setTimeout as sleep } from "node:timers/promises";
import { FatalError } from "./errors";
import type { Fleet, Lease } from "./fleet";
import { perform } from "./perform";
import { read, type Reading, type Session } from "./session";
import { describeStep, type Hold } from "./step";

export interface LoopOptions {
  /** How long the rollout may go without a new step. */
  stepTimeoutMs: number;
  /** The current step or wait. The next line replaces it. */
  log(line: string): void;
  /** A line that stays in the output. */
  note?(line: string): void;
  /** True once the user has asked the update to stop. */
  stopRequested?(): boolean;
  /** Throws when whoever asked for this rollout is gone. */
  checkCaller(): Promise<void>;
}

/** A wait is printed once it has lasted this long. */
const QUIET_WAIT_MS = 1500;

/** How long a wait lasts before its `otherwise` or its `advice`. A shorter step timeout shortens it. */
const LONG_SILENCE_MS = 60_000;

/** Runs `work` while holding the cluster's lease. */
export async function withLease<Result>(
  fleet: Pick<Fleet, "lease" | "pollMs">,
  { stepTimeoutMs, log }: Pick<LoopOptions, "stepTimeoutMs" | "log">,
  work: (lease: Lease) => Promise<Result>,
): Promise<Result> {
  const deadline = Date.now() + stepTimeoutMs;
  let lease = await fleet.lease();
  if (!lease) log("wait for another rollout to give up its lease");
  while (!lease) {
    if (Date.now() > deadline)
      throw new Error("another rollout holds this cluster's lease; let it finish first");
    await sleep(Math.max(fleet.pollMs, 500));
    lease = await fleet.lease();
  }
  try {
    return await work(lease);
  } finally {
    await lease.release();
  }
}

/** Resolves with the last reading, whose step is `done`. */
export function rollOut(
  session: Session,
  options: LoopOptions,
  forLease: LoopOptions = options,
): Promise<Reading> {
  return withLease(session.fleet, forLease, async (lease) => {
    const mayAct = (): Promise<unknown> => Promise.all([lease.check(), options.checkCaller()]);
    const taken = new Set<string>();
    const printed = new Set<string>();
    const print = (line: string): void => {
      if (!printed.has(line)) options.log(line);
      printed.add(line);
    };
    for (const repair of (await session.fleet.repairs?.()) ?? []) {
      await mayAct();
      options.log(repair.description);
      await repair.run();
    }
    let progressAt = Date.now();
    let progress: string | undefined;
    let advancedAt = 0;
    for (;;) {
      const idleMs = Date.now() - progressAt;
      const expired = idleMs > options.stepTimeoutMs;
      const timeout = `no progress in ${options.stepTimeoutMs / 1000} s (stepTimeoutSec)`;
      const pause = (): Promise<void> => sleep(Math.max(session.fleet.pollMs, Math.min(idleMs / 20, 1000)));
      const retryLater = async (what: string, error: unknown): Promise<undefined> => {
        const problem = `could not ${what}: ${error instanceof Error ? error.message : error}`;
        if (expired || error instanceof FatalError)
          throw new Error(expired ? `${timeout}: ${problem}` : problem);
        if (idleMs > QUIET_WAIT_MS) print(`${problem}; trying again`);
        await pause();
        return undefined;
      };

      const reading = await read(session).catch((error) => retryLater("observe the cluster", error));
      if (!reading) continue;
      const { view } = reading;
      const patient = idleMs < Math.min(LONG_SILENCE_MS, options.stepTimeoutMs / 2);
      const step = (reading.step.kind === "wait" && !patient && reading.step.otherwise) || reading.step;
      const line = describeStep(step);
      switch (step.kind) {
        case "done":
          await mayAct();
          await session.fleet.tidy?.();
          options.log(line);
          return reading;
        case "refuse":
          throw await failure(session, reading, step, line, mayAct);
        case "wait":
          if (view.progress !== undefined && view.progress !== progress) {
            progress = view.progress;
            advancedAt = Date.now();
          }
          if (expired && Date.now() - advancedAt > options.stepTimeoutMs)
            throw await failure(session, reading, step, `${timeout}: waiting for ${step.reason}`, mayAct);
          if (idleMs > QUIET_WAIT_MS) print(line);
          if (!patient && step.advice) print(step.advice);
          await pause();
          break;
        default: {
          // A step that keeps coming back is no progress. The members tell one `add` under surge from the next.
          const key = `${line} ${reading.observation.members.map((member) => member.name).toSorted()}`;
          if (taken.has(key) && expired) throw new Error(`${timeout}: "${line}" has no lasting effect`);
          await mayAct();
          print(line);
          try {
            await perform(session, reading, step, { mayAct, log: options.log });
          } catch (error) {
            await retryLater(line, error);
            break;
          }
          if (taken.has(key)) {
            await pause();
            break;
          }
          taken.add(key);
          printed.clear();
          progressAt = Date.now();
        }
      }
    }
  });
}

/** The error that ends a rollout, with the log of the member that held it up. */
async function failure(
  { fleet }: Session,
  { view }: Reading,
  hold: Hold,
  headline: string,
  mayAct: () => Promise<unknown>,
): Promise<Error> {
  const member = view.members.find((candidate) => candidate.name === hold.member);
  const silence = member?.silence && member.state === "running" ? ` (${member.silence})` : "";
  const lines = [headline + silence, ...(hold.advice ? [hold.advice] : [])];
  if (!member) return new Error(lines.join("\n"));
  const log = await fleet.logs(member).catch((error: Error) => `(not available: ${error.message})`);
  lines.push(`Log of ${member.name}:`, log);
  if (hold.discard) {
    await mayAct();
    const outcome = await fleet.retire(member).then(
      () => "was retired",
      (error: Error) => `could not be retired: ${error.message}`,
    );
    lines.push(`${member.name} never voted, and ${outcome}.`);
  }
  return new Error(lines.join("\n"));
}
