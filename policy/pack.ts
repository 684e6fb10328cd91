/** The rules as Pulumi policies. */
import type {
  PolicyResource,
  ReportViolation,
  ResourceValidationPolicy,
  StackValidationPolicy,
} from "@pulumi/policy";
import * as z from "zod";
import { type ConfigObject, LimitError, MAX_CONFIG_DEPTH } from "../components/rules/agent-config";
import { type RuleConfig, suppressionOf, suppressionsSchema } from "./config";
import { type Finding, Judgement, keyOf } from "./judge";
import { scalar, UNKNOWN } from "./model/fact";
import { Inventory } from "./model/inventory";
import { kubernetesKind, type Resource } from "./model/resource";
import type { Subject } from "./model/subjects";
import { isRelevant, readAll, readResource } from "./read";
import { ALL_RULES, NOT_CHECKED } from "./rules";
import type { Rule } from "./rules/rule";

export type Policy = ResourceValidationPolicy & Partial<Pick<StackValidationPolicy, "validateStack">>;
type Declared = Pick<PolicyResource, "type" | "name" | "urn" | "props">;

/** What the pack has learnt in one preview or update. The SDK asks each policy in turn about the same input. */
class Review {
  private readonly inventory = new Inventory(false);
  private readonly inputs = new Map<string, Resource>();
  private readonly rounds = new Map<string, { judgement: Promise<Judgement>; asked: Set<Rule> }>();
  private readonly reported = new Set<string>();
  /** The resources whose gaps the rest of the stack may fill. */
  private readonly unsettled = new Set<string>();
  private stack: Judgement | undefined;

  /** Judges a resource before it changes, together with those that were declared earlier. */
  async ofResource(rule: Rule, declared: Declared): Promise<Finding[]> {
    const { urn } = declared;
    this.stack = undefined;
    let round = this.rounds.get(urn);
    if (!round || round.asked.has(rule)) {
      round = { judgement: this.readOne(declared), asked: new Set() };
      this.rounds.set(urn, round);
    }
    round.asked.add(rule);
    const findings = (await round.judgement).run(rule);
    if (rule === NOT_CHECKED) this.rounds.delete(urn);
    if (rule === NOT_CHECKED && this.unsettled.has(urn)) return [];
    const fresh = findings.filter(
      (finding) => finding.resource.id === urn || !this.reported.has(keyOf(finding)),
    );
    for (const finding of fresh) this.reported.add(keyOf(finding));
    return fresh;
  }

  /** What only the whole stack could show. */
  async ofStack(rule: Rule, resources: PolicyResource[]): Promise<Finding[]> {
    this.stack ??= await this.readStack(resources);
    const findings = this.unreported(this.stack, rule);
    if (rule === NOT_CHECKED) this.stack = undefined;
    return findings;
  }

  /** Whether the stack has been read, and the rule finds nothing new in it. */
  isDone(rule: Rule): boolean {
    return this.stack !== undefined && rule !== NOT_CHECKED && this.unreported(this.stack, rule).length === 0;
  }

  private unreported(judgement: Judgement, rule: Rule): Finding[] {
    return judgement.run(rule).filter((finding) => !this.reported.has(keyOf(finding)));
  }

  private async readOne(declared: Declared): Promise<Judgement> {
    const { inventory } = this;
    const resource = await toResource(declared);
    this.inputs.set(resource.id, resource);
    inventory.add(resource);
    const { misses } = inventory;
    const subjects = await readResource(resource, inventory, asGap);
    if (inventory.misses > misses || kubernetesKind(resource) === "ConfigMap")
      this.unsettled.add(resource.id);
    return new Judgement(subjects);
  }

  private async readStack(stack: PolicyResource[]): Promise<Judgement> {
    const resources: Resource[] = [];
    for (const declared of stack.filter(({ type }) => isRelevant(type))) {
      // The stack shows outputs, in which a provider may have hashed or dropped what the user wrote.
      const resource = this.inputs.get(declared.urn) ?? (await toResource(declared));
      const sources = [declared.dependencies, ...Object.values(declared.propertyDependencies)].flat();
      resource.dependencies = [...new Set(sources.map(({ urn }) => urn))];
      resource.physicalId = scalar(await settle(declared.props, "id", 0));
      resources.push(resource);
    }
    return new Judgement(await readAll(resources, asGap));
  }
}

export function createPolicies(): Policy[] {
  const review = new Review();
  const { $schema: _, ...suppress } = z.toJSONSchema(suppressionsSchema());
  return ALL_RULES.map((rule) => {
    const validateStack: StackValidationPolicy["validateStack"] = async (args, report) => {
      for (const finding of await review.ofStack(rule, args.resources))
        announce(finding, args.getConfig(), report);
    };
    return {
      name: rule.name,
      description: rule.summary,
      remediationSteps: rule.fix,
      enforcementLevel: rule.level,
      configSchema: { properties: { suppress: suppress as object } },
      async validateResource(args, report) {
        if (!isRelevant(args.type)) return;
        for (const finding of await review.ofResource(rule, args))
          announce(finding, args.getConfig(), report);
      },
      // The SDK copies the whole stack for each stack policy, so a rule with nothing to add steps aside.
      get validateStack() {
        return review.isDone(rule) ? undefined : validateStack;
      },
    };
  });
}

function announce({ resource, message }: Finding, config: RuleConfig, report: ReportViolation): void {
  const reason = suppressionOf(config, resource);
  const text = `${resource.name}: ${message}`;
  if (reason === undefined) return report(text, resource.id);
  // The SDK also takes a violation as an object, which is the only way to give it a level of its own.
  const reportAt = report as unknown as (violation: {
    message: string;
    urn: string;
    enforcementLevel: string;
  }) => void;
  reportAt({ message: `Suppressed (${reason}): ${text}`, urn: resource.id, enforcementLevel: "advisory" });
}

function asGap(resource: Resource, error: LimitError): Subject[] {
  return [{ kind: "gap", resource, cause: `some of its text ${error.message}` }];
}

async function toResource({ type, name, urn, props }: Declared): Promise<Resource> {
  return { type, name, id: urn, props: (await settle({ props }, "props", 0)) as ConfigObject };
}

/** A plain copy of a property. The SDK's own throws wherever a value is unknown, and an asset's text is a promise. */
async function settle(parent: object, key: string, depth: number): Promise<unknown> {
  const raw: unknown = Object.getOwnPropertyDescriptor(parent, key)?.value;
  if (raw instanceof Promise) return raw;
  let value: unknown;
  try {
    value = (parent as ConfigObject)[key];
  } catch {
    return UNKNOWN;
  }
  if (typeof value !== "object" || value === null) return value;
  if (depth > MAX_CONFIG_DEPTH) return UNKNOWN;
  const copied: [string, unknown][] = [];
  for (const name of Object.keys(value)) copied.push([name, await settle(value, name, depth + 1)]);
  return Array.isArray(value) ? copied.map(([, item]) => item) : Object.fromEntries(copied);
}
