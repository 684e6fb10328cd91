/** The lines that end a run: what was judged, what only in part, and what was skipped and why. */
import { append } from "../model/inventory";
import { counted, type Report, type Result, unjudged } from ".";

export interface Style {
  strict?: boolean;
  verbose?: boolean;
  /** What the command itself has to say. */
  notes?: string[];
}

export function statusOf({ level, suppressed, baseline }: Result): string {
  return suppressed !== undefined ? "suppressed" : baseline ? "baseline" : level;
}

export function summary(report: Report, style: Style): string[] {
  const { files, partial, skipped, merged, notices } = report;
  const some = (items: string[], most: number): string[] =>
    style.verbose || items.length <= most + 1
      ? items
      : [...items.slice(0, most), `and ${items.length - most} more`];
  const section = (title: string, lines: string[]): string[] =>
    lines.length > 0 ? [`${title}:`, ...lines.map((line) => `  ${line}`)] : [];
  const grouped = (pairs: [string, string][], join: (key: string, names: string) => string): string[] => {
    const groups = new Map<string, string[]>();
    for (const [key, file] of pairs) append(groups, key, file);
    return [...groups].map(([key, names]) => join(key, some(names, 3).join(", ")));
  };
  const incomplete = new Set([...partial, ...report.errors].map(({ file }) => file));
  const full = files.filter(({ file }) => !incomplete.has(file));
  const [unread, foreign] = [skipped.filter((each) => each.unread), skipped.filter((each) => !each.unread)];
  const uneventful = full.length === files.length && skipped.length === 0 && !style.verbose;
  const failed = style.strict ? unjudged(report).length : 0;
  return [
    ...section(
      `Judged in full (${full.length})`,
      uneventful
        ? []
        : grouped(
            full.map(({ file, kind }) => [kind, file]),
            (kind, names) => `${kind}: ${names}`,
          ),
    ),
    ...section(
      "Merged",
      some(
        merged.map((set) => some(set, 6).join(" + ")),
        10,
      ),
    ),
    ...section(
      `Judged in part (${partial.length})`,
      grouped(
        partial.map(({ file, reasons }) => [some(reasons, 2).join("; "), file]),
        (reasons, names) => `${names}: ${reasons}`,
      ),
    ),
    ...section(
      `Skipped, with no verdict (${unread.length})`,
      grouped(
        unread.map(({ file, reason }) => [reason, file]),
        (reason, names) => `${names}: ${reason}`,
      ),
    ),
    ...section(
      `Skipped, with no sign of a cluster's settings (${foreign.length})`,
      some(
        grouped(
          foreign.map(({ file, reason }) => [causeOf(reason), file]),
          (reason, names) => `${names}: ${reason}`,
        ),
        12,
      ),
    ),
    ...notices.map((notice) => `Notice: ${notice}.`),
    ...(style.notes ?? []),
    ...(failed > 0 ? [`--strict fails on ${counted(failed, "file")} without a full verdict.`] : []),
    totals(report),
  ];
}

/** Another program's file needs no advice, and no line of its own. */
function causeOf(reason: string): string {
  return /^(is not valid|starts like)/.test(reason)
    ? "is in no format that is read"
    : reason.replace(/;.*/, "");
}

function totals({ files, findings, errors, partial, skipped }: Report): string {
  const having = (status: string): number => findings.filter((each) => statusOf(each) === status).length;
  const others = Object.entries({
    "in the baseline": having("baseline"),
    unreadable: errors.length,
    "judged in part": partial.length,
    skipped: skipped.length,
  });
  const counts = [
    ...["mandatory", "advisory", "suppressed"].map((status) => `${having(status)} ${status}`),
    ...others.flatMap(([words, count]) => (count > 0 ? `${count} ${words}` : [])),
  ];
  return `Checked ${counted(files.length, "file")}: ${counts.join(", ")}.`;
}
