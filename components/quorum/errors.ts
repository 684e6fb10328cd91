/** A failure that trying again cannot mend. The rollout retries every other error until its timeout. */
export class FatalError extends Error {}

/**
 * "I could not look": wrong credentials, a denied or throttled call, another cluster's context, an outage
 * of the platform's API, an unreadable disk. It says nothing about the cluster, so it is never taken for a
 * silent member. The message names the cause.
 */
export class BlindError extends Error {
  /** Waiting will not help, as with a denial or a wrong context, so the rollout fails at once. */
  readonly lasting: boolean;

  constructor(message: string, { lasting = false, ...options }: ErrorOptions & { lasting?: boolean } = {}) {
    super(message, options);
    this.lasting = lasting;
  }
}

export function messageOf(error: unknown): string {
  return error instanceof Error ? error.message : String(error);
}

/** For a `catch` that takes failure for an answer: being unable to look is none. */
export function rethrowIfBlind(error: unknown): void {
  if (error instanceof BlindError) throw error;
}
