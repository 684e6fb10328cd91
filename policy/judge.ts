/** Runs rules on subjects. */
import { Deferred, type Fact, NotChecked, UNKNOWN } from "./model/fact";
import { isOwn, type Resource } from "./model/resource";
import { isAgent, type Subject } from "./model/subjects";
import { NOT_CHECKED } from "./rules";
import type { Rule } from "./rules/rule";

export interface Finding {
  rule: string;
  /** The resource that holds the setting at fault. */
  resource: Resource;
  message: string;
  /** The setting's name, to find its line by. */
  setting?: string;
  /** Like its value, only to find its line by. */
  at?: Fact["at"];
  value?: unknown;
  /** Nothing sets it. */
  absent?: boolean;
  /** The file or container, within the resource, that holds it. */
  source?: string;
  /** The user's component, where the resource is a child of one of this package's. */
  component?: Resource;
}

/** Equal for two findings that say the same. A cause counts once, whichever rules it stopped. */
export function keyOf({ rule, resource, message }: Finding): string {
  return `${rule}\n${resource.id}\n${message.replace(/ \(not checked[^()]*\)$/, "")}`;
}

/** One pass over some subjects: each rule in turn, and then `NOT_CHECKED` for what those rules left open. */
export class Judgement {
  /** For each resource, each cause, and the rules that it stopped. */
  private readonly gaps = new Map<Resource, Map<string, Set<string>>>();

  constructor(private readonly subjects: Subject[]) {
    for (const subject of subjects) if (subject.kind === "gap") this.gap(subject.resource, subject.cause);
  }

  run(rule: Rule): Finding[] {
    if (rule === NOT_CHECKED) return this.notChecked();
    const findings = new Map<string, Finding>();
    for (const subject of this.subjects) {
      for (const check of rule.checks) {
        try {
          for (const found of [check(subject)].flat()) {
            if (!found || !applies(found.fact, subject)) continue;
            const { fact } = found;
            const finding = {
              rule: rule.name,
              resource: fact.owner,
              message: legible(found.message),
              setting: fact.name,
              at: fact.at,
              value: fact.value,
              absent: fact.absent,
              source: fact.source,
            };
            findings.set(keyOf(finding), finding);
          }
        } catch (error) {
          if (!(error instanceof NotChecked)) throw error;
          if (!(error instanceof Deferred || isOverlay(subject)))
            this.gap(subject.resource, error.message).add(rule.name);
        }
      }
    }
    return [...findings.values()];
  }

  private gap(resource: Resource, cause: string): Set<string> {
    const causes = this.gaps.get(resource) ?? new Map<string, Set<string>>();
    const rules = causes.get(cause) ?? new Set<string>();
    this.gaps.set(resource, causes.set(cause, rules));
    return rules;
  }

  private notChecked(): Finding[] {
    // A component's children get their settings at run time, and its guard stands for them.
    const open = [...this.gaps].filter(([resource]) => !isOwn(resource) || resource.type.endsWith("Guard"));
    return open.flatMap(([resource, causes]) =>
      [...causes].map(([cause, rules]) => ({
        rule: NOT_CHECKED.name,
        resource,
        message: `${legible(cause)} (not checked${listOf([...rules])})`,
      })),
    );
  }
}

/** A path or a name may have a part that is not known. */
function legible(text: string): string {
  return text.replaceAll(UNKNOWN, "*");
}

function isOverlay(subject: Subject): boolean {
  return isAgent(subject) && subject.overlay === true;
}

/** What a component's `config` or its child leaves unset, the component supplies. */
function applies({ owner, absent, source }: Fact, subject: Subject): boolean {
  return isOverlay(subject) ? source !== undefined && !absent : !(absent && isOwn(owner));
}

function listOf(rules: string[]): string {
  if (rules.length > 6) return `: ${rules.slice(0, 4).join(", ")} and ${rules.length - 4} more rules`;
  return rules.length > 0 ? `: ${rules.join(", ")}` : "";
}
