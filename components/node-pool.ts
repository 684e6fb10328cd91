/** A group of workers: seed, guard, credentials, the platform's template, then the rollout. */
import * as pulumi from "@pulumi/pulumi";
import { declare } from "./declare/dynamic";
import { refuse, refuseLate } from "./declare/inputs";
import type { PoolSite } from "./declare/pool-platform";
import { deriveUuid } from "./model/credentials";
import { LABEL_STAND_IN, labelOf } from "./model/label";
import { DEFAULT_PARTITION } from "./model/partition";
import { declareHandover } from "./program/connection";
import { outlineOf } from "./program/outline";
import { configForPolicy } from "./program/policy-inputs";
import { certifyPool, grantedCertificates, renderPool } from "./program/pool/agents";
import type { NodePoolArgs } from "./program/pool/args";
import { designPool, poolClusters, poolGrants } from "./program/pool/design";
import type { GrantWiring } from "./program/pool/grant-connection";
import { envProblems } from "./program/pool/problems";
import { readPool } from "./program/pool/settings";
import type { Labelled } from "./resources/label";
import type { PoolRolloutOutputs } from "./resources/pool-rollout";
import type { SeedOutputs } from "./resources/seed";
import type { PoolWorker } from "./rollout/pool/preview";
import { consulClientName } from "./systems/consul/client";
import { type JobConstraint, jobConstraint } from "./systems/nomad/client";

/** Workers with a Consul client agent, a Nomad client, or both. They are replaced without losing capacity. */
export class NodePool extends pulumi.ComponentResource {
  /** The workers, as the last update saw them. */
  readonly workers: pulumi.Output<PoolWorker[]>;
  /** The admin partition that every Consul agent has reported. */
  readonly adminPartition: pulumi.Output<string>;
  /** The `node_pool` that a job needs to run here. */
  readonly nodePool: pulumi.Output<string>;
  /** The `constraint` that keeps a job in this pool's admin partition or, without one, in this pool. */
  readonly constraint: pulumi.Output<JobConstraint>;
  /** Where a workload finds the Consul agent of its own machine. Empty without one, and on `local`. */
  readonly agentAddress: pulumi.Output<string>;
  /** When the first of the agents' certificates ends, in ISO 8601. Any update in its last year renews it. Empty without TLS. */
  readonly certificateExpiry: pulumi.Output<string>;
  /** The child resources. */
  readonly nodes: Record<string, pulumi.Resource>;

