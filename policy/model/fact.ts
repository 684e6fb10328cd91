/** One value that a rule may judge, with where it came from. */
import { isObject } from "../../components/model/agent-config";
import type { Resource } from "./resource";

/**
 * Stands for text that is known only later: an output at preview, or a variable at boot. It is digits, so
 * HCL, JSON and YAML still parse wherever it lands, inside quotes or not.
 */
export const UNKNOWN = "1987650431";

/** The start of a template's expression or statement. */
const TAG = /\{[{%]|\$\{|<%/;

export interface Fact {
  /** Where its name is not written: its line in the file, or some text on that line. Never printed. */
  at?: number | string;
  value: unknown;
  /** The user's name for the setting. */
  name: string;
  /** The resource that holds it. */
  owner: Resource;
  /** The file or container within that resource. */
  source?: string;
  /** Nothing sets it: the value is a default. */
  absent?: boolean;
  /** A script sets it on a condition that may hold for some machines only. */
  conditional?: boolean;
  /** What an unknown value was written as. Two facts of one agent with the same expression have the same value. */
  expression?: string;
  /** Why the value is unknown, if there is more to say than that. */
  cause?: string;
}

/** Thrown by a check that needs a value it cannot have. The message says why, and quotes no value. */
export class NotChecked extends Error {}

/** Thrown by a check that can finish only once the whole stack is known. */
export class Deferred extends NotChecked {}

export function isUnknown(value: unknown): boolean {
  if (typeof value === "number") return String(value).includes(UNKNOWN);
  return typeof value === "string" && (value.includes(UNKNOWN) || TAG.test(value));
}

const PLACEHOLDER =
  /^(\$\w+|(__|@@?|%%?)[A-Za-z][\w.-]*\2|<[\w .-]+>|\{[A-Z][A-Z\d_-]*\}|[A-Z][A-Z\d_-]{2,}[A-Z])$/;
/** Values that settings take in any letter case. */
const WORDS = /^(TRUE|FALSE|ALLOW|DENY|NONE|FULL|CERTIFICATE|MASTER|CLUSTER_MANAGER|DATA\w*|INGEST|NULL)$/;

/** A word that a script is to replace, such as `SERVER_COUNT`, `__COUNT__`, `@COUNT@` or `<count>`. */
export function isPlaceholder(value: unknown): boolean {
  return typeof value === "string" && value.length < 100 && PLACEHOLDER.test(value) && !WORDS.test(value);
}

/** Whether a value with unknown parts can turn out to be this text. */
export function mayEqual(value: unknown, text: string): boolean {
  const [first = "", ...rest] = scalar(value).split(UNKNOWN);
  const last = rest.pop();
  if (TAG.test(scalar(value))) return true;
  if (last === undefined) return first === text;
  return text.startsWith(first) && text.endsWith(last) && rest.every((part) => text.includes(part));
}

/** The text before the value of one of Consul's tokens, which is worth telling from the other tokens. */
export const TOKEN_KEY = /(default|master|initial_management|agent|_token)"? *[=:] *"$/;

/** An unknown value that is told from others by its name, so that two uses of it are known to be equal. */
export function unknownCalled(name: string): string {
  let hash = 0;
  for (const letter of name.slice(0, 500)) hash = (hash * 31 + letter.charCodeAt(0)) % 1_000_000_007;
  return `${UNKNOWN}x${hash}`;
}

/** Whether a value is one expression as a whole. */
export function isExpression(value: unknown): boolean {
  return (
    typeof value === "string" &&
    value.length < 500 &&
    /^(\d{10}x\d+|\{\{[^}]*\}\}|\$\{[^}]*\})$/.test(value) &&
    isUnknown(value)
  );
}

export function label({ name, source }: Fact): string {
  return source ? `${name} in ${source}` : name;
}

export function known(fact: Fact): unknown {
  if (!isUnknown(fact.value)) return fact.value;
  throw new NotChecked(fact.cause ?? `${label(fact)} is not known yet`);
}

/** The result, or `undefined` where it rests on an unknown value. */
export function ifKnown<Value>(read: () => Value): Value | undefined {
  try {
    return read();
  } catch (error) {
    if (error instanceof NotChecked) return undefined;
    throw error;
  }
}

export function asText(fact: Fact): string {
  return String(known(fact) ?? "");
}

export function asFlag(fact: Fact): boolean {
  const text = asText(fact).trim().toLowerCase();
  if (["true", "t", "1"].includes(text)) return true;
  if (["false", "f", "0", ""].includes(text)) return false;
  throw new NotChecked(`${label(fact)} is neither true nor false`);
}

export function asCount(fact: Fact): number {
  const count = Number(asText(fact));
  if (Number.isInteger(count)) return count;
  throw new NotChecked(`${label(fact)} is not a whole number`);
}

/** A list, which may also be written as text with commas. */
export function asList(fact: Fact): string[] {
  const items = Array.isArray(fact.value) ? fact.value : asText(fact).split(",");
  return items
    .map((value) => asText({ ...fact, value }).replace(/^[\s["']+|[\s\]"']+$/g, ""))
    .filter(Boolean);
}

/** Whether anything gives it a value, even one that is not known yet. */
export function isSet(fact: Fact): boolean {
  if (fact.absent) known(fact);
  return !fact.absent && fact.value !== "";
}

/** The value at a dotted path. Whatever lies below an unknown value, or may be an unknown key, is unknown. */
export function dig(value: unknown, path: string): unknown {
  for (const key of path.split(".")) {
    if (!isObject(value)) return isUnknown(value) ? UNKNOWN : undefined;
    value = Object.hasOwn(value, key) ? value[key] : Object.hasOwn(value, UNKNOWN) ? UNKNOWN : undefined;
  }
  return value ?? undefined;
}

/** The items of a list. An unknown list counts as one unknown item. */
export function items(value: unknown): unknown[] {
  return value === undefined || value === null ? [] : [value].flat();
}

export function entries(value: unknown): [string, unknown][] {
  return isObject(value) ? Object.entries(value) : [];
}

/** A value as text, or nothing for one that is missing or has parts. */
export function scalar(value: unknown): string {
  return value === undefined || typeof value === "object" ? "" : String(value);
}

/** One of a resource's properties. */
export function property(owner: Resource, name: string, fallback?: unknown): Fact {
  const value = dig(owner.props, name);
  return { value: value ?? fallback, name, owner, absent: value === undefined };
}
