/** The arithmetic of voter counts. */

export const MAX_SERVERS = 9;

export function quorumOf(voters: number): number {
  return Math.floor(voters / 2) + 1;
}

/** What is wrong with this many servers, as the words that follow the setting's name. */
export function serverCountProblem(count: number): string | undefined {
  if (!Number.isInteger(count)) return `is ${count}, which is not a whole number; use 1, 3 or 5`;
  if (count < 1) return `is ${count}, which leaves no cluster; use 1, 3 or 5, or destroy the cluster`;
  if (count > MAX_SERVERS) {
    return `is ${count}, which slows every write for no useful gain; use an odd number up to ${MAX_SERVERS}`;
  }
  if (count % 2 === 0) {
    return `is ${count}, which survives no more failures than ${count - 1}; use ${count === 2 ? 3 : `${count - 1} or ${count + 1}`}`;
  }
  return undefined;
}

export const LONE_SERVER_WARNING =
  "is 1, so the cluster is down whenever that server is, and lost with its disk; use 3 or 5 outside development";
