/** Levels and suppressions, in the format of Pulumi's `--policy-pack-config`. */
import type * as Zod from "zod";
import { ConfigError } from "../components/rules/agent-config";
import type { Resource } from "./model/resource";
import { ALL_RULES } from "./rules";
import type { Level, Rule } from "./rules/rule";

export interface Suppression {
  /** A resource's name or URN, or a file's path. Without it, every resource. */
  resource?: string;
  reason: string;
}

export interface RuleConfig {
  enforcementLevel?: Level;
  suppress?: Suppression[];
}

export type PolicyConfig = Record<string, RuleConfig | undefined>;

const REASON = /\S.{8,}\S/;

/** What the engine holds a rule's `suppress` to. */
export const SUPPRESSIONS_SCHEMA: object = {
  type: "array",
  items: {
    type: "object",
    properties: {
      resource: { type: "string", minLength: 1 },
      reason: { type: "string", pattern: REASON.source },
    },
    required: ["reason"],
    additionalProperties: false,
  },
};

export function readPolicyConfig(value: unknown): PolicyConfig {
  // Loaded on demand, to keep the pack small and a check without configuration quick.
  const z: typeof Zod = require("zod");
  const needed = "needs a reason of at least ten characters";
  const suppression = z.strictObject({
    resource: z.string().min(1).optional(),
    reason: z.string(needed).regex(REASON, needed),
  });
  const enforcementLevel = z.enum(["mandatory", "advisory", "disabled"]).optional();
  const entry = (shape: Zod.ZodRawShape): Zod.ZodType =>
    z
      .preprocess(
        (given) => (typeof given === "string" ? { enforcementLevel: given } : given),
        z.strictObject({ enforcementLevel, ...shape }),
      )
      .optional();
  const perRule = entry({ suppress: z.array(suppression).optional() });
  const result = z
    .strictObject({ all: entry({}), ...Object.fromEntries(ALL_RULES.map(({ name }) => [name, perRule])) })
    .safeParse(value);
  if (result.success) return result.data as PolicyConfig;
  const problems = result.error.issues.map(
    ({ path, message }) => `${path.join(".") || "its list of rules"}: ${message}`,
  );
  throw new ConfigError(`is not a valid policy configuration: ${problems.join("; ")}`);
}

export function levelOf(rule: Rule, config: PolicyConfig): Level {
  return config[rule.name]?.enforcementLevel ?? config.all?.enforcementLevel ?? rule.level;
}

/** The reason for which a rule is suppressed on a resource, if it is. */
export function suppressionOf(
  { suppress = [] }: RuleConfig,
  { id, name, file }: Resource,
): string | undefined {
  const names = [undefined, id, name, file, file?.replace(/^\.\//, "")];
  return suppress.find(({ resource }) => names.includes(resource))?.reason;
}
