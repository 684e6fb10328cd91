/** The certificates and files of a node pool's agents. */
import * as pulumi from "@pulumi/pulumi";
import { earliestExpiry } from "../certificates";
import type { AgentSet } from "../quorum/agent";
import { consulClientName } from "../systems/consul/client";
import { nomadClientName } from "../systems/nomad/client";
import { agentSet, certify, consulAgent, nomadAgent } from "./draw";
import type { PoolDesign } from "./pool-design";
import type { PoolSettings } from "./pool-settings";

export interface PoolAgents {
  set: AgentSet;
  nodes: Record<string, pulumi.Resource>;
  certificateExpiry: pulumi.Output<string>;
}

/** Both certificates are declared for every pool, since a connection from another stack arrives too late to decide. */
export function drawPool(
  name: string,
  { values, plan }: PoolSettings,
  design: pulumi.Output<PoolDesign>,
  seed: pulumi.Output<string>,
  hostnames: pulumi.Input<string[]>,
  opts: pulumi.CustomResourceOptions,
): PoolAgents {
  const consulNames = pulumi
    .all([design, hostnames])
    .apply(([{ consul }, more]) => (consul ? [consulClientName(consul.client), ...more] : []));
  const nomadNames = design.apply(({ nomad }) => (nomad ? [nomadClientName(nomad.client)] : []));
  const consulCertificate = certify(
    `${name}-consul`,
    design.apply(({ consul }) => consul?.servers),
    consulNames,
    opts,
  );
  const nomadCertificate = certify(
    `${name}-nomad`,
    design.apply(({ nomad }) => nomad?.servers),
    nomadNames,
    opts,
  );
  const consulExtras = pulumi.output({
    pair: consulCertificate.pair,
    seed,
    env: plan.env,
    config: values.consulConfig,
  });
  const nomadExtras = pulumi.output({
    pair: nomadCertificate.pair,
    seed,
    env: plan.env,
    config: values.nomadConfig,
  });
  const drawings = pulumi
    .all([design, consulExtras, nomadExtras])
    .apply(([{ consul, nomad }, forConsul, forNomad]) => [
      ...(consul ? [consulAgent(consul.client, consul.servers, forConsul)] : []),
      ...(nomad ? [nomadAgent(nomad.client, nomad.servers, forNomad)] : []),
    ]);
  return {
    set: agentSet(drawings, pulumi.interpolate`${seed} ${values.restart}`),
    nodes: { consulCertificate: consulCertificate.resource, nomadCertificate: nomadCertificate.resource },
    certificateExpiry: earliestExpiry([consulCertificate, nomadCertificate]),
  };
}
