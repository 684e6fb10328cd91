/** A report as text, JSON, SARIF or annotations for GitHub. */
import { isAbsolute, sep } from "node:path";
import { pathToFileURL } from "node:url";
import { pathFrom } from "../files";
import { isOpen, type Report, type Result } from ".";
import { ALL_RULES } from "../rules";
import { statusOf, type Style, summary } from "./summary";

const LEVELS = { mandatory: "error", advisory: "warning" };

const json = (value: unknown): string => `${JSON.stringify(value, undefined, 2)}\n`;

export const FORMATS = new Map<string, (report: Report, style: Style) => string>([
  ["text", text],
  ["json", (report) => json(report)],
  ["sarif", (report, style) => json(sarif(report, style))],
  ["github", github],
]);

/** Names come from the files, and must not move a terminal's cursor or start a line of their own. */
export function printable(line: string): string {
  return line.replace(/\p{Cc}/gu, "?");
}

function describe({ resource, message }: Result): string {
  return resource ? `${resource}: ${message}` : message;
}

/** What the baseline lists is counted, and shown only on request. */
function shown({ findings }: Report, { verbose }: Style): Result[] {
  return findings.filter(({ baseline }) => verbose || !baseline);
}

function text(report: Report, style: Style): string {
  const lines = shown(report, style).map((finding) => {
    const { file, line, rule, suppressed } = finding;
    const reason = suppressed === undefined ? "" : ` (reason: ${suppressed})`;
    return `${file}:${line}: ${statusOf(finding)} [${rule}] ${describe(finding)}${reason}`;
  });
  return [...lines, ...summary(report, style), ""].map(printable).join("\n");
}

/** GitHub's workflow commands, which put each finding beside its line in a pull request. */
function github(report: Report, style: Style): string {
  const data = (words: string): string => words.replace(/[%\r\n]/g, encodeURIComponent);
  const command = (name: string, properties: Record<string, string | number>, lines: string[]): string => {
    const list = Object.entries(properties).map(
      ([key, value]) => `${key}=${data(printable(String(value))).replace(/[:,]/g, encodeURIComponent)}`,
    );
    return `::${name} ${list.join(",")}::${data(lines.map(printable).join("\n"))}\n`;
  };
  const { GITHUB_WORKSPACE: workspace = "." } = process.env;
  return [
    ...report.errors.map(({ file, message }) =>
      command("error", { file: pathFrom(workspace, file) }, [`${file} ${message}`]),
    ),
    ...report.findings.filter(isOpen).map((finding) => {
      const { file, line, level, rule } = finding;
      const properties = { file: pathFrom(workspace, file), line, title: rule };
      return command(LEVELS[level], properties, [`${file}:${line}: ${describe(finding)}`]);
    }),
    command("notice", { title: "pulumi-quorum" }, summary(report, style)),
  ].join("");
}

/** In SARIF, square brackets make a link. */
function plain(words: string): { text: string } {
  return { text: words.replace(/[\\[\]]/g, "\\$&") };
}

function sarif(report: Report, style: Style): object {
  const { findings, errors, partial, skipped, notices } = report;
  const locations = (file: string, startLine: number = 1): object[] => {
    const uri = isAbsolute(file)
      ? pathToFileURL(file).href
      : file.split(sep).map(encodeURIComponent).join("/");
    return [{ physicalLocation: { artifactLocation: { uri }, region: { startLine } } }];
  };
  const rules = ALL_RULES.map(({ name, level, summary, reason, fix }) => ({
    id: name,
    shortDescription: { text: summary },
    fullDescription: { text: reason },
    help: { text: fix },
    defaultConfiguration: { level: LEVELS[level] },
  }));
  const results = findings.map((finding) => ({
    ruleId: finding.rule,
    level: LEVELS[finding.level],
    message: plain(describe(finding)),
    locations: locations(finding.file, finding.line),
    baselineState: finding.baseline && "unchanged",
    suppressions: isOpen(finding)
      ? undefined
      : [{ kind: "external", justification: finding.suppressed ?? "The baseline lists it." }],
  }));
  const notification = (level: string, file: string, words: string): object => ({
    level,
    message: plain(`${file} ${words}`),
    locations: locations(file),
  });
  const toolExecutionNotifications = [
    ...errors.map(({ file, message }) => notification("error", file, message)),
    ...partial.map(({ file, reasons }) =>
      notification("warning", file, `was judged in part: ${reasons.join("; ")}`),
    ),
    ...skipped
      .filter(({ unread }) => unread)
      .map(({ file, reason }) => notification("warning", file, `was skipped: it ${reason}`)),
    ...notices.map((notice) => ({ level: "warning", message: plain(notice) })),
    { level: "note", message: plain(summary(report, style).map(printable).join("\n")) },
  ];
  return {
    $schema: "https://json.schemastore.org/sarif-2.1.0.json",
    version: "2.1.0",
    runs: [
      {
        tool: { driver: { name: "pulumi-quorum", rules } },
        results,
        invocations: [{ executionSuccessful: errors.length === 0, toolExecutionNotifications }],
      },
    ],
  };
}
