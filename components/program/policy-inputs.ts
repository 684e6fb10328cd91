/** What a guard shows the policy pack, which sees resources and not the arguments of components. */
import * as pulumi from "@pulumi/pulumi";
import type { AgentConfig } from "../model/agent-config";
import { canonicalJson } from "../model/digest";

/** One entry of a guard's `agentConfigs`, which has them by the name of their argument. */
export function configForPolicy(
  program: string,
  version: pulumi.Input<string | undefined>,
  config: pulumi.Output<AgentConfig>,
): pulumi.Inputs {
  // Users do not always mark a credential in it as a secret.
  return {
    program,
    version,
    settings: pulumi.secret(config.apply(({ settings }) => canonicalJson(settings))),
  };
}
