/** Runs the rules on what was read, and gives each finding its level, line and suppression. */
import { isEnterprise } from "../../components/model/version";
import { hasExpired, levelOf, type PolicyConfig, type Suppression, suppressionsFor } from "../config";
import { type Finding, Judgement } from "../judge";
import { locator } from "./locate";
import { isAgent, type Subject } from "../model/subjects";
import { withPartitions } from "../read";
import type { Result } from "../report";
import { ALL_RULES, NOT_CHECKED } from "../rules";
import type { Rule } from "../rules/rule";

export interface VerdictOptions {
  config?: PolicyConfig;
  /** The directory of the configuration, from which its paths may start. */
  home?: string;
  /** The release of agents for which the files name none. */
  agentVersion?: string;
}

/** One way through the conditions of the files that are judged together. */
export interface Branch {
  when: string[];
  /** What files show on their own. */
  subjects: Subject[];
  /** What the objects of manifests or a plan show together. */
  linked?: Subject[];
}

export interface Verdict {
  result: Result;
  /** Every suppression that names it. */
  suppressions: Suppression[];
}

export function judge(
  branches: Branch[],
  textOf: (file: string) => string | undefined,
  options: VerdictOptions,
): Verdict[] {
  const locate = locator(textOf);
  const found = new Map<string, { finding: Finding; rule: Rule; line: number; branches: Set<Branch> }>();
  // What is not checked is asked even where it is disabled, since the summary says so all the same.
  const rules = ALL_RULES.filter(
    (rule) => rule === NOT_CHECKED || levelOf(rule, options.config ?? {}) !== "disabled",
  );
  for (const branch of branches) {
    const alone = withPartitions(branch.subjects.map((subject) => withVersion(subject, options)));
    const judgement = new Judgement([...alone, ...(branch.linked ?? [])]);
    for (const rule of rules) {
      for (const finding of judgement.run(rule)) {
        const { file, name } = finding.resource;
        const line = locate(finding);
        const words = finding.message.replace(/ \(not checked[^()]*\)$/, "");
        // The line of what is absent is only a place to show it, and may differ between branches.
        const key = JSON.stringify([
          rule.name,
          file,
          name,
          words,
          branches.length > 1 && finding.absent ? 0 : line,
        ]);
        const entry = found.get(key) ?? { finding, rule, line, branches: new Set() };
        found.set(key, entry);
        entry.branches.add(branch);
      }
    }
  }
  return [...found.values()].map(({ finding, rule, line, branches: where }) => {
    const { resource, setting, message } = finding;
    const { file = "", name } = resource;
    const suppressions = suppressionsFor(options.config?.[rule.name] ?? {}, resource, options.home);
    const result: Result = {
      rule: rule.name,
      level: levelOf(rule, options.config ?? {}) === "mandatory" ? "mandatory" : "advisory",
      file,
      line,
      resource: name === file ? undefined : name,
      setting,
      message:
        message + (where.size < branches.length && rule !== NOT_CHECKED ? conditionsOf(where, branches) : ""),
      suppressed: suppressions.find((each) => !hasExpired(each))?.reason,
    };
    return { result, suppressions };
  });
}

/** The few conditions that set these branches apart from the others. */
function conditionsOf(these: Set<Branch>, all: Branch[]): string {
  const [first, ...rest] = these;
  const shared = first?.when.filter((each) => rest.every(({ when }) => when.includes(each))) ?? [];
  const telling: string[] = [];
  let others = all.filter((branch) => !these.has(branch));
  while (others.length > 0) {
    const left = shared.map((each) => ({ each, others: others.filter(({ when }) => when.includes(each)) }));
    const [best] = left.sort((a, b) => a.others.length - b.others.length);
    if (!best || best.others.length === others.length) break;
    telling.push(best.each);
    others = best.others;
  }
  return telling.length > 0 ? ` (when ${telling.join(", and ")})` : " (along some of its branches)";
}

function withVersion(subject: Subject, { agentVersion }: VerdictOptions): Subject {
  if (!agentVersion || !isAgent(subject) || subject.version) return subject;
  const version = { owner: subject.resource, name: "--agent-version", value: agentVersion };
  return { ...subject, version, enterprise: isEnterprise(agentVersion) };
}
