/** What a transform may not do, because it would cost quorum, data or the cluster's identity. */
import * as pulumi from "@pulumi/pulumi";
import { isPending, isPlain } from "../../../declare/inputs";
import { refuse, refuseLate } from "../../../declare/refusals";
import { MAX_SERVERS } from "../../../model/servers";
import type { Child } from "../args";

/** Room for the largest cluster, a newcomer, and the group's own replacements. */
export const MAX_SIZE = 2 * MAX_SERVERS;

/** The same for the largest node pool and its largest batch. */
export const MAX_POOL_SIZE = 1200;

/** The group's processes that would terminate members, or change their number, by themselves. */
export const SUSPENDED = ["AZRebalance", "AlarmNotification", "InstanceRefresh", "ScheduledActions"];

/** Says what is wrong with a field's value, and the fix. */
type Rule = (value: unknown) => string | undefined;

const unset =
  (harm: string): Rule =>
  (value) =>
    value ? `${harm}; remove it` : undefined;

type Rules = Partial<Record<Child, Record<string, Rule>>>;

const SERVER_RULES = {
  group: {
    instanceRefresh: unset("terminates members without asking Raft"),
    maxInstanceLifetime: unset("can terminate several members at once"),
    mixedInstancesPolicy: unset("may replace running members, or run them on Spot"),
    capacityRebalance: unset("can replace several members at once"),
    warmPool: unset("starts servers that are not members"),
    desiredCapacity: (value) =>
      value === undefined ? undefined : "would fight the rollout; set the cluster's servers instead",
    minSize: (value) => (Number(value) === 0 ? undefined : "launches members outside the rollout; use 0"),
    maxSize: (value) =>
      Number(value) > MAX_SERVERS
        ? undefined
        : `may leave no room for a newcomer; use ${MAX_SERVERS + 1} or more`,
    healthCheckType: (value) =>
      value === "EC2" ? undefined : "could terminate every member during one outage; use EC2",
    protectFromScaleIn: (value) =>
      value === true ? undefined : "lets the group pick voters to terminate; use true",
    suspendedProcesses: (value) => {
      const listed = [value].flat();
      if (listed.includes("Launch") || listed.includes("Terminate")) {
        return "would stop every rollout; leave Launch and Terminate out";
      }
      const missing = SUSPENDED.filter((name) => !listed.includes(name));
      return missing.length > 0 ? `lets the group terminate voters; add ${missing.join(", ")}` : undefined;
    },
  },
  launchTemplate: {
    instanceMarketOptions: unset("lets EC2 take several members at once"),
    blockDeviceMappings: (value) => {
      const disks = [value].flat() as ({ ebs?: { deleteOnTermination?: unknown } } | undefined)[];
      return String(disks[0]?.ebs?.deleteOnTermination) === "false"
        ? undefined
        : 'would lose data with its instance; put the root disk first, with deleteOnTermination "false"';
    },
  },
  secretsParameter: {
    type: (value) =>
      value === "SecureString" ? undefined : "would store keys in the clear; use SecureString",
  },
  snapshotAccessBlock: Object.fromEntries(
    ["blockPublicAcls", "blockPublicPolicy", "ignorePublicAcls", "restrictPublicBuckets"].map((key) => [
      key,
      (value: unknown) => (value === true ? undefined : "could publish every token in a snapshot; use true"),
    ]),
  ),
} satisfies Rules;

const undrained = unset("terminates workers without draining them");

/** Workers may run on Spot, and their disks hold nothing that a cluster needs. */
const WORKER_RULES: Rules = {
  secretsParameter: SERVER_RULES.secretsParameter,
  group: {
    ...SERVER_RULES.group,
    instanceRefresh: undrained,
    maxInstanceLifetime: undrained,
    capacityRebalance: undrained,
    mixedInstancesPolicy: (value) =>
      value ? "may replace workers undrained; use workers.instanceTypes and workers.spot" : undefined,
    warmPool: unset("starts workers outside the rollout"),
    desiredCapacity: (value) =>
      value === undefined ? undefined : "would fight the rollout; set the pool's size instead",
    maxSize: (value) =>
      Number(value) >= MAX_POOL_SIZE
        ? undefined
        : `may leave no room for newcomers; use ${MAX_POOL_SIZE} or more`,
  },
};

const RULES: Record<"servers" | "workers", Rules> = { servers: SERVER_RULES, workers: WORKER_RULES };

const BY_NAME = "the rollout and the instances find it by this name";
const PARAMETER = { name: BY_NAME, value: "set the cluster's own arguments instead" };
const SAME_CREDENTIALS =
  "the rollout must use the same credentials, so use region, profile and roleArn, or pass a provider";

/** Fields that must stay as they were given, each with the reason or the argument to use. */
const OWNED: Partial<Record<Child, Record<string, string>>> = {
  provider: Object.fromEntries(
    ["region", "profile", "assumeRoles", "assumeRoleWithWebIdentity", "accessKey"].map((key) => [
      key,
      SAME_CREDENTIALS,
    ]),
  ),
  group: {
    name: "a new name replaces every member at once",
    namePrefix: "a new name replaces every member at once",
    region: "use region",
    launchTemplate: "use transform.launchTemplate",
    launchConfiguration: "use transform.launchTemplate",
    vpcZoneIdentifiers: "use subnetIds",
  },
  launchTemplate: { userData: "use setupScript", imageId: "use imageId", instanceType: "use instanceType" },
  snapshotBucket: { bucket: BY_NAME, bucketPrefix: BY_NAME, region: "use region" },
  configParameter: PARAMETER,
  secretsParameter: PARAMETER,
};

/** Refuses plain values at once, and the others when they arrive. */
export function checkTransform<Args extends object>(
  role: keyof typeof RULES,
  child: Child,
  original: Args,
  adjusted: Args,
  resource: pulumi.Resource,
): Args {
  const args = { ...adjusted } as Record<string, unknown>;
  const argument = role === "workers" ? `transform.workers.${child}` : `transform.${child}`;
  const problems = Object.entries(OWNED[child] ?? {})
    .filter(([key]) => args[key] !== original[key as keyof Args])
    .map(([key, why]) => `${argument} may not change ${key}; ${why}`);
  for (const [key, rule] of Object.entries(RULES[role][child] ?? {})) {
    const judge = (value: unknown): string[] =>
      [rule(value) ?? []].flat().map((problem) => `${argument} sets ${key}, which ${problem}`);
    if (args[key] === original[key as keyof Args] && isPending(args[key])) continue;
    if (isPlain(args[key])) {
      problems.push(...judge(args[key]));
    } else {
      args[key] = pulumi.output(args[key] as object).apply(async (value) => {
        await refuseLate(judge(value), resource);
        return value;
      });
    }
  }
  refuse(problems, resource);
  return args as Args;
}
