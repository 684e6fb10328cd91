/** Having the real program try a new configuration, before the first step that relies on it. */
import { FatalError } from "../model/errors";
import type { ServerBackend } from "./backend";
import { describeWait, systemClock } from "./clock";
import type { LoopOptions } from "./converge";

export class Validation {
  private problems?: string[];

  constructor(
    private readonly platform: Pick<ServerBackend, "validate">,
    private readonly options: LoopOptions,
  ) {}

  get pending(): boolean {
    return this.platform.validate !== undefined && this.problems === undefined;
  }

  /** Gives the error that ends the rollout, if any. It may take long enough for an observation to go stale. */
  async run(): Promise<Error | undefined> {
    const { log, stepTimeoutMs, clock = systemClock } = this.options;
    log(describeWait("the new configuration to be validated", clock.now() + stepTimeoutMs));
    this.problems = (await this.platform.validate?.({ preview: false })) ?? [];
    return this.problems.length > 0 ? new FatalError(this.problems.join("\n")) : undefined;
  }
}

export async function validateAtPreview(platform: Pick<ServerBackend, "validate">): Promise<void> {
  const rejected = (await platform.validate?.({ preview: true })) ?? [];
  if (rejected.length > 0) throw new FatalError(rejected.join("\n"));
}
