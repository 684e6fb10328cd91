/**
 * The entry point of the provider process. Stored state names this module, its `provider` export and the
 * kinds of resource, so none of them may ever be renamed.
 */
import type { dynamic } from "@pulumi/pulumi";
import { checkEngine, exitWithEngine } from "./quorum/engine";
import { certificateProvider } from "./quorum/resources/certificate";
import type { ResourceKind } from "./quorum/resources/dynamic";
import { guardProvider } from "./quorum/resources/guard";
import { identityProvider } from "./quorum/resources/identity";
import { refusalProvider } from "./quorum/resources/refusal";
import { rolloutProvider } from "./quorum/resources/rollout";
import type { Runtime } from "./quorum/resources/runtime";

/** Systems that share their folder with another. */
const FAMILIES: Record<string, string> = { elasticsearch: "search", opensearch: "search" };

/** Each platform is loaded only when a cluster uses it, and its SDK with it. */
const runtime: Runtime = {
  fleet: async (platform, options) => require(`./platforms/${platform}/fleet`).connect(options),
  driver: async (system, options) =>
    require(`./systems/${FAMILIES[system] ?? system}/driver`).connect(options),
  checkEngine,
};

const providers: Record<ResourceKind, dynamic.ResourceProvider> = {
  Identity: identityProvider,
  Certificate: certificateProvider,
  Guard: guardProvider(runtime),
  Rollout: rolloutProvider(runtime),
  Refusal: refusalProvider,
};

exitWithEngine();

export function provider(kind: ResourceKind): dynamic.ResourceProvider {
  return providers[kind];
}
