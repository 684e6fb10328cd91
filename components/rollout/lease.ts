/** Holding the sole right to change a cluster or a pool. */
import { messageOf } from "../model/errors";
import type { Lease, ServerBackend } from "./backend";
import { converge, type LoopOptions, note, STOP, type Turn } from "./converge";
import { outputFor } from "./output";

/** Runs `work` while holding the lease. */
export async function withLease<Result>(
  backend: Pick<ServerBackend, "lease" | "pollMs">,
  options: Omit<LoopOptions, "checkCaller">,
  work: (lease: Lease) => Promise<Result>,
): Promise<Result> {
  async function next(): Promise<Turn<Lease>> {
    if (options.stopRequested?.()) return STOP;
    const result = await backend.lease();
    if (result) return { kind: "end", result };
    return {
      kind: "wait",
      reason: "another rollout to give up its lease",
      failure: async () => new Error("another rollout holds this cluster's lease; let it finish first"),
    };
  }
  const lease = await converge(
    { purpose: "take the lease", pollMs: Math.max(backend.pollMs, 500), next },
    options,
  );
  try {
    return await work(lease);
  } finally {
    // That must not hide how the work ended.
    await lease
      .release()
      .catch((error) => note(options, `could not release the lease, which will expire: ${messageOf(error)}`));
  }
}

/** The check that comes before each change. */
export function rightToAct(lease: Lease, options: LoopOptions): () => Promise<unknown> {
  return () => Promise.all([lease.check(), options.checkCaller()]);
}

const TEARDOWN_WAIT_MS = 120_000;

/** Ends a cluster or a pool, once any rollout that is still at work there has let go. */
export function tearDown(
  backend: Pick<ServerBackend, "lease" | "pollMs" | "teardown">,
  inputs: { label: string; deleteData: boolean },
): Promise<void> {
  return withLease(backend, { stepTimeoutMs: TEARDOWN_WAIT_MS, log: outputFor(inputs.label).status }, () =>
    backend.teardown(inputs),
  );
}

export interface StepOptions extends LoopOptions {
  /** Throws once the right to act is gone, which long work may outlast. */
  mayAct(): Promise<unknown>;
}
