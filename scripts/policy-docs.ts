/** Writes docs/policy-rules.md from the rules. */
import { writeFileSync } from "node:fs";
import { NOT_CHECKED, RULE_GROUPS } from "../policy/rules";
import type { Rule } from "../policy/rules/rule";

export function rulesPage(): string {
  const groups: [string, Rule[]][] = [...Object.entries(RULE_GROUPS), ["Coverage", [NOT_CHECKED]]];
  const sections = groups.flatMap(([heading, rules]) => [
    `## ${heading}`,
    ...rules.flatMap(({ name, level, summary, reason, fix }) => [
      `### ${name}`,
      summary,
      `- **Level:** ${level}\n- **Reason:** ${reason}\n- **Fix:** ${fix}`,
    ]),
  ]);
  const introduction =
    "`npm run docs:policy` generates this page from the rules. " +
    "[The policy pack](policy.md) says how to run them, change their levels and suppress a finding.";
  return `${["# Policy rules", introduction, ...sections].join("\n\n")}\n`;
}

if (require.main === module) writeFileSync("docs/policy-rules.md", rulesPage());
