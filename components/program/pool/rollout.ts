/** A node pool's last step: the rollout, and then its report to servers whose CA has changed. */
import * as pulumi from "@pulumi/pulumi";
import { declare, type Declared } from "../../declare/dynamic";
import type { PoolRolloutOutputs } from "../../resources/pool-rollout";
import { consulClientName } from "../../systems/consul/client";
import { declareHandover } from "../connection";
import { outlineOf } from "../outline";
import { poolClusters } from "./design";
import type { GuardedPool } from "./guard";
import type { PoolTemplate } from "./template";

export function declarePoolRollout(
  { name, parent, platform, values, plan, clusters, seed, guard, inputs }: GuardedPool,
  { design, secret, recoveryToken, certified, tokens, set, workers }: PoolTemplate,
): { rollout: Declared<PoolRolloutOutputs>; handover: pulumi.Resource } {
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
  const props = {
    ...inputs,
    access: pulumi.secret({ tls, secrets: { token: "", recoveryToken } }),
    agentPort: set.agents.apply(([first]) => first?.ports.find((port) => port.name === "api")?.number),
    clusters: pulumi.all([design, secret]).apply((both) => poolClusters(...both)),
    template: pulumi.secret(workers.template),
    revision: workers.revision,
    outline,
    correction: platform.correction,
    drainTimeoutSec: values.drainTimeoutSec,
    stepTimeoutSec: values.stepTimeoutSec,
    workers: undefined,
  };
  const rollout = declare<PoolRolloutOutputs>("PoolRollout", `${name}-rollout`, props, {
    parent,
    dependsOn: [guard, tokens, ...Object.values(workers.nodes)],
    additionalSecretOutputs: ["access", "clusters", "template"],
  });
  const servers = clusters.apply(({ consul, nomad }) => [consul, nomad]);
  return {
    rollout,
    handover: declareHandover(name, design.group, servers, { parent, dependsOn: [rollout] }),
  };
}
