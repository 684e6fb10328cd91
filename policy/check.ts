/** Judges files, with no stack. */
import { basename } from "node:path";
import { ConfigError } from "../components/rules/agent-config";
import { isEnterprise } from "../components/rules/version";
import { levelOf, type PolicyConfig, suppressionOf } from "./config";
import { explain, filesOf, readBytes, statOf } from "./files";
import { Judgement } from "./judge";
import { locator } from "./locate";
import { append } from "./model/inventory";
import type { Resource } from "./model/resource";
import { isAgent, type Subject } from "./model/subjects";
import { readAll, withPartitions } from "./read";
import { type Layer, mergedAgents } from "./read/config-file";
import { fileResource, type Kind, readFileText, Unrecognised } from "./read/file";
import { unpack } from "./read/text";
import { ALL_RULES } from "./rules";

export interface CheckOptions {
  kind?: Kind;
  config?: PolicyConfig;
  /** The release of agents for which the files name none. */
  agentVersion?: string;
}

export interface Result {
  rule: string;
  level: "mandatory" | "advisory";
  file: string;
  line?: number;
  /** The object within a manifest. */
  resource?: string;
  message: string;
  /** The reason given for suppressing it. */
  suppressed?: string;
}

export interface Report {
  files: { file: string; kind: Kind }[];
  findings: Result[];
  /** The files that could not be read or recognised. */
  errors: { file: string; message: string }[];
}

export async function check(paths: string[], options: CheckOptions = {}): Promise<Report> {
  const report: Report = { files: [], findings: [], errors: [] };
  const subjects: Subject[][] = [];
  const resources: Resource[][] = [];
  const texts = new Map<string, string>();
  const fail = (file: string, error: unknown): [] => {
    report.errors.push({ file, message: explain(error) });
    return [];
  };

  for (const path of new Set(paths)) {
    const layers = new Map<"consul" | "nomad", Layer[]>();
    let files: string[];
    try {
      files = filesOf(path);
    } catch (error) {
      files = fail(path, error);
    }
    const before = report.files.length + report.errors.length;
    for (const file of files) {
      try {
        const text = unpack(await readBytes(file));
        const reading = await readFileText(file, text, options.kind);
        const { kind, settings } = reading;
        texts.set(file, text);
        report.files.push({ file, kind });
        for (const error of reading.errors) fail(file, error);
        resources.push(reading.resources);
        if (file !== path && (kind === "consul" || kind === "nomad"))
          append(layers, kind, { source: basename(file), settings });
        else subjects.push(reading.subjects);
      } catch (error) {
        if (file === path || !(error instanceof Unrecognised)) fail(file, error);
      }
    }
    if (statOf(path)?.isDirectory() && before === report.files.length + report.errors.length) {
      fail(
        path,
        new ConfigError(
          "has no file that can be checked directly in it; name the files, or their own directory",
        ),
      );
    }
    subjects.push([...layers].flatMap(([system, list]) => mergedAgents(fileResource(path), system, list)));
  }

  const manifests = await readAll(resources.flat(), ({ file = "" }, error) => fail(file, error));
  const judgement = new Judgement([
    ...withPartitions(subjects.flat().map((subject) => withVersion(subject, options))),
    ...manifests,
  ]);
  const locate = locator(texts);
  const config = options.config ?? {};
  for (const rule of ALL_RULES) {
    const level = levelOf(rule, config);
    if (level === "disabled") continue;
    for (const finding of judgement.run(rule)) {
      const { resource, message } = finding;
      const { file = "", name } = resource;
      const suppressed = suppressionOf(config[rule.name] ?? {}, resource);
      report.findings.push({
        rule: rule.name,
        level,
        file,
        line: locate(finding),
        resource: name === file ? undefined : name,
        message,
        suppressed,
      });
    }
  }
  const order = new Map([...paths, ...texts.keys()].map((file, index) => [file, index]));
  report.findings.sort(
    (a, b) => Number(order.get(a.file)) - Number(order.get(b.file)) || (a.line ?? 0) - (b.line ?? 0),
  );
  return report;
}

export function exitCode({ findings, errors }: Report): 0 | 1 | 2 {
  if (errors.length > 0) return 2;
  return findings.some(({ level, suppressed }) => level === "mandatory" && suppressed === undefined) ? 1 : 0;
}

function withVersion(subject: Subject, { agentVersion }: CheckOptions): Subject {
  if (!agentVersion || !isAgent(subject) || subject.version) return subject;
  const version = { owner: subject.resource, name: "--agent-version", value: agentVersion };
  return { ...subject, version, enterprise: isEnterprise(agentVersion) };
}
