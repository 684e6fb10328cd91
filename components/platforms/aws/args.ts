/** The arguments of `aws()`, and how they are read. */
import { isIPv4 } from "node:net";
import type * as aws from "@pulumi/aws";
import * as pulumi from "@pulumi/pulumi";
import * as z from "zod";
import { field, readArguments, refuse, type Resolved, wholeNumber } from "../../declare/inputs";
import type { Transform } from "../../declare/transform";

export interface AwsArgs {
  /** The VPC. It cannot change while a cluster has members. */
  vpcId: pulumi.Input<string>;
  /**
   * Private subnets, one for each zone. Changing them replaces the members.
   * @example vpc.privateSubnetIds
   */
  subnetIds: pulumi.Input<pulumi.Input<string>[]>;
  /**
   * The region. It cannot change while a cluster has members.
   * @default the stack's `aws:region`, then `AWS_REGION`, then `AWS_DEFAULT_REGION`
   */
  region?: pulumi.Input<string>;
  /**
   * The profile in the shared AWS configuration.
   * @default the stack's `aws:profile`, then the SDK's usual credential chain
   */
  profile?: pulumi.Input<string>;
  /** A role that the provider and the rollout both assume. Without it, they use the credentials as they are. */
  roleArn?: pulumi.Input<string>;
  /**
   * The instance type, x86 or Arm.
   * @default "t3.medium"
   */
  instanceType?: pulumi.Input<string>;
  /**
   * Your own image. It needs systemd, cloud-init, the SSM agent, the AWS CLI, curl, jq, openssl, setpriv, tar and unzip.
   * @default the newest Amazon Linux 2023 at the time of each launch
   */
  imageId?: pulumi.Input<string>;
  /**
   * The size of each member's disk.
   * @default 50
   */
  volumeSizeGiB?: pulumi.Input<number>;
  /**
   * The KMS key for disks, parameters and snapshots.
   * @default the account's default keys
   */
  kmsKeyArn?: pulumi.Input<string>;
  /**
   * Who may call the API: IPv4 CIDR blocks, security group IDs and prefix list IDs. Without it, only members
   * of the cluster's own security groups may. For a node pool: who may call its workloads.
   * @example ["10.0.0.0/16", bastion.id]
   */
  callers?: pulumi.Input<pulumi.Input<string>[]>;
  /**
   * Where the servers of federated clusters run, in the same forms. Both sides of a federation need it.
   * @example ["10.0.0.0/16", "10.1.0.0/16"]
   */
  peers?: pulumi.Input<pulumi.Input<string>[]>;
  /** Further security groups for the instances, for example to let them reach Vault. */
  securityGroupIds?: pulumi.Input<pulumi.Input<string>[]>;
  /**
   * How the rollout reaches members: through Run Command, or by connecting to their private addresses.
   * @default "ssm"
   */
  access?: pulumi.Input<"ssm" | "direct">;
  /**
   * Where instances download the program. A mirror must have the same paths.
   * @default the makers' site, such as "https://releases.hashicorp.com"
   */
  releasesUrl?: pulumi.Input<string>;
  /**
   * The SHA-256 of each archive, by file name. Without it, the checksum that is published beside it is used.
   * @example { "consul_1.21.4_linux_amd64.zip": "a641…" }
   */
  checksums?: pulumi.Input<Record<string, pulumi.Input<string>>>;
  /** Bash that runs as root before each attempt at the first start of a server or worker. It may be a secret. */
  setupScript?: pulumi.Input<string>;
  /** Tags for every resource, and for instances and disks that are launched from now on. */
  tags?: pulumi.Input<Record<string, pulumi.Input<string>>>;
  /** Adjusts the child resources. */
  transform?: AwsTransforms;
}

