/** What a rollout says. Its host decides where that goes. */
import { AsyncLocalStorage } from "node:async_hooks";

import { redact } from "./secrets";

export interface Message {
  severity: "INFO" | "WARNING" | "ERROR";
  text: string;
  /** A status line, which the next one replaces. */
  ephemeral?: boolean;
}

export interface OutputContext {
  /** Without it, messages go to the console. */
  send?(message: Message): void;
  /** Whether the host shows each message beside the name of the cluster or pool that it is about. */
  named?: boolean;

  preview?: boolean;
  /** What no message may show. */
  secrets?: string[];
}

export const outputContext = new AsyncLocalStorage<OutputContext>();

/** Keeps these out of the messages of `work`, and out of its error. */
export function concealing<Result>(secrets: string[], work: () => Promise<Result>): Promise<Result> {
  const outer = outputContext.getStore();
  return outputContext
    .run({ ...outer, secrets: [...(outer?.secrets ?? []), ...secrets] }, work)
    .catch((error) => {
      if (error instanceof Error) error.message = redact(error.message, secrets);
      throw error;
    });
}

export interface Output {
  /** What is happening now. The next status replaces it. */
  status(line: string): void;
  /** It stays in the output. */
  note(text: string): void;
  warn(text: string): void;
  /** Stays only in a preview, which `pulumi up` runs first. An update shows its first line, as a status. */
  plan(lines: string[]): void;
}

/** `about` is named in front of each message, unless the host names it already. */
export function outputFor(about?: string): Output {
  const {
    send = ({ text }: Message): void => console.log(text),
    named,
    preview,
  } = outputContext.getStore() ?? {};
  const prefix = about === undefined || named ? "" : `${about}: `;
  const say = (severity: Message["severity"], text: string, ephemeral: boolean = false): void =>
    send({ severity, text: prefix + redact(text, outputContext.getStore()?.secrets ?? []), ephemeral });
  return {
    status: (line) => say("INFO", line, true),
    note: (text) => say("INFO", text),
    warn: (text) => say("WARNING", text),
    plan: (lines) => say("INFO", `plan: ${lines.join("\n")}`, !preview),
  };
}
