/** The policies in the manual. */
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { ROOT } from "../support/stack";

export const ACCOUNT = "123456789012";

const manual = readFileSync(join(ROOT, "docs/aws-access.md"), "utf8")
  .replaceAll("REGION", "us-east-1")
  .replaceAll("ACCOUNT", ACCOUNT)
  .replaceAll("DEPLOYER", "deployer");

export const [DEPLOYER_POLICY, INSTANCE_POLICY] = [...manual.matchAll(/```json\n(.*?)```/gs)].map(
  ([, text]) => JSON.parse(text),
);

/** Whether any statement names the action, whatever its resources and conditions. */
export function allowedBy(policy: any, action: string) {
  const names: string[] = policy.Statement.flatMap(({ Action }: any) => Action);
  return names.some((name) => new RegExp(`^${name.replace("*", ".*")}$`).test(action));
}
