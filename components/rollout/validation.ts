/** Having the real program try a new configuration, before the first step that relies on it. */
import { FatalError } from "../model/errors";
import type { ServerBackend } from "./backend";
import { describeWait, systemClock } from "./clock";
import type { Doing, Turn } from "./converge";
import type { StepOptions } from "./lease";

export class Validation {
  private problems?: string[];

  constructor(
    private readonly platform: Pick<ServerBackend, "validate">,
    private readonly options: StepOptions,
  ) {}

  get pending(): boolean {
    return this.platform.validate !== undefined && this.problems === undefined;
  }

  /** Gives the turn that ends the rollout, if any. It may take long enough for an observation to go stale. */
  async run(doing: Doing): Promise<Turn<never> | undefined> {
    const { log, stepTimeoutMs, clock = systemClock, mayAct } = this.options;
    doing("validate the new configuration");
    await mayAct();
    log(describeWait("the new configuration to be validated", clock.now() + stepTimeoutMs));
    const problems = (this.problems = (await this.platform.validate?.({ preview: false })) ?? []);
    return problems.length > 0
      ? { kind: "fail", failure: async () => new FatalError(problems.join("\n")) }
      : undefined;
  }
}

export async function validateAtPreview(platform: Pick<ServerBackend, "validate">): Promise<void> {
  const rejected = (await platform.validate?.({ preview: true })) ?? [];
  if (rejected.length > 0) throw new FatalError(rejected.join("\n"));
}
