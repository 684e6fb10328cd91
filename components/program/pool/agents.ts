/** The certificates and files of a node pool's agents. */
import * as pulumi from "@pulumi/pulumi";
import type { AgentSet } from "../../declare/pool-platform";
import type { KeyPair } from "../../model/credentials";
import { consulClientName } from "../../systems/consul/client";
import { nomadClientName } from "../../systems/nomad/client";
import { agentSet, certify, consulAgent, nomadAgent } from "../agents/files";
import { earliestExpiry } from "../certificates";
import type { PoolDesign } from "./design";
import type { GrantWiring } from "./grant-connection";
import type { PoolSettings } from "./settings";

export interface PoolCertificates {
  pairs: Record<"consul" | "nomad", pulumi.Output<KeyPair>>;
  nodes: Record<string, pulumi.Resource>;
  certificateExpiry: pulumi.Output<string>;
}

/** Both are declared for every pool, since a connection from another stack arrives too late to decide. */
export function certifyPool(
  name: string,
  design: pulumi.Output<PoolDesign>,
  hostnames: pulumi.Input<string[]>,
  opts: pulumi.CustomResourceOptions,
): PoolCertificates {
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
  return {
    pairs: { consul: consulCertificate.pair, nomad: nomadCertificate.pair },
    nodes: { consulCertificate: consulCertificate.resource, nomadCertificate: nomadCertificate.resource },
    certificateExpiry: earliestExpiry([consulCertificate, nomadCertificate]),
  };
}

export function grantedCertificates(grant: pulumi.Output<GrantWiring>): PoolCertificates {
  const pairs = { consul: grant.pairs.consul, nomad: grant.pairs.nomad };
  return { pairs, nodes: {}, certificateExpiry: pulumi.unsecret(grant.certificateExpiry) };
}

export function renderPool(
  { values, plan }: PoolSettings,
  design: pulumi.Output<PoolDesign>,
  seed: pulumi.Output<string>,
  { pairs }: PoolCertificates,
): AgentSet {
  const consulExtras = pulumi.output({
    pair: pairs.consul,
    seed,
    env: plan.env,
    config: values.consulConfig,
  });
  const nomadExtras = pulumi.output({ pair: pairs.nomad, seed, env: plan.env, config: values.nomadConfig });
  const rendered = pulumi
    .all([design, consulExtras, nomadExtras])
    .apply(([{ consul, nomad }, forConsul, forNomad]) => [
      ...(consul ? [consulAgent(consul.client, consul.servers, forConsul)] : []),
      ...(nomad ? [nomadAgent(nomad.client, nomad.servers, forNomad)] : []),
    ]);
  return agentSet(rendered, pulumi.interpolate`${seed} ${values.restart}`);
}
