/** The findings that a repository already has, so that only new ones fail. */
import { dirname } from "node:path";
import { ConfigError, isObject } from "../../components/model/agent-config";
import { pathFrom } from "../files";
import type { Result } from "../report";

/** A finding without its line or wording, so that it outlasts edits elsewhere in the file, and new releases. */
export interface Known {
  /** From the baseline's own directory. */
  file: string;
  rule: string;
  resource?: string;
  setting?: string;
  count: number;
}

export interface Baseline {
  path: string;
  findings: Known[];
}

export function readBaseline(path: string, value: unknown): Baseline {
  const findings = isObject(value) && value.version === 1 ? value.findings : undefined;
  const isKnown = (each: unknown): each is Known =>
    isObject(each) &&
    typeof each.file === "string" &&
    typeof each.rule === "string" &&
    Number.isInteger(each.count);
  if (Array.isArray(findings) && findings.every(isKnown)) return { path, findings };
  throw new ConfigError("is not a baseline of version 1; write it again with --update-baseline");
}

export function baselineText({ findings }: Baseline): string {
  return `${JSON.stringify({ version: 1, findings }, undefined, 2)}\n`;
}

function identify(path: string, { file, rule, resource, setting, message }: Result): Omit<Known, "count"> {
  // What was not checked has no setting, only a cause.
  const cause = (): string => message.replace(/ \((not checked|when).*/, "").replace(/ at line \d+/g, "");
  return { file: pathFrom(dirname(path), file), rule, resource, setting: setting ?? cause() };
}

function keyOf({ file, rule, resource, setting }: Omit<Known, "count">): string {
  return JSON.stringify([file, rule, resource, setting]);
}

/** Marks the findings that the baseline lists, and returns the entries that are left over. */
export function applyBaseline({ path, findings }: Baseline, results: Result[]): Known[] {
  const left = new Map(findings.map((known) => [keyOf(known), { ...known }]));
  for (const result of results.filter(({ suppressed }) => suppressed === undefined)) {
    const known = left.get(keyOf(identify(path, result)));
    if (known && known.count-- > 0) result.baseline = true;
  }
  return [...left.values()].filter(({ count }) => count > 0);
}

/** A baseline of these findings. It keeps the earlier entries that the run could not speak for. */
export function recordBaseline(
  earlier: Baseline,
  results: Result[],
  covered: (known: Known) => boolean,
): Baseline {
  const all = new Map(
    earlier.findings.filter((known) => !covered(known)).map((known) => [keyOf(known), known]),
  );
  for (const result of results.filter(({ suppressed }) => suppressed === undefined)) {
    const known = identify(earlier.path, result);
    all.set(keyOf(known), { ...known, count: (all.get(keyOf(known))?.count ?? 0) + 1 });
  }
  return { ...earlier, findings: [...all].sort(([a], [b]) => (a < b ? -1 : 1)).map(([, known]) => known) };
}
