/** The shell's edits of a variable's value, for plain text and for patterns with one star at their open end. */
import { UNKNOWN } from "../../model/fact";

const isPlain = (pattern: string): boolean => !/[*?[]/.test(pattern) && !pattern.includes(UNKNOWN);

/** `${name#prefix}` and `${name%suffix}`. */
export function trim(value: string | undefined, operator: string, pattern: string): string {
  const front = operator.startsWith("#");
  const affix = pattern.replace(front ? /^\*/ : /\*$/, "");
  if (value === undefined || !isPlain(affix)) return UNKNOWN;
  if (affix === pattern) {
    if (front) return value.startsWith(affix) ? value.slice(affix.length) : value;
    return value.endsWith(affix) ? value.slice(0, value.length - affix.length) : value;
  }
  if (value.includes(UNKNOWN)) return UNKNOWN;
  const at = front === (operator.length === 1) ? value.indexOf(affix) : value.lastIndexOf(affix);
  if (at < 0) return value;
  return front ? value.slice(at + affix.length) : value.slice(0, at);
}

/** `${name/old/new}` and `${name//old/new}`, for short text. */
export function replace(
  value: string | undefined,
  operator: string,
  old: string,
  replacement: string,
): string {
  if (value === undefined || !isPlain(old) || old === "" || /[#%]/.test(operator)) return UNKNOWN;
  if (value.includes(UNKNOWN) || value.length * replacement.length > 100_000) return UNKNOWN;
  return operator === "//" ? value.replaceAll(old, () => replacement) : value.replace(old, () => replacement);
}
