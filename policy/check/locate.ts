/** Gives a finding in a file its line. Parsers keep no positions, so this follows the setting's keys through the text. */
import type { Finding } from "../judge";

/** How many lines with the same key are tried at each level. */
const MAX_CANDIDATES = 8;
const COMMENT = /^\s*(#|\/\/|$)/;

interface Match {
  line: number;
  /** How many of the keys it leaves unfound. A line that shows another value counts as half of one. */
  missing: number;
}

export function locator(textOf: (file: string) => string | undefined): (finding: Finding) => number {
  const split = new Map<unknown, string[]>();
  return (finding) => {
    if (typeof finding.at === "number") return finding.at;
    const { file = "", lines: range, parsed } = finding.resource;
    const lines = split.get(parsed ?? file) ?? (parsed?.text ?? textOf(file) ?? "").toLowerCase().split("\n");
    split.set(parsed ?? file, lines);
    const line = search(
      finding,
      lines,
      (range?.[0] ?? 1) - 1,
      Math.min(range?.[1] ?? Infinity, lines.length),
    );
    return parsed?.lines[line] ?? line + 1;
  };
}

function search(
  { setting = "", at, value, source, absent }: Finding,
  lines: string[],
  from: number,
  to: number,
): number {
  const near = typeof at === "string" ? at.toLowerCase().trim().split("\n")[0] : undefined;
  const exact = near
    ? lines.slice(from, to).findIndex((line) => line.includes(near) && !COMMENT.test(line))
    : -1;
  if (exact >= 0) return from + exact;
  // A name in words, such as "the number of containers", has no keys.
  const keys = /^(the|user) /.test(setting) ? [] : (setting.toLowerCase().match(/\w[\w-]*/g) ?? []);
  // The container, service or written file that holds the setting is named before it.
  const place = source?.toLowerCase().match(/[\w./-]+$/)?.[0];
  const anchor = place === undefined ? undefined : anchorOf(place, lines, from, to);
  // An absent setting belongs in the deepest of its blocks that is there.
  const wanted = absent ? keys.slice(0, -1) : keys;
  const shown = absent || typeof value === "object" ? "" : String(value).toLowerCase();
  const flag = setting.startsWith("-") ? `-${keys[0]}(?![\\w-])` : undefined;
  const flagged = flag && matching(new RegExp(`(?<!\\w)${flag}`), lines, anchor ?? from, to)[0];
  if (typeof flagged === "number") return flagged;
  const nested = follow(wanted, shown, lines, anchor ?? from, to, anchor === undefined);
  if (absent || (nested && nested.missing < 1)) return nested?.line ?? anchor ?? firstCode(lines, from, to);
  return (
    inOrder(keys, lines, anchor ?? from, to) ??
    anchor ??
    inOrder(keys, lines, from, to) ??
    firstCode(lines, from, to)
  );
}

function anchorOf(place: string, lines: string[], from: number, to: number): number | undefined {
  const name = place.replaceAll(".", "\\.");
  const declared = new RegExp(`^[\\s"'-]*(${name}["']?:(\\s*[|>].*)?|name: *["']?${name}["']?)\\s*$`);
  const indents = (line: number): number => String(lines[line]).search(/\S/);
  const [best] = matching(declared, lines, from, to).sort((a, b) => indents(a) - indents(b));
  return best ?? matching(new RegExp(`(?<![\\w-])${name}(?![\\w-])`), lines, from, to)[0];
}

/** Finds each key within the block of the one before it. Of a repeated key, the last is the one in effect. */
function follow(
  keys: string[],
  value: string,
  lines: string[],
  from: number,
  to: number,
  last: boolean,
): Match | undefined {
  const [key, ...rest] = keys;
  if (key === undefined) return undefined;
  const indent = (line: number): number => String(lines[line]).search(/\S/);
  const found = matching(new RegExp(`(?<![\\w-])-{0,2}${key}["']?\\s*[=:{.]`), lines, from, to);
  if (last) found.sort((a, b) => indent(a) - indent(b) || b - a);
  let best: Match | undefined;
  for (const line of found.slice(0, MAX_CANDIDATES)) {
    let end = line + 1;
    while (end < to && (COMMENT.test(String(lines[end])) || indent(end) > indent(line))) end++;
    const match = follow(rest, value, lines, line, end, last) ?? {
      line,
      missing: rest.length || (lines[line]?.includes(value) ? 0 : 0.5),
    };
    if (match.missing === 0) return match;
    if (!best || match.missing < best.missing) best = match;
  }
  return best;
}

/** For text whose indentation says nothing, such as a command line or JSON on one line. */
function inOrder(keys: string[], lines: string[], from: number, to: number): number | undefined {
  let found: number | undefined;
  for (const key of keys)
    found = matching(new RegExp(`(?<![\\w-])-{0,2}${key}(?![\\w-])`), lines, found ?? from, to)[0] ?? found;
  return found;
}

function matching(pattern: RegExp, lines: string[], from: number, to: number): number[] {
  const found: number[] = [];
  for (let line = from; line < to; line++)
    if (pattern.test(String(lines[line])) && !COMMENT.test(String(lines[line]))) found.push(line);
  return found;
}

function firstCode(lines: string[], from: number, to: number): number {
  for (let line = from; line < to; line++) if (!/^\s*(#|\/\/|---|$)/.test(String(lines[line]))) return line;
  return from;
}
