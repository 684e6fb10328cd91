/** What both clusters' records of a pool share, where the pool has only a grant. */
import { BlindError } from "../../model/errors";

/** Such a pool cannot write to the servers' record, so each agent shows the digest of its CA under this key. */
export const CA_META = "pulumi_quorum_ca";

/** The grant behind a group of such a pool, whose label is the grant's name. */
export function grantOf(group: string): string {
  return group.replace(/-[0-9a-f]{8}$/, "");
}

/** A server that has just been elected may deny a valid token for a moment. */
const DENIAL_MS = 10_000;

/** Wraps a call that is made again and again, so that a denial names its cause, and in the end is final. */
export function withGrant<Result>(title: string, ask: () => Promise<Result>): () => Promise<Result> {
  let deniedAt: number | undefined;
  return async () => {
    try {
      const result = await ask();
      deniedAt = undefined;
      return result;
    } catch (error) {
      if (Object(error).status !== 403) throw error;
      deniedAt ??= Date.now();
      throw new BlindError(
        `${title} does not accept the token in grant, which has been revoked or lost in a restore; ` +
          "update the stack that makes the grant, and then this one",
        { cause: error, lasting: Date.now() - deniedAt > DENIAL_MS },
      );
    }
  };
}
