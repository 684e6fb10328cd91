/** Running a Bash script on an instance through Run Command. AWS keeps both the script and its output. */
import { setTimeout as sleep } from "node:timers/promises";
import { gunzipSync } from "node:zlib";
import type { GetCommandInvocationResult, SSM } from "@aws-sdk/client-ssm";
import { quote } from "shlex";
import { BlindError } from "../../../model/errors";
import { eventually } from "../../../rollout/retry";
import { tolerate } from "./clients";

const MAX_OUTPUT_CHARACTERS = 24_000;

/** How long a command may take to reach its instance and report back. */
const DELIVERY_MS = 20_000;

const UNFINISHED = ["Pending", "InProgress", "Delayed"];

export class OutputTooLong extends BlindError {
  override readonly lasting = true;
}

/** The command never ran. The instance may be down or booting, or only its agent may be. */
export class Undelivered extends Error {}

/** Quotes text for a script. Run Command would expand `{{ssm:…}}` even inside quotes. */
export function literal(text: string): string {
  return quote(text).replace(/\{(?=\{)/g, "{''");
}

/** Resolves with the script's output, which travels compressed. Rejects if the script fails. */
export async function runScript(
  ssm: SSM,
  instanceId: string,
  script: string,
  timeoutMs: number,
): Promise<string> {
  const sent = await ssm
    .sendCommand({
      DocumentName: "AWS-RunShellScript",
      InstanceIds: [instanceId],
      Comment: "pulumi-quorum",
      TimeoutSeconds: 30,
      Parameters: {
        commands: ["#!/bin/bash", "set -o pipefail", "export LC_ALL=C", "{", script, "} | gzip | base64 -w0"],
        executionTimeout: [String(Math.ceil(timeoutMs / 1000) + 5)],
      },
    })
    .catch(tolerate("InvalidInstanceId"));
  if (!sent) throw new Undelivered(`the SSM agent of ${instanceId} is not connected`);
  const CommandId = sent.Command?.CommandId;

  const outcome = async (): Promise<GetCommandInvocationResult | undefined | false> => {
    const invocation = await ssm
      .getCommandInvocation({ CommandId, InstanceId: instanceId })
      .catch(tolerate("InvocationDoesNotExist"));
    return !UNFINISHED.includes(invocation?.Status ?? "Pending") && invocation;
  };
  await sleep(400);
  const result = await eventually(`${instanceId} to run a command`, outcome, timeoutMs + DELIVERY_MS).catch(
    async (error: Error) => {
      // A change that arrived late would rest on an old observation.
      await ssm.cancelCommand({ CommandId }).catch(() => undefined);
      throw error instanceof BlindError ? error : new Undelivered(error.message);
    },
  );
  if (/Undeliverable|Delivery/.test(result.StatusDetails ?? ""))
    throw new Undelivered(`a command did not reach ${instanceId}: ${result.StatusDetails}`);
  if (result.Status !== "Success") {
    throw new Error(
      `a command on ${instanceId} ended as ${result.Status}: ${result.StandardErrorContent?.trim()}`,
    );
  }
  const output = result.StandardOutputContent ?? "";
  if (output.length >= MAX_OUTPUT_CHARACTERS) {
    throw new OutputTooLong(`a reply from ${instanceId} is too long for Run Command; use access: "direct"`);
  }
  return gunzipSync(Buffer.from(output, "base64")).toString();
}
