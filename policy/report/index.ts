/** What a check found, and how much of its input it judged. */
import type { Kind } from "../read/file/reading";

export interface Result {
  rule: string;
  level: "mandatory" | "advisory";
  file: string;
  line: number;
  /** The object within a manifest. */
  resource?: string;
  /** The setting at fault. */
  setting?: string;
  message: string;
  /** The reason given for suppressing it. */
  suppressed?: string;
  /** The baseline lists it. */
  baseline?: true;
}

export interface Partial {
  file: string;
  reasons: string[];
  /** A suppression of `not-checked`, or the baseline, covers every reason. */
  accepted: boolean;
}

export interface Skipped {
  file: string;
  reason: string;
  /** It was named, or it seems to configure a cluster, so it wants a verdict and has none. */
  unread: boolean;
}

export interface Report {
  /** The files that were judged, in full or in part. */
  files: { file: string; kind: Kind }[];
  findings: Result[];
  /** The files that could not be read or recognised. */
  errors: { file: string; message: string }[];
  partial: Partial[];
  skipped: Skipped[];
  /** Each set of files that was judged as one agent or release, in the order of merging. */
  merged: string[][];
  /** What the configuration and the baseline did, and what in them is of no use. */
  notices: string[];
}

export function isOpen({ suppressed, baseline }: Pick<Result, "suppressed" | "baseline">): boolean {
  return suppressed === undefined && !baseline;
}

/** The files on which `--strict` fails. */
export function unjudged({ partial, skipped }: Report): string[] {
  const open = [...partial.filter(({ accepted }) => !accepted), ...skipped.filter(({ unread }) => unread)];
  return open.map(({ file }) => file);
}

export function exitCode(report: Report, strict: boolean = false): 0 | 1 | 2 {
  if (report.errors.length > 0) return 2;
  if (strict && unjudged(report).length > 0) return 1;
  return report.findings.some((finding) => finding.level === "mandatory" && isOpen(finding)) ? 1 : 0;
}

export function counted(count: number, noun: string): string {
  return `${count} ${noun}${count === 1 ? "" : "s"}`;
}
