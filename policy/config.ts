/** Levels and suppressions, in the format of Pulumi's `--policy-pack-config`. */
import { posix } from "node:path";
import type { PicomatchOptions } from "picomatch";
import type * as Zod from "zod";
import { ConfigError } from "../components/model/agent-config";
import { pathFrom } from "./files";
import type { Resource } from "./model/resource";
import { ALL_RULES } from "./rules";
import type { Level, Rule } from "./rules/rule";

export interface Suppression {
  /** A resource's name or URN, or the path of a file or directory, or a glob of these. Without it, every resource. */
  resource?: string;
  reason: string;
  /** The last day on which it holds, in UTC. */
  expires?: string;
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
      expires: { type: "string", pattern: "^\\d{4}-(0[1-9]|1[0-2])-(0[1-9]|[12]\\d|3[01])$" },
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
    expires: z.iso.date("needs a date such as 2030-12-31").optional(),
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
export function suppressionOf(config: RuleConfig, resource: Resource): string | undefined {
  return suppressionsFor(config, resource).find((each) => !hasExpired(each))?.reason;
}

/** The suppressions that name a resource, expired or not. A path may start at the working directory or at `home`. */
export function suppressionsFor(
  { suppress = [] }: RuleConfig,
  { id, name, file }: Resource,
  home: string = ".",
): Suppression[] {
  if (suppress.length === 0) return [];
  const paths = file === undefined ? [] : [file, pathFrom(".", file), pathFrom(home, file)];
  return suppress.filter(({ resource: pattern }) => {
    if (pattern === undefined || pattern === id || pattern === name) return true;
    if (name !== file && [id, name].some((each) => matches(each, pattern, { bash: true }))) return true;
    const path = posix.normalize(pattern).replace(/\/$/, "");
    return paths.some(
      (each) =>
        `${each}/`.startsWith(`${path}/`) ||
        matches(each, path, { basename: !path.includes("/") }) ||
        matches(each, `${path}/**`, {}, path),
    );
  });
}

const GLOB = /[*?{[]/;
const compiled = new Map<string, (text: string) => boolean>();

function matches(text: string, glob: string, options: PicomatchOptions, written: string = glob): boolean {
  if (!GLOB.test(written)) return false;
  const key = JSON.stringify([glob, options]);
  const picomatch: typeof import("picomatch") = require("picomatch");
  const matcher = compiled.get(key) ?? picomatch(glob, { ...options, dot: true, nonegate: true });
  compiled.set(key, matcher);
  return matcher(text);
}

export function hasExpired({ expires }: Suppression): boolean {
  return expires !== undefined && expires < new Date().toISOString().slice(0, 10);
}

/** What to say of each of a rule's suppressions that has expired, or is not among those that matched a finding. */
export function idleSuppressions(
  rule: string,
  { suppress = [] }: RuleConfig,
  used: (suppression: Suppression) => boolean,
): string[] {
  return suppress.flatMap((suppression) => {
    const { resource, expires } = suppression;
    const name = `the suppression of ${rule}${resource === undefined ? "" : ` for ${resource}`}`;
    if (hasExpired(suppression)) return `${name} expired on ${expires}; remove it, or give it a later date`;
    return used(suppression) ? [] : `${name} is unused, since it matches no finding; correct or remove it`;
  });
}
