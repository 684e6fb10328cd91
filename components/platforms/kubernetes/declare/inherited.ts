/** Where the user's Kubernetes provider, or else the stack's settings, say that things go. */
import * as pulumi from "@pulumi/pulumi";
import { refuseLate } from "../../../declare/refusals";

const TAKEN = ["kubeconfig", "context", "cluster", "namespace", "kubeClientSettings"] as const;

/** A cluster that cannot be reached is not gone, so neither of these may drop its resources from the state. */
const NOT_TAKEN = ["deleteUnreachable", "skipUpdateUnreachable"] as const;

export type Inherited = Record<(typeof TAKEN)[number], pulumi.Output<string | undefined>>;

type Read = (key: string) => pulumi.Output<string | undefined>;

/**
 * The engine is asked for the provider's state. In a preview its own outputs do not tell a setting that is unset
 * from one that is not known yet.
 */
function providerSettings(provider: pulumi.ProviderResource): Read {
  let reply: Promise<{ state: Record<string, string | undefined> }> | undefined;
  return (key) =>
    provider.urn.apply(async (urn) => {
      const { state } = await (reply ??= pulumi.runtime.invoke("pulumi:pulumi:getResource", { urn }));
      return state[key];
    });
}

function stackSettings(): Read {
  const config = new pulumi.Config("kubernetes");
  return (key) => pulumi.unsecret(pulumi.output(config.getSecret(key)));
}

function inherit(component: pulumi.Resource | undefined): Inherited {
  const provider = component?.getProvider("kubernetes:apps/v1:StatefulSet");
  const read = provider ? providerSettings(provider) : stackSettings();
  const nameOf = (key: string): string =>
    provider ? `${key} of the Kubernetes provider` : `kubernetes:${key}`;
  for (const key of NOT_TAKEN) {
    const warning = `${nameOf(key)} does not apply here: servers that cannot be reached are never taken for gone`;
    read(key).apply((value) => String(value) === "true" && pulumi.log.warn(warning, component));
  }
  const sound = read("renderYamlToDirectory").apply((directory) => {
    const problem = `${nameOf("renderYamlToDirectory")} is set, but a rollout needs a live cluster; give this component a provider without it`;
    return refuseLate(directory ? [problem] : [], component);
  });
  const take = (key: string): pulumi.Output<string | undefined> =>
    pulumi.all([read(key), sound]).apply(([value]) => {
      // The SDK fills in this variable, which may list several files, and differs from one machine to the next.
      if (!value || (key === "kubeconfig" && value === process.env.KUBECONFIG)) return undefined;
      return typeof value === "string" ? value : JSON.stringify(value);
    });
  return Object.fromEntries(TAKEN.map((key) => [key, take(key)])) as Inherited;
}

const known = new WeakMap<pulumi.Resource, Inherited>();

/** Asks once for each component. */
export function inheritedBy(component: pulumi.Resource | undefined): Inherited {
  const inherited = (component && known.get(component)) ?? inherit(component);
  if (component) known.set(component, inherited);
  return inherited;
}
