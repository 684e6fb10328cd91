/** A report as text, JSON or SARIF. */
import { isAbsolute, sep } from "node:path";
import { pathToFileURL } from "node:url";
import type { Report, Result } from "./check";
import { ALL_RULES } from "./rules";

const json = (value: unknown): string => `${JSON.stringify(value, undefined, 2)}\n`;

export const FORMATS = new Map<string, (report: Report) => string>([
  ["text", text],
  ["json", json],
  ["sarif", (report) => json(sarif(report))],
]);

/** Names come from the files, and must not move a terminal's cursor or start a line of their own. */
export function printable(line: string): string {
  return line.replace(/\p{Cc}/gu, "?");
}

function describe({ resource, message }: Result): string {
  return resource ? `${resource}: ${message}` : message;
}

function text({ files, findings, errors }: Report): string {
  const status = ({ level, suppressed }: Result): string => (suppressed === undefined ? level : "suppressed");
  const lines = findings.map((finding) => {
    const { file, line, rule, suppressed } = finding;
    const reason = suppressed === undefined ? "" : ` (reason: ${suppressed})`;
    return printable(
      `${file}${line ? `:${line}` : ""}: ${status(finding)} [${rule}] ${describe(finding)}${reason}`,
    );
  });
  const counts = ["mandatory", "advisory", "suppressed"].map(
    (name) => `${findings.filter((each) => status(each) === name).length} ${name}`,
  );
  if (errors.length > 0) counts.push(`${errors.length} unreadable`);
  return [
    ...lines,
    `Checked ${files.length} ${files.length === 1 ? "file" : "files"}: ${counts.join(", ")}.`,
    "",
  ].join("\n");
}

function sarif({ findings, errors }: Report): object {
  const levels = { mandatory: "error", advisory: "warning" };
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
    defaultConfiguration: { level: levels[level] },
  }));
  const results = findings.map((finding) => ({
    ruleId: finding.rule,
    level: levels[finding.level],
    message: { text: describe(finding) },
    locations: locations(finding.file, finding.line),
    suppressions:
      finding.suppressed === undefined
        ? undefined
        : [{ kind: "external", justification: finding.suppressed }],
  }));
  const toolExecutionNotifications = errors.map(({ file, message }) => ({
    level: "error",
    message: { text: `${file} ${message}` },
    locations: locations(file),
  }));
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
