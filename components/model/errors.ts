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

/** The credentials lead to another place than the one that the stack is tied to. */
export class ElsewhereError extends BlindError {
  constructor(message: string) {
    super(message, { lasting: true });
  }
}

/** A step cannot be taken yet. The message follows "wait for", and the step is then planned afresh. */
export class NotYet extends Error {
  constructor(
    what: string,
    /** `Holdup.underWay`. */
    readonly underWay: boolean = false,
  ) {
    super(what);
  }
}

/** Whether trying again is of no use. */
export function isLasting(error: unknown): boolean {
  return error instanceof FatalError || (error instanceof BlindError && error.lasting);
}

export function messageOf(error: unknown): string {
  return error instanceof Error ? error.message : String(error);
}

/** For a `catch` that takes failure for an answer: being unable to look is none. */
export function rethrowIfBlind(error: unknown): void {
  if (error instanceof BlindError) throw error;
}

/** A member is there, but turns our credentials away, or shows a certificate that we do not trust. */
export class RejectedError extends Error {}

/** Node's codes for a certificate that one end of a connection did not accept. */
const CERTIFICATE_CODE = /CERT|^UNABLE_TO_VERIFY_LEAF_SIGNATURE$|^INVALID_(CA|PURPOSE)$|_ALERT_UNKNOWN_CA$/;

function isRejection(error: unknown): boolean {
  if (!(error instanceof Error)) return false;
  const { status, code = "" } = error as { status?: number; code?: string };
  return (
    error instanceof RejectedError ||
    status === 401 ||
    status === 403 ||
    CERTIFICATE_CODE.test(code) ||
    isRejection(error.cause)
  );
}

/** What a failed probe says about its member, as the fields of a `Member`. It throws if it says nothing. */
export function unanswered(error: unknown): { silence: string } | { rejection: string } {
  rethrowIfBlind(error);
  return isRejection(error) ? { rejection: messageOf(error) } : { silence: messageOf(error) };
}

/** The user asked the update to stop, and it has. */
export class StoppedError extends FatalError {
  constructor() {
    super("the rollout was stopped on request; the next `pulumi up` goes on from here");
  }
}

/** A member's API has answered with an error. */
export class ApiError extends Error {
  constructor(
    readonly status: number,
    message: string,
  ) {
    super(message);
  }
}
