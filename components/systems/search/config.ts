/** Reads a search node's settings: an object, or YAML or JSON text, with keys nested or dotted. */
import type * as Yaml from "yaml";
import {
  type AgentConfig,
  ConfigError,
  type ConfigObject,
  isObject,
  LimitError,
  MAX_CONFIG_BYTES,
  MAX_CONFIG_DEPTH,
  tooDeep,
} from "../../model/agent-config";
import { json } from "../../model/digest";

/** `text` has flat keys. In `settings` each value stands below an empty key, since `a` and `a.b` may both be set. */
export function readSearchConfig(input: string | ConfigObject): AgentConfig {
  if (typeof input === "string") checkSize(input);
  const given = typeof input === "string" ? parseYaml(input) : input;
  if (!isObject(given)) throw new ConfigError('is not a set of settings; write lines of "key: value"');
  const flat = new Map<string, unknown>();
  flatten(given, [], flat);
  const text = json(Object.fromEntries(flat));
  checkSize(text);
  const settings: ConfigObject = Object.create(null);
  for (const [key, value] of flat) {
    const block = key
      .split(".")
      .reduce((parent, part) => (parent[part] ??= Object.create(null)), settings) as ConfigObject;
    block[""] = value;
  }
  return { format: "json", text, settings };
}

function checkSize(text: string): void {
  if (Buffer.byteLength(text) > MAX_CONFIG_BYTES)
    throw new LimitError(`is larger than ${MAX_CONFIG_BYTES / 1024} KB; move bulk data out of the settings`);
}

/** A node reads every value as text, so `1.10` and `0755` must stay as they were typed. */
function parseYaml(text: string): unknown {
  const { parse, YAMLError }: typeof Yaml = require("yaml");
  try {
    return parse(text, { schema: "failsafe", customTags: ["null"], logLevel: "error" }) ?? {};
  } catch (error) {
    // The parser's own message quotes the text, which may be a secret.
    const line = error instanceof YAMLError && error.linePos ? ` at line ${error.linePos[0].line}` : "";
    throw new ConfigError(`is not valid YAML${line}; fix its syntax, and set each key once`);
  }
}

function flatten(block: ConfigObject, path: string[], flat: Map<string, unknown>): void {
  for (const [name, value] of Object.entries(block)) {
    const parts = [...path, ...name.split(".")];
    const key = parts.join(".");
    if (parts.length > MAX_CONFIG_DEPTH) throw tooDeep();
    if (!parts.every((part) => /^[\w-]+$/.test(part)))
      throw new ConfigError(
        "has a key that is not words joined by dots; write it like thread_pool.write.size",
      );
    if (value === undefined) continue;
    if (isObject(value)) flatten(value, parts, flat);
    else if (flat.has(key)) throw new ConfigError(`sets ${key} twice; keep one`);
    else flat.set(key, Array.isArray(value) ? value.map((item) => asText(key, item)) : asText(key, value));
  }
}

function asText(key: string, value: unknown): string {
  if (["string", "number", "boolean"].includes(typeof value)) return String(value);
  throw new ConfigError(`gives ${key} no plain value; give it text, a number, a boolean or a list of those`);
}
