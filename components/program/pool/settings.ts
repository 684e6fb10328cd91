/** Turns a node pool's arguments into checked values: the plain ones at once, the rest on arrival. */
import * as pulumi from "@pulumi/pulumi";
import { partitionName } from "../../arguments/names";
import { type ArgsOf, readArguments, type Resolved } from "../../declare/inputs";
import { type Platform, refuseNonPlatform } from "../../declare/platform";
import { refuseLate, reportProblems } from "../../declare/refusals";
import { judgeVersion } from "../../model/version";
import { consulVersions } from "../../systems/consul/versions";
import { nomadVersions } from "../../systems/nomad/versions";
import { type AgentConnection, seenFrom } from "../connection";
import { type Joined, type Joining, partitionArgument, type PerCluster, referToClusters } from "./clusters";
import { type GrantWiring, readGrant } from "./grant-connection";
import { envProblems, poolProblems } from "./problems";
import { poolShape, type PoolShape } from "./shape";

const shape = { ...poolShape, adminPartition: partitionName.optional() };

type Given = ArgsOf<PoolShape> & Joining & { platform: Platform; grant?: unknown };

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

function sourceProblems({ platform, grant, size, ...args }: Given): string[] {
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

export function readPool(all: Given, component: pulumi.Resource): PoolSettings {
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
          ...poolProblems({
            ...choices,
            platform: platform.kind,
            onLoopback: platform.pools.onLoopback,
            particular,
          }),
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
  const reached = clusters.apply(({ consul, nomad }): PoolClusters => ({
    consul: seenFrom(platform.kind, consul),
    nomad: seenFrom(platform.kind, nomad),
  }));
  return { platform, values, plan, clusters: reached, grant };
}
