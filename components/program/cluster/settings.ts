/** Turns a cluster's arguments into checked values: the plain ones at once, the rest on arrival. */
import * as pulumi from "@pulumi/pulumi";
import * as z from "zod";
import { authority, gossipKey, license, token } from "../../arguments/credentials";
import { fromSnapshot, recover, snapshots } from "../../arguments/recovery";
import type { CommonSettings, System } from "../../arguments/system";
import {
  field,
  flag,
  isPlain,
  numeric,
  readArguments,
  refuse,
  refuseLate,
  reportProblems,
  type Resolved,
  wholeNumber,
} from "../../declare/inputs";
import type { Platform } from "../../declare/platform";
import { type AgentConfig, ConfigError, isObject, readAgentConfig, valuesAt } from "../../model/agent-config";
import { LONE_SERVER_WARNING, MAX_SERVERS, serverCountProblem } from "../../model/servers";
import { judgeVersion, normalizeVersion, type VersionTable } from "../../model/version";
import type { ClusterArgs } from "./args";

/** They decide which resources exist, and with which options, so they cannot be outputs. */
const PLAIN = ["tls", "acl", "gossipEncryption", "deletionProtection"] as const;

/** Each credential, and the feature that uses it. */
const CREDENTIALS = [
  ["ca", "tls"],
  ["token", "acl"],
  ["gossipKey", "gossipEncryption"],
] as const;

export function versionField(table: VersionTable): z.ZodType<string, unknown> {
  return field((value, reject) => {
    if (value === undefined)
      return reject(`is missing, and this platform has no default; name a ${table.title} release`);
    const version = typeof value === "string" ? normalizeVersion(value) : undefined;
    if (!version) {
      return reject(
        `is ${JSON.stringify(value)}, which is not one exact release; write three numbers, such as "1.11.3"`,
      );
    }
    const [problem] = judgeVersion(table, version).problems;
    return problem === undefined ? version : reject(problem.replace(/^version /, ""));
  });
}

export function configField({
  ownedKeys,
  readConfig,
}: Pick<System, "ownedKeys" | "readConfig">): z.ZodType<AgentConfig, unknown> {
  return field((value = {}, reject) => {
    if (typeof value !== "string" && !isObject(value))
      return reject(`has the wrong type; give an object, or ${readConfig ? "YAML" : "HCL"} or JSON text`);
    try {
      const config = (readConfig ?? readAgentConfig)(value);
      for (const [key, advice] of Object.entries(ownedKeys)) {
        if (valuesAt(config.settings, key).length > 0)
          reject(`sets ${key}, which the component owns; ${advice}`);
      }
      return config;
    } catch (error) {
      if (error instanceof ConfigError) return reject(error.message);
      throw error;
    }
  });
}

export const restartField = z
  .union([z.string(), z.number()], "has the wrong type; give text or a number")
  .transform(String)
  .default("");

export function refuseNonPlatform(platform: Platform | undefined, component: pulumi.Resource): void {
  const problem =
    'platform is missing or is not a platform; pass one, such as local() from "pulumi-quorum/local"';
  refuse(typeof platform?.locate === "function" ? [] : [problem], component);
}

const fixedShape = {
  servers: numeric(serverCountProblem).default(3),
  restart: restartField,
  pauseAfter: wholeNumber(0, MAX_SERVERS).optional(),
  stepTimeoutSec: wholeNumber(5, 86_400).default(300),
  tls: flag.default(true),
  acl: flag.default(true),
  gossipEncryption: flag.default(true),
  ca: authority.optional(),
  gossipKey: gossipKey.optional(),
  rotate: z.strictObject({ gossipKey: restartField, ca: restartField, token: restartField }).prefault({}),
  keepOldCa: flag.default(false),
  snapshots,
  fromSnapshot: fromSnapshot.optional(),
  recover: recover.optional(),
  token: token.optional(),
  license: license.optional(),
  deletionProtection: flag.optional(),
  deleteData: flag.default(false),
};

type CommonShape = typeof fixedShape & { version: z.ZodType<string>; config: z.ZodType<AgentConfig> };