export interface AwsTransforms {
  provider?: Transform<aws.ProviderArgs>;
  serverSecurityGroup?: Transform<aws.ec2.SecurityGroupArgs>;
  clientSecurityGroup?: Transform<aws.ec2.SecurityGroupArgs>;
  loadBalancerSecurityGroup?: Transform<aws.ec2.SecurityGroupArgs>;
  /** Applies to each rule that is a resource of its own. */
  securityGroupRule?: Transform<aws.ec2.SecurityGroupRuleArgs>;
  loadBalancer?: Transform<aws.lb.LoadBalancerArgs>;
  targetGroup?: Transform<aws.lb.TargetGroupArgs>;
  listener?: Transform<aws.lb.ListenerArgs>;
  role?: Transform<aws.iam.RoleArgs>;
  rolePolicy?: Transform<aws.iam.RolePolicyArgs>;
  instanceProfile?: Transform<aws.iam.InstanceProfileArgs>;
  configParameter?: Transform<aws.ssm.ParameterArgs>;
  secretsParameter?: Transform<aws.ssm.ParameterArgs>;
  launchTemplate?: Transform<aws.ec2.LaunchTemplateArgs>;
  group?: Transform<aws.autoscaling.GroupArgs>;
  snapshotBucket?: Transform<aws.s3.BucketArgs>;
  snapshotAccessBlock?: Transform<aws.s3.BucketPublicAccessBlockArgs>;
  snapshotEncryption?: Transform<aws.s3.BucketServerSideEncryptionConfigurationArgs>;
  /** For a node pool's children. Of the others, only `provider` applies to a pool. */
  workers?: AwsWorkerTransforms;
}

export interface AwsWorkerTransforms extends Pick<
  AwsTransforms,
  | "role"
  | "rolePolicy"
  | "instanceProfile"
  | "configParameter"
  | "secretsParameter"
  | "launchTemplate"
  | "group"
> {
  securityGroup?: Transform<aws.ec2.SecurityGroupArgs>;
}

export type Child = Exclude<keyof AwsTransforms, "workers"> | keyof AwsWorkerTransforms;

const WORKER_CHILDREN: Record<keyof AwsWorkerTransforms, true> = {
  securityGroup: true,
  role: true,
  rolePolicy: true,
  instanceProfile: true,
  configParameter: true,
  secretsParameter: true,
  launchTemplate: true,
  group: true,
};

const CHILDREN: Record<keyof AwsTransforms, true> = {
  workers: true,
  snapshotBucket: true,
  snapshotAccessBlock: true,
  snapshotEncryption: true,
  provider: true,
  serverSecurityGroup: true,
  clientSecurityGroup: true,
  loadBalancerSecurityGroup: true,
  securityGroupRule: true,
  loadBalancer: true,
  targetGroup: true,
  listener: true,
  role: true,
  rolePolicy: true,
  instanceProfile: true,
  configParameter: true,
  secretsParameter: true,
  launchTemplate: true,
  group: true,
};

/** Text that fits `pattern` once it is trimmed and, unless it keeps its case, in lower case. */
function shaped(pattern: RegExp, wanted: string, keepCase: boolean = false): z.ZodType<string, unknown> {
  return field((value, reject) => {
    if (value === undefined) return reject(`is missing; give ${wanted}`);
    const text = keepCase ? String(value).trim() : String(value).trim().toLowerCase();
    return typeof value === "string" && pattern.test(text)
      ? text
      : reject(`is ${JSON.stringify(value)}; give ${wanted}`);
  });
}

function id(prefix: string): z.ZodType<string, unknown> {
  return shaped(new RegExp(`^${prefix}-[0-9a-f]{8,17}$`), `an ID such as ${prefix}-0123456789abcdef0`);
}

/** A list whose order and repeats mean nothing. It may be typed as text with commas. */
function setOf(item: z.ZodType<string, unknown>): z.ZodType<string[], unknown> {
  return z
    .preprocess(
      (value) => (typeof value === "string" ? value.split(/[\s,]+/).filter(Boolean) : value),
      z.array(item).max(50, "has more than 50 entries; use fewer"),
    )
    .transform((items) => [...new Set(items)].toSorted());
}

