/** Reads Consul and Nomad agent configuration: an object, JSON text or HCL 1 text. */
import { HclSyntaxError, parseHcl } from "./hcl";

export type ConfigObject = Record<string, unknown>;

export const MAX_CONFIG_BYTES = 256 * 1024;
export const MAX_CONFIG_DEPTH = 100;
const MAX_HCL_WORDS = 20_000;
const MAX_HCL_LENGTH = 1024 * 1024;

/** Configuration that cannot be read. The message follows the name of its source, and quotes no value. */
export class ConfigError extends Error {}

/** Configuration that is too large or too deeply nested to be read at all. */
export class LimitError extends ConfigError {}

export interface AgentConfig {
  /** What the agent is given. HCL stays HCL: only the agent knows which of its blocks are lists. */
  format: "hcl" | "json";
  text: string;
  /** The same settings in one shape, whatever the format: blocks are objects, and repeated ones are lists. */
  settings: ConfigObject;
}

export function readAgentConfig(
  input: string | ConfigObject,
  maxBytes: number = MAX_CONFIG_BYTES,
): AgentConfig {
  const source = typeof input === "string" ? input : JSON.stringify(unwrapBlocks(input, 0) && input);
  if (Buffer.byteLength(source) > maxBytes) {
    throw new LimitError(
      `is larger than ${maxBytes / 1024} KB; move bulk data out of the agent's configuration`,
    );
  }
  const text = source.replace(/^\uFEFF/, "").replaceAll("\r\n", "\n");
  const format = /^\s*[{[]/.test(text) ? "json" : "hcl";
  const parsed = format === "json" ? parseJson(text) : readHcl(text);
  if (!isObject(parsed)) throw new ConfigError("is a list, not a set of settings; write one object");
  return { format, text, settings: unwrapBlocks(parsed, 0) as ConfigObject };
}

/** Every value at a dotted path. Both agents match keys in any letter case, and merge repeated blocks. */
export function valuesAt(settings: unknown, path: string): unknown[] {
  return path.split(".").reduce<unknown[]>(
    (values, key) =>
      values
        .flat(MAX_CONFIG_DEPTH)
        .filter(isObject)
        .flatMap((block) => Object.entries(block).filter(([name]) => name.toLowerCase() === key))
        .map(([, value]) => value),
    [settings],
  );
}

export function isObject(value: unknown): value is ConfigObject {
  return typeof value === "object" && value !== null && !Array.isArray(value);
}

export function tooDeep(): LimitError {
  return new LimitError(`is nested more than ${MAX_CONFIG_DEPTH} deep; flatten it`);
}

function unwrapBlocks(value: unknown, depth: number): unknown {
  if (depth > MAX_CONFIG_DEPTH) throw tooDeep();
  if (isObject(value)) {
    return Object.fromEntries(
      Object.entries(value).map(([key, item]) => [key, unwrapBlocks(item, depth + 1)]),
    );
  }
  if (!Array.isArray(value)) return value;
  if (value.length === 1 && isObject(value[0])) return unwrapBlocks(value[0], depth);
  return value.map((item) => unwrapBlocks(item, depth + 1));
}

export function parseJson(text: string): unknown {
  try {
    return JSON.parse(text);
  } catch (error) {
    // The parser's own message quotes the text, which may be a secret.
    const line = text
      .trimEnd()
      .slice(0, positionOf(String(error), text))
      .split("\n").length;
    throw new ConfigError(`starts like JSON but is not valid JSON at line ${line}; fix its syntax`);
  }
}

function positionOf(message: string, text: string): number {
  const UNEXPECTED = /^SyntaxError: Unexpected token/;
  if (!UNEXPECTED.test(message)) return Number(/at position (\d+)/.exec(message)?.[1] ?? text.length);
  // V8 gives no position for this error, so it is sought as the shortest start of the text that has it.
  let [sound, broken] = [0, text.length];
  while (broken - sound > 1) {
    const middle = (sound + broken) >> 1;
    try {
      JSON.parse(text.slice(0, middle));
      sound = middle;
    } catch (error) {
      if (UNEXPECTED.test(String(error))) broken = middle;
      else sound = middle;
    }
  }
  return sound;
}

function readHcl(text: string): unknown {
  const tooLong = (limit: string): LimitError =>
    new LimitError(`is HCL with more than ${limit}; split it into several files, or write it as JSON`);
  if (text.length > MAX_HCL_LENGTH) throw tooLong("1 MB of text");
  let words = 0;
  try {
    return parseHcl(text, (depth) => {
      if (depth > MAX_CONFIG_DEPTH) throw tooDeep();
      if (++words > MAX_HCL_WORDS) throw tooLong(`${MAX_HCL_WORDS} names, values and blocks`);
    });
  } catch (error) {
    if (!(error instanceof HclSyntaxError)) throw error;
    throw new ConfigError(
      `is not valid HCL at line ${error.line}; fix its syntax, or start it with "{" if it is JSON`,
    );
  }
}