export interface ClusterSettings extends Record<(typeof PLAIN)[number], boolean> {
  platform: Platform;
  values: Resolved<CommonShape>;
  /** Which of `ca`, `gossipKey`, `rotate` and `token` the user gave. */
  givenCredentials: string[];
  /** What the system renders from. It holds no credential. */
  settings: pulumi.Output<CommonSettings>;
}

export function readCluster(
  system: System,
  { platform, adminPartition, ...args }: ClusterArgs & { adminPartition?: unknown },
  component: pulumi.Resource,
  linked: string[] = [],
): ClusterSettings {
  refuseNonPlatform(platform, component);
  const shape = {
    version: versionField(system.versions),
    config: configField(system),
    ...fixedShape,
  };
  const version = args.version ?? platform.installedVersion?.(system.profile, component);
  const reading = readArguments({ ...shape, ...system.shape }, { ...args, version }, component, [
    "platform",
    ...linked,
  ]);
  const values = reading.values as Resolved<CommonShape> & Record<string, pulumi.Output<unknown>>;
  const known = reading.known as Partial<z.output<z.ZodObject<CommonShape>>>;
  const {
    tls = true,
    acl = true,
    gossipEncryption = true,
    deletionProtection = !platform.disposable,
  } = known;

  const keys = ["version", ...Object.keys(system.shape)];
  const plain = { tls, acl, gossipEncryption, licensed: (args.license ?? undefined) !== undefined };
  const gather = (source: Record<string, unknown>): object =>
    Object.fromEntries(keys.map((key) => [key, source[key]]));
  const unused = CREDENTIALS.filter(
    ([credential, feature]) => args[credential] !== undefined && !plain[feature],
  );
  const rotationProblems = (rotate: Record<string, string> = {}): string[] =>
    CREDENTIALS.filter(([credential]) => rotate[credential]).flatMap(([credential, feature]) => {
      const asked = `rotate.${credential} is set, but`;
      if (system.lacks?.includes(credential))
        return [`${asked} ${system.versions.title} has none; remove it`];
      if (!plain[feature]) return [`${asked} ${feature} is false; remove it`];
      return args[credential] === undefined
        ? []
        : [`${asked} ${credential} is your own; change that instead`];
    });
  values.rotate = values.rotate.apply(async (rotate) => {
    if (!known.rotate) await refuseLate(rotationProblems(rotate), component);
    return rotate;
  });
  reportProblems(
    [
      ...reading.problems,
      ...(adminPartition === undefined
        ? []
        : ['adminPartition is set, but servers always live in "default"; set it on a NodePool']),
      ...(system.lacks ?? [])
        .filter((key) => Object(args)[key] !== undefined)
        .map((key) => `${key} has no meaning for ${system.versions.title}; remove it`),
      ...PLAIN.filter((key) => !isPlain(args[key])).map(
        (key) => `${key} is an output, but it decides which resources exist; give true or false`,
      ),
      ...rotationProblems(known.rotate),
      ...unused.map(
        ([credential, feature]) => `${credential} is set, but ${feature} is false; remove one of them`,
      ),
      ...(keys.every((key) => key in known)
        ? system.problems({ ...plain, ...gather(known) } as CommonSettings)
        : []),
    ],
    component,
  );

  const settings = pulumi.output(gather(values)).apply(async (resolved) => {
    const complete = { ...plain, ...resolved } as CommonSettings;
    await refuseLate(system.problems(complete), component);
    const installed = (args.version ?? undefined) === undefined;
    for (const warning of judgeVersion(system.versions, complete.version, { installed }).warnings)
      void pulumi.log.warn(warning, component);
    return complete;
  }) as pulumi.Output<CommonSettings>;
  values.servers.apply(
    (servers) => servers === 1 && pulumi.log.warn(`servers ${LONE_SERVER_WARNING}`, component),
  );
  const givenCredentials = (["ca", "gossipKey", "rotate", "token"] as const).filter(
    (key) => args[key] !== undefined,
  );
  return { platform, values, givenCredentials, settings, tls, acl, gossipEncryption, deletionProtection };
}