  constructor(name: string, { after = [], ...args }: NodePoolArgs, opts?: pulumi.ComponentResourceOptions) {
    super("quorum:index:NodePool", name, {}, opts);
    const earlier = [after].flat();
    refuse(
      earlier.every((pool) => pool instanceof NodePool)
        ? []
        : ["after holds something that is not a NodePool; give the pools themselves"],
      this,
    );
    const settings = readPool(args, this);
    const { platform, values, plan, clusters, grant } = settings;
    const secretly = (outputs: string[], dependsOn: pulumi.Resource[]): pulumi.CustomResourceOptions => ({
      parent: this,
      dependsOn,
      additionalSecretOutputs: outputs,
    });

    const seed = declare<SeedOutputs>(
      "Seed",
      `${name}-seed`,
      { secret: undefined },
      secretly(["secret"], []),
    );
    const { deleteData, size, batchSize, drainTimeoutSec, stepTimeoutSec } = values;
    const locate = (label: pulumi.Input<string>): PoolSite =>
      platform.pools.locate({
        name,
        label,
        id: seed.id,
        deleteData,
        envProblems: (env, argument) =>
          pulumi
            .all([env, plan])
            .apply(([variables, { partition }]) => envProblems(variables, partition, argument)),
        parent: this,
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
    const predecessors = earlier.map((pool) => pool.nodes.rollout as pulumi.Resource);
    const first = grant ? pulumi.unsecret(grant.label) : labelOf(name);
    const guard = declare<Labelled>(
      "PoolGuard",
      `${name}-guard`,
      {
        ...shared,
        label: first,
        location: draft.location,
        fixed,
        deleteData,
        __configs: {
          consulConfig: configForPolicy("consul", plan.consulVersion, values.consulConfig),
          nomadConfig: configForPolicy("nomad", plan.nomadVersion, values.nomadConfig),
        },
      },
      secretly([], predecessors),
    );
    const label = grant ? grantedLabel(guard.label, grant, this) : guard.label;
    const site = locate(label);
    const guarded = { parent: this, dependsOn: [guard] };

    const design = pulumi
      .all([plan, clusters, label, seed.id, values.datacenter, grant])
      .apply(([planned, joined, kept, id, datacenter, granted]) =>
        designPool(planned, joined, { label: kept, id, datacenter }, granted),
      );
    const secret = grant?.seed ?? seed.secret;
    const certified = grant ? grantedCertificates(grant) : certifyPool(name, design, site.hostnames, guarded);
    const set = renderPool(settings, design, secret, certified);
    const seeded = pulumi.all([design, secret]);
    const grants = seeded.apply((both) => (grant ? undefined : poolGrants(...both)));
    const tokens = declare("Grant", `${name}-tokens`, { grants }, secretly(["grants"], [guard]));

    const recoveryToken = secret.apply((text) => deriveUuid(text, "recovery"));
    const workers = site.declare(set, recoveryToken, { parent: this, dependsOn: [guard, tokens] });

    const tls = design.apply(({ consul }) =>
      consul?.client.tls
        ? {
            caCertificate: consul.servers.wiring.reach.access.tls?.caCertificate,
            serverName: consulClientName(consul.client),
          }
        : undefined,
    );
    const outline = outlineOf(
      {
        ...values,
        consulVersion: plan.consulVersion,
        nomadVersion: plan.nomadVersion,
        consulConfig: values.consulConfig.settings,
        nomadConfig: values.nomadConfig.settings,
        platform: platform.arguments,
        issuer: clusters.apply(({ consul, nomad }) => [consul?.caCertificate, nomad?.caCertificate]),
        certificate: certified.certificateExpiry,
      },
      seed.secret,
    );
    const rollout = declare<PoolRolloutOutputs>(
      "PoolRollout",
      `${name}-rollout`,
      {
        ...shared,
        label,
        location: site.location,
        access: pulumi.secret({ tls, secrets: { token: "", recoveryToken } }),
        agentPort: set.agents.apply(([first]) => first?.ports.find((port) => port.name === "api")?.number),
        clusters: seeded.apply((both) => poolClusters(...both)),
        template: pulumi.secret(workers.template),
        revision: workers.revision,
        outline,
        drainTimeoutSec,
        stepTimeoutSec,
        workers: undefined,
      },
      secretly(["access", "clusters", "template"], [guard, tokens, ...Object.values(workers.nodes)]),
    );
    const servers = clusters.apply(({ consul, nomad }) => [consul, nomad]);
    const handover = declareHandover(name, design.group, servers, { parent: this, dependsOn: [rollout] });
    this.nodes = {
      seed,
      guard,
      ...certified.nodes,
      tokens,
      ...workers.nodes,
      rollout,
      handover,
    };

    // Whatever uses the pool waits for the rollout.
    const ready = pulumi.all([plan, rollout.urn]).apply(([planned]) => planned);
    this.workers = rollout.workers;
    this.adminPartition = ready.apply(({ partition }) => partition ?? DEFAULT_PARTITION);
    this.nodePool = ready.nodePool;
    this.constraint = pulumi
      .all([ready, label])
      .apply(([{ nomadVersion, partition }, pool]) =>
        jobConstraint({ version: nomadVersion ?? "0.0.0", pool, partition }),
      );
    this.agentAddress = ready.apply(() => pulumi.output(workers.agentAddress));
    this.certificateExpiry = certified.certificateExpiry;
    const { adminPartition, nodePool, constraint, agentAddress, certificateExpiry } = this;
    this.registerOutputs({
      workers: this.workers,
      adminPartition,
      nodePool,
      constraint,
      agentAddress,
      certificateExpiry,
    });
  }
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
