import * as availability from "./availability";
import * as discovery from "./discovery";
import * as encryption from "./encryption";
import * as exposure from "./exposure";
import * as formation from "./formation";
import * as hardening from "./hardening";
import * as joining from "./joining";
import * as partitions from "./partitions";
import type { Rule } from "./rule";
import * as security from "./security";
import * as versions from "./versions";

/** The rules under their headings. Each of these modules exports rules and nothing else. */
export const RULE_GROUPS: Record<string, Rule[]> = {
  Formation: [...Object.values(formation), ...Object.values(joining), ...Object.values(discovery)],
  "Staying up": Object.values(availability),
  "Admin partitions": Object.values(partitions),
  Security: [...Object.values(security), ...Object.values(encryption), ...Object.values(exposure)],
  Hardening: Object.values(hardening),
  Versions: Object.values(versions),
};

export const RULES: Rule[] = Object.values(RULE_GROUPS).flat();

/** Reports what the other rules could not judge. It has no checks of its own. */
export const NOT_CHECKED: Rule = {
  name: "not-checked",
  level: "advisory",
  summary: "Every setting that a rule needs can be read.",
  reason:
    "A value that is unknown at preview, text that cannot be parsed, or a file that is not shown leaves some rules without an answer. The other rules still run.",
  fix: "Make the value plain, fix the syntax, or declare the object in the same stack or set of files. An update checks again what was unknown at preview.",
  checks: [],
};

export const ALL_RULES: Rule[] = [...RULES, NOT_CHECKED];
