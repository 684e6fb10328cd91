/**
 * The entry point of the provider process. Stored state names this module, its `provider` export and the
 * kinds of resource, so none of them may ever be renamed.
 */
import type { dynamic } from "@pulumi/pulumi";
import { checkEngine, followEngine } from "./quorum/engine";
import { attributed } from "./quorum/resources/attribution";
import { authorityProvider } from "./quorum/resources/authority";
import { certificateProvider } from "./quorum/resources/certificate";
import type { ResourceKind } from "./quorum/resources/dynamic";
import { guardProvider } from "./quorum/resources/guard";
import { handoverProvider } from "./quorum/resources/handover";
import { identityProvider } from "./quorum/resources/identity";
import { adminTokenProvider, gossipKeyProvider } from "./quorum/resources/keyring";
import { keepingLabel, labelProvider } from "./quorum/resources/label";
import { poolGuardProvider } from "./quorum/resources/pool-guard";
import { poolRolloutProvider } from "./quorum/resources/pool-rollout";
import type { PoolRuntime } from "./quorum/resources/pool-runtime";
import { refusalProvider } from "./quorum/resources/refusal";
import { restorationProvider } from "./quorum/resources/restoration";
import { rolloutProvider } from "./quorum/resources/rollout";
import type { Runtime } from "./quorum/resources/runtime";
import { seedProvider } from "./quorum/resources/seed";
import { runtime as table } from "./runtime";
import { grantProvider } from "./systems/consul/grant";
import { presenceProvider } from "./systems/consul/presence";
import { nomadGrantProvider } from "./systems/nomad/grant";

const runtime: Runtime & PoolRuntime = { ...table, checkEngine };

const providers: Record<ResourceKind, dynamic.ResourceProvider> = {
  Identity: identityProvider,
  Authority: keepingLabel(authorityProvider(runtime)),
  AdminToken: adminTokenProvider,
  GossipKey: gossipKeyProvider,
  Certificate: certificateProvider,
  Guard: keepingLabel(guardProvider(runtime)),
  Rollout: rolloutProvider(runtime),
  Restoration: restorationProvider,
  Refusal: refusalProvider,
  Seed: seedProvider,
  Label: labelProvider,
  NomadGrant: nomadGrantProvider(runtime.gateway),
  Grant: grantProvider(runtime.gateway),
  Presence: presenceProvider(runtime.gateway),
  Handover: handoverProvider(runtime),
  PoolGuard: keepingLabel(poolGuardProvider(runtime)),
  PoolRollout: poolRolloutProvider(runtime),
};

followEngine();

export function provider(kind: ResourceKind): dynamic.ResourceProvider {
  return attributed(providers[kind]);
}
