/** Trying again, outside a rollout's loop. */
import pRetry from "p-retry";
import { isLasting, messageOf } from "../model/errors";
import { type Clock, systemClock } from "./clock";

/** The pauses before each further try, where someone waits for a verdict. */
const RETRY_MS = [500, 1000, 2000, 4000];

/** Tries `work` again for a few seconds, unless its error says that it lasts. */
export async function briefly<Result>(
  work: () => Promise<Result>,
  clock: Clock = systemClock,
): Promise<Result> {
  for (const ms of RETRY_MS) {
    try {
      return await work();
    } catch (error) {
      if (isLasting(error)) throw error;
      await clock.sleep(ms);
    }
  }
  return work();
}

/** A platform shows a change some time after it accepts it. Asks until `look` gives something; its errors end the wait. */
export function eventually<Value>(
  what: string,
  look: () => Promise<Value | undefined | false>,
  withinMs: number = 300_000,
  maxPauseMs: number = 3000,
): Promise<Value> {
  const attempt = async (): Promise<Value> => {
    const value = await look().catch((error: Error) => Promise.reject(new pRetry.AbortError(error)));
    if (value === undefined || value === false) throw new Error(`waited ${withinMs / 1000} s for ${what}`);
    return value;
  };
  return pRetry(attempt, {
    forever: true,
    maxRetryTime: withinMs,
    minTimeout: Math.max(Math.min(250, maxPauseMs), maxPauseMs / 12),
    maxTimeout: maxPauseMs,
    factor: 1.5,
  });
}

/** Runs `work` until it succeeds, through an election or a lag in replication. */
export function persistently<Result>(what: string, work: () => Promise<Result>): Promise<Result> {
  const onFailedAttempt = (error: Error): void => {
    if (isLasting(error)) throw error;
  };
  return pRetry(work, {
    forever: true,
    maxRetryTime: 90_000,
    minTimeout: 250,
    maxTimeout: 3000,
    onFailedAttempt,
  }).catch((error) => Promise.reject(new Error(`could not ${what}: ${messageOf(error)}`)));
}
