/** A node pool's second step: its certificates and tokens, and all that its workers start from. */
import * as pulumi from "@pulumi/pulumi";
import { declare } from "../../declare/dynamic";
import type { AgentSet, Workers } from "../../declare/pool-platform";
import { deriveUuid } from "../../model/credentials";
import { certifyPool, grantedCertificates, type PoolCertificates, renderPool } from "./agents";
import { designPool, type PoolDesign, poolGrants } from "./design";
import type { GuardedPool } from "./guard";

export interface PoolTemplate {
  design: pulumi.Output<PoolDesign>;
  /** What the workers' tokens are derived from. */
  secret: pulumi.Output<string>;
  recoveryToken: pulumi.Output<string>;
  certified: PoolCertificates;
  tokens: pulumi.Resource;
  set: AgentSet;
  workers: Workers;
}

export function declarePoolTemplate(pool: GuardedPool): PoolTemplate {
  const { name, parent, plan, clusters, values, grant, seed, guard, label, site } = pool;
  const guarded = { parent, dependsOn: [guard] };
  const design = pulumi
    .all([plan, clusters, label, seed.id, values.datacenter, grant])
    .apply(([planned, joined, kept, id, datacenter, granted]) =>
      designPool(planned, joined, { label: kept, id, datacenter }, granted),
    );
  const secret = grant?.seed ?? seed.secret;
  const certified = grant ? grantedCertificates(grant) : certifyPool(name, design, site.hostnames, guarded);
  const set = renderPool(pool, design, secret, certified);
  const grants = pulumi.all([design, secret]).apply((both) => (grant ? undefined : poolGrants(...both)));
  const tokens = declare(
    "Grant",
    `${name}-tokens`,
    { grants },
    { ...guarded, additionalSecretOutputs: ["grants"] },
  );
  const recoveryToken = secret.apply((text) => deriveUuid(text, "recovery"));
  const workers = site.declare(set, recoveryToken, { parent, dependsOn: [guard, tokens] });
  return { design, secret, recoveryToken, certified, tokens, set, workers };
}
