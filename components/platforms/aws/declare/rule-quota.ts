/** Whether a security group's rules fit the account's quota. */
import * as aws from "@pulumi/aws";
import * as pulumi from "@pulumi/pulumi";
import { refuseLate } from "../../../declare/refusals";
import { lookUp, type Scope } from "./scope";

type Rule = aws.types.input.ec2.SecurityGroupIngress;

const DEFAULT_QUOTA = 60;
const RULES_PER_GROUP = { serviceCode: "vpc", quotaCode: "L-0EA8095F" };

/** A prefix list counts as the most entries that it may have. */
async function countRules(rules: pulumi.Unwrap<Rule>[], options: pulumi.InvokeOptions): Promise<number> {
  const lists = [...new Set(rules.flatMap(({ prefixListIds = [] }) => prefixListIds))];
  const sizes = await Promise.all(
    lists.map(async (id) => (await aws.ec2.getManagedPrefixList({ id }, options)).maxEntries || 1),
  );
  return rules
    .flatMap(({ self, cidrBlocks = [], securityGroups = [], prefixListIds = [] }) => [
      cidrBlocks.length + securityGroups.length + Number(self ?? false),
      ...prefixListIds.map((id) => sizes[lists.indexOf(id)] ?? 1),
    ])
    .reduce((sum, count) => sum + count, 0);
}

/** `rules` stand in for the group's own, whose IDs a first preview does not know. */
export function checkRuleQuota(
  scope: Scope,
  rules: pulumi.Output<pulumi.Unwrap<Rule>[]>,
): pulumi.Output<void> {
  const { cluster, role } = scope;
  return lookUp(scope, rules, async (all, options) => {
    const count = await countRules(all, options);
    if (count <= DEFAULT_QUOTA) return;
    const quota = await aws.servicequotas.getServiceQuota(RULES_PER_GROUP, options).catch(() => undefined);
    const problem =
      `callers and peers give the ${role}' security group ${count} inbound rules, but ` +
      `${quota ? `the account allows ${quota.value}` : `an account allows ${DEFAULT_QUOTA} by default`}; use fewer and ` +
      `wider blocks, a security group or a smaller prefix list, or raise the quota ${RULES_PER_GROUP.quotaCode}`;
    if (!quota) void pulumi.log.warn(problem, cluster.parent);
    else await refuseLate(count > quota.value ? [problem] : [], cluster.parent);
  });
}
