/** The rules as Pulumi policies. */
import type { ReportViolation, ResourceValidationPolicy, StackValidationPolicy } from "@pulumi/policy";
import { type RuleConfig, suppressionOf, SUPPRESSIONS_SCHEMA } from "./config";
import type { Finding } from "./judge";
import { isRelevant } from "./read";
import { Review } from "./review";
import { ALL_RULES } from "./rules";

export type Policy = ResourceValidationPolicy & Partial<Pick<StackValidationPolicy, "validateStack">>;

export function createPolicies(): Policy[] {
  const review = new Review();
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
      configSchema: { properties: { suppress: SUPPRESSIONS_SCHEMA } },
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
