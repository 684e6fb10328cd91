/** A node pool's first step: its ID, and the guard, which refuses an unsafe change and keeps the label. */
import * as pulumi from "@pulumi/pulumi";
import { declare, type Declared } from "../../declare/dynamic";
import type { PoolSite } from "../../declare/pool-platform";
import { refuseLate } from "../../declare/refusals";
import { LABEL_STAND_IN, labelOf } from "../../model/label";
import { DEFAULT_PARTITION } from "../../model/partition";
import type { Labelled } from "../../resources/label";
import type { SeedOutputs } from "../../resources/seed";
import type { PoolInputs } from "../../rollout/pool/open";
import { configForPolicy } from "../policy-inputs";
import type { GrantWiring } from "./grant-connection";
import { envProblems } from "./problems";
import type { PoolSettings } from "./settings";

export interface GuardedPool extends PoolSettings {
  name: string;
  parent: pulumi.Resource;
  seed: Declared<SeedOutputs>;
  guard: pulumi.Resource;
  label: pulumi.Output<string>;
  site: PoolSite;
  /** What the rollout is told too. */
  inputs: Record<keyof PoolInputs, unknown>;
}

/** `after` are the rollouts that must end first. */
export function declarePoolGuard(
  name: string,
  settings: PoolSettings,
  after: pulumi.Resource[],
  parent: pulumi.Resource,
): GuardedPool {
  const { platform, values, plan, clusters, grant } = settings;
  const { deleteData, size, batchSize } = values;
  const seed = declare<SeedOutputs>(
    "Seed",
    `${name}-seed`,
    { secret: undefined },
    { parent, additionalSecretOutputs: ["secret"] },
  );
  const locate = (label: pulumi.Input<string>, home?: pulumi.Output<string>): PoolSite =>
    platform.pools.locate({
      name,
      label,
      id: seed.id,
      home,
      deleteData,
      envProblems: (env, argument) =>
        pulumi
          .all([env, plan])
          .apply(([variables, { partition }]) => envProblems(variables, partition, argument)),
      parent,
    });
  const draft = locate(LABEL_STAND_IN);
  const programs = plan.apply(({ consulVersion, nomadVersion }) => ({
    ...(consulVersion && { consul: consulVersion }),
    ...(nomadVersion && { nomad: nomadVersion }),
  }));
  const shared = { platform: platform.kind, size, batchSize, programs };
  const fixed = pulumi
    .all([draft.fixed, plan, pulumi.unsecret(clusters)])
    .apply(([placed, { partition }, { consul, nomad }]) => ({
      ...placed,
      platform: platform.kind,
      adminPartition: partition ?? DEFAULT_PARTITION,
      // Workers could not be drained from a cluster that the pool no longer knows. Consul may come and go with Nomad's.
      "nomad (by its ID)": nomad?.wiring.id ?? "none",
      ...(consul && { "consul (by its ID)": consul.wiring.id }),
    }));
  const props = {
    ...shared,
    label: grant ? pulumi.unsecret(grant.label) : labelOf(name),
    location: draft.location,
    fixed,
    deleteData,
    home: undefined,
    agentConfigs: {
      consulConfig: configForPolicy("consul", plan.consulVersion, values.consulConfig),
      nomadConfig: configForPolicy("nomad", plan.nomadVersion, values.nomadConfig),
    },
  };
  const guard = declare<Labelled & { home: string }>("PoolGuard", `${name}-guard`, props, {
    parent,
    dependsOn: after,
  });
  const label = grant ? grantedLabel(guard.label, grant, parent) : guard.label;
  const site = locate(label, guard.home);
  return {
    ...settings,
    name,
    parent,
    seed,
    guard,
    label,
    site,
    inputs: { ...shared, label, location: site.location },
  };
}

/** A grant's tokens write only nodes that are named after it, and workers keep their pool's first label. */
function grantedLabel(
  kept: pulumi.Output<string>,
  grant: pulumi.Output<GrantWiring>,
  pool: pulumi.Resource,
): pulumi.Output<string> {
  return pulumi.all([kept, pulumi.unsecret(grant.label)]).apply(async ([label, granted]) => {
    const problem =
      `grant is for workers named ${granted}-…, but this pool's are ${label}-…; ` +
      "declare a new NodePool with the grant, and then remove this one";
    await refuseLate(label === granted ? [] : [problem], pool);
    return label;
  });
}
