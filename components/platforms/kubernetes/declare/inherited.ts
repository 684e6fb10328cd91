/** Where the user's Kubernetes provider, or else the stack's settings, say that things go. */
import * as pulumi from "@pulumi/pulumi";
import { oncePerComponent, providerSettings } from "../../../declare/provider-settings";
import { refuseLate } from "../../../declare/refusals";

const TAKEN = ["kubeconfig", "context", "cluster", "namespace", "kubeClientSettings"] as const;

/** A cluster that cannot be reached is not gone, so neither of these may drop its resources from the state. */
const NOT_TAKEN = ["deleteUnreachable", "skipUpdateUnreachable"] as const;

export type Inherited = Record<(typeof TAKEN)[number], pulumi.Output<string | undefined>>;

function inherit(component: pulumi.Resource | undefined): Inherited {
  const { read, explicit } = providerSettings(component, "kubernetes");
  const nameOf = (key: string): string =>
    explicit ? `${key} of the Kubernetes provider` : `kubernetes:${key}`;
  for (const key of NOT_TAKEN) {
    const warning = `${nameOf(key)} does not apply here: servers that cannot be reached are never taken for gone`;
    read(key).apply((value) => String(value) === "true" && pulumi.log.warn(warning, component));
  }
  const sound = read("renderYamlToDirectory").apply((directory) => {
    const problem = `${nameOf("renderYamlToDirectory")} is set, but a rollout needs a live cluster; give this component a provider without it`;
    return refuseLate(directory ? [problem] : [], component);
  });
  const take = (key: string): pulumi.Output<string | undefined> =>
    // The SDK fills in this variable, which may list several files, and differs from one machine to the next.
    pulumi
      .all([read(key), sound])
      .apply(([value]) => (key === "kubeconfig" && value === process.env.KUBECONFIG ? undefined : value));
  return Object.fromEntries(TAKEN.map((key) => [key, take(key)])) as Inherited;
}

export const inheritedBy = oncePerComponent(inherit);
