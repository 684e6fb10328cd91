/** Time, as a rollout sees it. Tests supply their own. */
import { setTimeout as sleep } from "node:timers/promises";

export interface Clock {
  now(): number;
  sleep(ms: number): Promise<void>;
}

export const systemClock: Clock = { now: () => Date.now(), sleep: (ms) => sleep(ms) };

/** The line for a wait, with the local time at which it ends at the latest. */
export function describeWait(reason: string, until: number): string {
  return `wait for ${reason} (until ${new Date(until).toTimeString().slice(0, 8)})`;
}
