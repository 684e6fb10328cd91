/** The arguments of `aws()`, and how they are read. */
import { isIPv4 } from "node:net";
import type * as aws from "@pulumi/aws";
import * as pulumi from "@pulumi/pulumi";
import * as z from "zod";
import { field, group, wholeNumber } from "../../arguments/fields";
import { type ArgsOf, readArguments, type Resolved } from "../../declare/inputs";
import { refuse } from "../../declare/refusals";
import { transformOf } from "../../declare/transform";

/** The children that servers and workers both have. */
const instanceChildren = {
  role: transformOf<aws.iam.RoleArgs>(),
  rolePolicy: transformOf<aws.iam.RolePolicyArgs>(),
  instanceProfile: transformOf<aws.iam.InstanceProfileArgs>(),
  configParameter: transformOf<aws.ssm.ParameterArgs>(),
  secretsParameter: transformOf<aws.ssm.ParameterArgs>(),
  launchTemplate: transformOf<aws.ec2.LaunchTemplateArgs>(),
  group: transformOf<aws.autoscaling.GroupArgs>(),
};

const workerTransforms = group({
  securityGroup: transformOf<aws.ec2.SecurityGroupArgs>(),
  ...instanceChildren,
});

const transforms = group({
  provider: transformOf<aws.ProviderArgs>(),
  serverSecurityGroup: transformOf<aws.ec2.SecurityGroupArgs>(),
  clientSecurityGroup: transformOf<aws.ec2.SecurityGroupArgs>(),
  loadBalancerSecurityGroup: transformOf<aws.ec2.SecurityGroupArgs>(),
  /** Applies to each rule that is a resource of its own. */
  securityGroupRule: transformOf<aws.ec2.SecurityGroupRuleArgs>(),
  loadBalancer: transformOf<aws.lb.LoadBalancerArgs>(),
  targetGroup: transformOf<aws.lb.TargetGroupArgs>(),
  listener: transformOf<aws.lb.ListenerArgs>(),
  snapshotBucket: transformOf<aws.s3.BucketArgs>(),
  snapshotAccessBlock: transformOf<aws.s3.BucketPublicAccessBlockArgs>(),
  snapshotEncryption: transformOf<aws.s3.BucketServerSideEncryptionConfigurationArgs>(),
  ...instanceChildren,
  /** For a node pool's children. Of the others, only `provider` applies to a pool. */
  workers: workerTransforms.optional(),
});

export interface AwsTransforms extends z.input<typeof transforms> {}

export interface AwsWorkerTransforms extends z.input<typeof workerTransforms> {}

export type Child = Exclude<keyof AwsTransforms, "workers"> | keyof AwsWorkerTransforms;

/** Text that fits `pattern` once it is trimmed and, unless it keeps its case, in lower case. */
function shaped(pattern: RegExp, wanted: string, keepCase: boolean = false): z.ZodType<string, string> {
  return field((value, reject) => {
    if (value === undefined) return reject(`is missing; give ${wanted}`);
    const text = keepCase ? String(value).trim() : String(value).trim().toLowerCase();
    return typeof value === "string" && pattern.test(text)
      ? text
      : reject(`is ${JSON.stringify(value)}; give ${wanted}`);
  });
}

function id(prefix: string): z.ZodType<string, string> {
  return shaped(new RegExp(`^${prefix}-[0-9a-f]{8,17}$`), `an ID such as ${prefix}-0123456789abcdef0`);
}

