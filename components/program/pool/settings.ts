/** Turns a node pool's arguments into checked values: the plain ones at once, the rest on arrival. */
import * as pulumi from "@pulumi/pulumi";
import * as z from "zod";
import { dnsLabel, partitionName } from "../../arguments/names";
import {
  flag,
  readArguments,
  refuseLate,
  reportProblems,
  type Resolved,
  wholeNumber,
} from "../../declare/inputs";
import type { Platform } from "../../declare/platform";
import { judgeVersion } from "../../model/version";
import { consulClientOwnedKeys } from "../../systems/consul/client";
import { consulVersions } from "../../systems/consul/versions";
import { nomadClientOwnedKeys } from "../../systems/nomad/client";
import { nomadVersions } from "../../systems/nomad/versions";
import { configField, refuseNonPlatform, restartField, versionField } from "../cluster/settings";
import type { AgentConnection } from "../connection";
import type { NodePoolArgs } from "./args";
import { type Joined, nodePoolName, partitionArgument, type PerCluster, referToClusters } from "./clusters";
import { type GrantWiring, readGrant } from "./grant-connection";
import { envProblems, poolProblems } from "./problems";

const MAX_WORKERS = 1000;

const shape = {
  size: wholeNumber(0, MAX_WORKERS).default(1),
  adminPartition: partitionName.optional(),
  nodePool: nodePoolName.optional(),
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

export type PoolClusters = PerCluster<AgentConnection>;

export interface PoolSettings extends Pick<Joined<AgentConnection>, "clusters"> {
  platform: Platform;
  values: Resolved<typeof shape>;
  plan: pulumi.Output<PoolPlan>;
  grant?: pulumi.Output<GrantWiring>;
}

/** What a grant decides for its pool. */
const GRANTED = ["consul", "nomad", "adminPartition", "nodePool"] as const;

function joinedBy(grant: pulumi.Output<GrantWiring>): Joined<AgentConnection> {
  const clusters = grant.apply(({ consul, nomad }): PoolClusters => ({ consul, nomad }));
  const facts = clusters.apply(({ consul, nomad }) => ({
    consul: consul?.wiring.facts,
    nomad: nomad?.wiring.facts,
  }));
  return { clusters, facts: pulumi.unsecret(facts) };
}

function sourceProblems({ platform, grant, size, ...args }: Omit<NodePoolArgs, "after">): string[] {
  const { onEveryNode } = platform.pools;
  return [
    ...GRANTED.filter((key) => grant && args[key]).map(
      (key) => `${key} is set, but with a grant that is the servers' choice; set it on the NodePoolGrant`,
    ),
    ...(args.consul || args.nomad || grant
      ? []
      : ["consul and nomad are both missing, so a worker would run nothing; give one or both, or a grant"]),
    ...(onEveryNode && args.nomad
      ? [`nomad is set, but a pool on ${platform.kind} runs only Consul agents; remove it`]
      : []),
    ...(onEveryNode && (size ?? undefined) !== undefined
      ? [
          `size is set, but a pool on ${platform.kind} has one agent on each node; remove it, and use the platform's nodeSelector`,
        ]
      : []),
  ];
}

export function readPool(all: Omit<NodePoolArgs, "after">, component: pulumi.Resource): PoolSettings {
  const { platform, consul: _consul, nomad: _nomad, grant: granted, adminPartition, ...args } = all;
  refuseNonPlatform(platform, component);
  const given: Record<string, unknown> = { ...args, adminPartition: partitionArgument(adminPartition) };
  const { values, problems } = readArguments(shape, given, component, [
    "platform",
    "consul",
    "nomad",
    "grant",
    "after",
  ]);
  const isSet = (key: string): boolean => (given[key] ?? undefined) !== undefined;
  reportProblems([...problems, ...sourceProblems(all)], component);

  const grant = granted ? readGrant(granted, component) : undefined;
  const { facts, clusters } = grant ? joinedBy(grant) : referToClusters(all, component);
  const particular = {
    consul: ["consulVersion", "consulConfig", "adminPartition"].filter(isSet),
    nomad: ["nomadVersion", "nomadConfig", "nodePool", "datacenter"].filter(isSet),
  };
  const { consulVersion, nomadVersion, env } = values;
  const chosen = pulumi.output({
    consulVersion,
    nomadVersion,
    env,
    partition: grant ? pulumi.unsecret(grant.apply(({ partition }) => partition)) : values.adminPartition,
    nodePool: grant ? pulumi.unsecret(grant.apply(({ nodePool }) => nodePool)) : values.nodePool,
  });
  const plan = pulumi
    .all([facts, chosen, pulumi.isSecret(env)])
    .apply(async ([servers, own, secretEnv]): Promise<PoolPlan> => {
      const choices = { ...servers, ...own };
      const { partition } = choices;
      await refuseLate(
        [
          ...poolProblems({ ...choices, platform: platform.kind, particular }),
          ...envProblems(own.env, partition, "env"),
          ...(secretEnv
            ? ["env holds a secret, which would be stored in the clear; use consulConfig or nomadConfig"]
            : []),
          ...(grant && servers.nomad && platform.pools.onEveryNode
            ? [
                `grant is for Nomad clients, but a pool on ${platform.kind} runs only Consul agents; grant only consul`,
              ]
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
        env: own.env,
      };
    });
  return { platform, values, plan, clusters, grant };
}