const caller = field((value, reject) => {
  const text = String(value).trim().toLowerCase();
  if (/^(sg|pl)-[0-9a-f]{8,17}$/.test(text)) return text;
  const [, address = "", bits = "32"] = /^([\d.]+)(?:\/(3[0-2]|[12]?\d))?$/.exec(text) ?? [];
  if (!isIPv4(address)) {
    return reject(
      `is ${JSON.stringify(value)}; give an IPv4 CIDR block, a security group ID or a prefix list ID`,
    );
  }
  const number = address.split(".").reduce((sum, byte) => sum * 256 + Number(byte), 0);
  return number % 2 ** (32 - Number(bits)) === 0
    ? `${address}/${bits}`
    : reject(
        `is ${text}, which has bits set past its prefix; give the block's first address, or ${address}/32`,
      );
});

const tags = z.record(z.string(), z.string().max(256, "is longer than 256 characters; shorten it")).check(
  z.superRefine((value, context) => {
    for (const key of Object.keys(value).filter((name) => /^(aws|pulumi-quorum):/i.test(name))) {
      context.addIssue(`has the key ${key}, whose prefix is reserved; rename it`);
    }
  }),
);

const shape = {
  vpcId: id("vpc"),
  subnetIds: setOf(id("subnet")).refine((ids) => ids.length > 0, "is empty; give one subnet for each zone"),
  region: shaped(
    /^[a-z]{2,4}(-[a-z]+)+-\d+$/,
    "a region such as eu-west-1, here or as the stack's aws:region",
  ),
  profile: shaped(/^.+$/, "a profile's name", true).optional(),
  roleArn: shaped(/^arn:[\w-]+:iam::\d{12}:role\/\S+$/, "a role's ARN", true).optional(),
  instanceType: shaped(/^[a-z][a-z\d-]*\.[a-z\d-]+$/, "an instance type such as m7g.large").default(
    "t3.medium",
  ),
  imageId: id("ami").optional(),
  volumeSizeGiB: wholeNumber(8, 16_384).default(50),
  kmsKeyArn: shaped(/^arn:[\w-]+:kms:[\w-]+:\d{12}:key\/\S+$/, "a key's ARN, not an alias", true).optional(),
  callers: setOf(caller).default([]),
  peers: setOf(caller).default([]),
  securityGroupIds: setOf(id("sg")).default([]),
  access: shaped(/^(ssm|direct)$/, "ssm or direct").default("ssm") as z.ZodType<"ssm" | "direct", unknown>,
  releasesUrl: field((value, reject) => {
    if (value === undefined) return undefined;
    const text = String(value).trim();
    // The value is not repeated, since the likely fault is a password in it.
    return /^https:\/\/[^\s/@?#]+(\/[^\s?#]*)?$/i.test(text)
      ? text.replace(/\/+$/, "")
      : reject("is not a plain https URL; give one with no password or query, since user data holds it");
  }),
  checksums: z.record(z.string(), shaped(/^[0-9a-f]{64}$/, "a SHA-256 of 64 hex digits")).optional(),
  setupScript: z
    .string()
    .transform((text) => text.replace(/^\uFEFF/, "").replaceAll("\r\n", "\n"))
    .optional(),
  tags: tags.default({}),
};

export type Settings = Resolved<typeof shape> & { transform: AwsTransforms };

export function readSettings(args: AwsArgs, resource: pulumi.Resource): Settings {
  const { transform = {}, ...given } = args ?? {};
  const stack = new pulumi.Config("aws");
  const { values, problems } = readArguments(
    shape,
    {
      ...given,
      region:
        args?.region ?? stack.get("region") ?? (process.env.AWS_REGION || process.env.AWS_DEFAULT_REGION),
      profile: args?.profile ?? stack.get("profile"),
    },
    resource,
  );
  const strangers = (path: string, named: object, children: object): string[] =>
    Object.keys(named)
      .filter((key) => !Object.hasOwn(children, key))
      .map((key) => `${path}.${key} is not a child; use one of ${Object.keys(children).join(", ")}`);
  refuse(
    [
      ...problems,
      ...strangers("transform", transform, CHILDREN),
      ...strangers("transform.workers", transform.workers ?? {}, WORKER_CHILDREN),
    ],
    resource,
  );
  return { ...values, transform };
}
