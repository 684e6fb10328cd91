/** Turns a node pool's arguments into checked values: the plain ones at once, the rest on arrival. */
import * as pulumi from "@pulumi/pulumi";
import * as z from "zod";
import { AdminPartition } from "../admin-partition";
import { configField, refuseNonPlatform, restartField, versionField } from "../cluster-settings";
import { type ClusterConnection, referTo } from "../connection";
import type { NodePoolArgs } from "../node-pool-args";
import type { Platform } from "../quorum/platform";
import { flag, readArguments, refuseLate, reportProblems, type Resolved, wholeNumber } from "../rules/inputs";
import { dnsLabel, partitionName } from "../rules/names";
import { judgeVersion } from "../rules/version";
import { consulClientOwnedKeys } from "../systems/consul/client";
import { consulVersions } from "../systems/consul/versions";
import { nomadClientOwnedKeys } from "../systems/nomad/client";
import { nomadVersions } from "../systems/nomad/versions";
import { envProblems, poolProblems } from "./pool-problems";

const MAX_WORKERS = 1000;

const shape = {
  size: wholeNumber(0, MAX_WORKERS).default(1),
  adminPartition: partitionName.optional(),
  nodePool: z
    .string()
    .trim()
    .regex(/^[\w-]{1,128}$/, "is not a node pool's name; use up to 128 letters, digits, - and _")
    .optional(),
  datacenter: dnsLabel.default("dc1"),
  consulVersion: versionField(consulVersions).optional(),
  nomadVersion: versionField(nomadVersions).optional(),
  consulConfig: configField({ ownedKeys: consulClientOwnedKeys }),
  nomadConfig: configField({ ownedKeys: nomadClientOwnedKeys }),
  env: z
    .record(
      z.string(),
      z.string().regex(/^\P{Cc}*$/u, "holds a line break or another control character; remove it"),
    )
    .refine(
      (env) => Object.keys(env).every((key) => /^[A-Za-z_]\w*$/.test(key)),
      "has a name that a variable cannot have; use letters, digits and _",
    )
    .default({}),
  batchSize: wholeNumber(1, 100).default(1),
  drainTimeoutSec: wholeNumber(1, 604_800).default(3600),
  stepTimeoutSec: wholeNumber(5, 86_400).default(600),
  restart: restartField,
  deleteData: flag.default(false),
};

/** What a pool's workers run. All of it is known at the first preview. */
export interface PoolPlan {
  consulVersion?: string;
  nomadVersion?: string;
  partition?: string;
  nodePool: string;
  env: Record<string, string>;
}

export interface PoolClusters {
  consul?: ClusterConnection;
  nomad?: ClusterConnection;
}

export interface PoolSettings {
  platform: Platform;
  values: Resolved<typeof shape>;
  plan: pulumi.Output<PoolPlan>;
  /** Resolves once the servers' rollouts are done and the admin partition exists. */
  clusters: pulumi.Output<PoolClusters>;
}

export function readPool(
  { platform, consul, nomad, adminPartition, ...args }: Omit<NodePoolArgs, "after">,
  component: pulumi.Resource,
): PoolSettings {
  refuseNonPlatform(platform, component);
  const declared = adminPartition instanceof AdminPartition ? adminPartition : undefined;
  const given: Record<string, unknown> = { ...args, adminPartition: declared?.name ?? adminPartition };
  const { values, problems } = readArguments(shape, given, component, [
    "platform",
    "consul",
    "nomad",
    "after",
  ]);
  const isSet = (key: string): boolean => (given[key] ?? undefined) !== undefined;
  const { onEveryNode } = platform.pools;
  reportProblems(
    [
      ...problems,
      ...(consul || nomad
        ? []
        : ["consul and nomad are both missing, so a worker would run nothing; give one or both"]),
      ...(onEveryNode && nomad
        ? [`nomad is set, but a pool on ${platform.kind} runs only Consul agents; remove it`]
        : []),
      ...(onEveryNode && isSet("size")
        ? [
            `size is set, but a pool on ${platform.kind} has one agent on each node; remove it, and use the platform's nodeSelector`,
          ]
        : []),
    ],
    component,
  );

  const own = consul ? referTo("consul", "consul", consul, component) : undefined;
  const scheduler = nomad ? referTo("nomad", "nomad", nomad, component) : undefined;
  const particular = {
    consul: ["consulVersion", "consulConfig", "adminPartition"].filter(isSet),
    nomad: ["nomadVersion", "nomadConfig", "nodePool", "datacenter"].filter(isSet),
  };
  const { consulVersion, nomadVersion, nodePool, env } = values;
  const plan = pulumi
    .output({ consul: own?.facts, nomad: scheduler?.facts, consulVersion, nomadVersion, nodePool, env })
    .apply((resolved) =>
      pulumi
        .all([values.adminPartition, pulumi.isSecret(env)])
        .apply(async ([partition, secretEnv]): Promise<PoolPlan> => {
          const choices = { ...resolved, consul: resolved.consul ?? resolved.nomad?.consul, partition };
          await refuseLate(
            [
              ...poolProblems({ ...choices, platform: platform.kind, particular }),
              ...envProblems(resolved.env, partition, "env"),
              ...(secretEnv
                ? ["env holds a secret, which would be stored in the clear; use consulConfig or nomadConfig"]
                : []),
            ],
            component,
          );
          const warnings = [
            ...(choices.consulVersion ? judgeVersion(consulVersions, choices.consulVersion).warnings : []),
            ...(choices.nomadVersion ? judgeVersion(nomadVersions, choices.nomadVersion).warnings : []),
          ];
          for (const warning of warnings) void pulumi.log.warn(warning, component);
          return {
            consulVersion: choices.consul && (choices.consulVersion ?? choices.consul.version),
            nomadVersion: choices.nomad && (choices.nomadVersion ?? choices.nomad.version),
            partition,
            nodePool: partition ?? choices.nodePool ?? "default",
            env: resolved.env,
          };
        }),
    );

  const clusters = pulumi
    .all([own?.connection, scheduler?.connection, declared?.clusterId])
    .apply(async ([direct, nomadServers, partitionOwner]): Promise<PoolClusters> => {
      const consulServers = direct ?? nomadServers?.wiring.consul;
      const others = {
        "the Nomad cluster's consul": nomadServers?.wiring.consul?.wiring.id,
        "adminPartition's consul": partitionOwner,
      };
      await refuseLate(
        Object.entries(others)
          .filter(([, id]) => id !== undefined && consulServers && id !== consulServers.wiring.id)
          .map(([other]) => `consul is another cluster than ${other}; give the same one`),
        component,
      );
      return { consul: consulServers, nomad: nomadServers };
    });
  return { platform, values, plan, clusters };
}