/** A list whose order and repeats mean nothing. It may be typed as text with commas. */
function setOf(item: z.ZodType<string, unknown>): z.ZodType<string[], string[]> {
  return z
    .preprocess(
      (value) => (typeof value === "string" ? value.split(/[\s,]+/).filter(Boolean) : value),
      z.array(item).max(50, "has more than 50 entries; use fewer"),
    )
    .transform((items) => [...new Set(items)].toSorted()) as z.ZodType<string[], string[]>;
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

type Route = "ssm" | "direct";

const shape = {
  /** The VPC. It cannot change while a cluster has members. */
  vpcId: id("vpc"),
  /**
   * Private subnets, one for each zone. Changing them replaces the members.
   * @example vpc.privateSubnetIds
   */
  subnetIds: setOf(id("subnet")).refine((ids) => ids.length > 0, "is empty; give one subnet for each zone"),
  /**
   * The region. It cannot change while a cluster has members.
   * @default the stack's `aws:region`, then `AWS_REGION`, then `AWS_DEFAULT_REGION`
   */
  region: shaped(
    /^[a-z]{2,4}(-[a-z]+)+-\d+$/,
    "a region such as eu-west-1, here or as the stack's aws:region",
  ) as z.ZodType<string, string | undefined>,
  /**
   * The profile in the shared AWS configuration.
   * @default the stack's `aws:profile`, then the SDK's usual credential chain
   */
  profile: shaped(/^.+$/, "a profile's name", true).optional(),
  /** A role that the provider and the rollout both assume. Without it, they use the credentials as they are. */
  roleArn: shaped(/^arn:[\w-]+:iam::\d{12}:role\/\S+$/, "a role's ARN", true).optional(),
  /**
   * The instance type, x86 or Arm.
   * @default "t3.medium"
   */
  instanceType: shaped(/^[a-z][a-z\d-]*\.[a-z\d-]+$/, "an instance type such as m7g.large").default(
    "t3.medium",
  ),
  /**
   * Your own image. It needs systemd, cloud-init, the SSM agent, the AWS CLI, curl, jq, openssl, setpriv, tar and unzip.
   * @default the newest Amazon Linux 2023 at the time of each launch
   */
  imageId: id("ami").optional(),
  /**
   * The size of each member's disk.
   * @default 50
   */
  volumeSizeGiB: wholeNumber<number>(8, 16_384).default(50),
  /**
   * The KMS key for disks, parameters and snapshots.
   * @default the account's default keys
   */
  kmsKeyArn: shaped(/^arn:[\w-]+:kms:[\w-]+:\d{12}:key\/\S+$/, "a key's ARN, not an alias", true).optional(),
  /**
   * Who may call the API: IPv4 CIDR blocks, security group IDs and prefix list IDs. Without it, only members
   * of the cluster's own security groups may. For a node pool: who may call its workloads.
   * @example ["10.0.0.0/16", bastion.id]
   */
  callers: setOf(caller).default([]),
  /**
   * Where the servers of federated clusters run, in the same forms. Both sides of a federation need it, and so does
   * a pool whose Consul servers are on Kubernetes.
   * @example ["10.0.0.0/16", "10.1.0.0/16"]
   */
  peers: setOf(caller).default([]),
  /** Further security groups for the instances, for example to let them reach Vault. */
  securityGroupIds: setOf(id("sg")).default([]),
  /**
   * How the rollout reaches members: through Run Command, or by connecting to their private addresses.
   * @default "ssm"
   */
  access: shaped(/^(ssm|direct)$/, "ssm or direct").default("ssm") as z.ZodType<Route, Route | undefined>,
  /**
   * Where instances download the program. A mirror must have the same paths.
   * @default the makers' site, such as "https://releases.hashicorp.com"
   */
  releasesUrl: field<string | undefined>((value, reject) => {
    if (value === undefined) return undefined;
    const text = String(value).trim();
    // The value is not repeated, since the likely fault is a password in it.
    return /^https:\/\/[^\s/@?#]+(\/[^\s?#]*)?$/i.test(text)
      ? text.replace(/\/+$/, "")
      : reject("is not a plain https URL; give one with no password or query, since user data holds it");
  }),
  /**
   * The SHA-256 of each archive, by file name. Without it, the checksum that is published beside it is used.
   * @example { "consul_1.21.4_linux_amd64.zip": "a641…" }
   */
  checksums: z.record(z.string(), shaped(/^[0-9a-f]{64}$/, "a SHA-256 of 64 hex digits")).optional(),
  /** Bash that runs as root before each attempt at the first start of a server or worker. It may be a secret. */
  setupScript: z
    .string()
    .transform((text) => text.replace(/^\uFEFF/, "").replaceAll("\r\n", "\n"))
    .optional(),
  /** Tags for every resource, and for instances and disks that are launched from now on. */
  tags: tags.default({}),
};

export interface AwsArgs extends ArgsOf<typeof shape> {
  /** Adjusts the child resources. */
  transform?: AwsTransforms;
}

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
      ...strangers("transform", transform, transforms.shape),
      ...strangers("transform.workers", transform.workers ?? {}, workerTransforms.shape),
    ],
    resource,
  );
  return { ...values, transform };
}
