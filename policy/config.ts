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

/** Loaded on demand, to keep a check without configuration quick. */
const zod = (): typeof Zod => require("zod");

export function suppressionsSchema(): Zod.ZodType<Suppression[]> {
  const z = zod();
  const needed = "needs a reason of at least ten characters";
  return z.array(
    z.strictObject({
      resource: z.string().min(1).optional(),
      reason: z.string(needed).regex(/\S.{8,}\S/, needed),
    }),
  );
}

export function readPolicyConfig(value: unknown): PolicyConfig {
  const z = zod();
  const enforcementLevel = z.enum(["mandatory", "advisory", "disabled"]).optional();
  const entry = (shape: Zod.ZodRawShape): Zod.ZodType =>
    z
      .preprocess(
        (given) => (typeof given === "string" ? { enforcementLevel: given } : given),
        z.strictObject({ enforcementLevel, ...shape }),
      )
      .optional();
  const perRule = entry({ suppress: suppressionsSchema().optional() });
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
