/** The Pulumi provider and the rollout's client, which take the same credentials. */
import * as k8s from "@pulumi/kubernetes";
import * as pulumi from "@pulumi/pulumi";
import type { Place } from "../layout";
import type { Scope } from "./scope";

export function placeOf({ settings, name }: Scope): Record<keyof Place, pulumi.Output<string>> {
  const { context, namespace } = settings;
  const kubeconfig = settings.kubeconfig.apply((text) => text && pulumi.secret(text));
  return { kubeconfig, context, namespace, name } as Record<keyof Place, pulumi.Output<string>>;
}

/** `component` is the name of the cluster or pool. */
export function declareProvider(
  scope: Scope,
  component: string,
  opts: pulumi.CustomResourceOptions,
): k8s.Provider {
  const { kubeconfig, context, name } = placeOf(scope);
  return new k8s.Provider(
    `${component}-kubernetes`,
    {
      kubeconfig,
      context,
      // Without this, new credentials or a new API address would replace every resource.
      clusterIdentifier: name,
      // Inert templates rest on it, so the environment must not turn it off.
      enableServerSideApply: true,
    },
    opts,
  );
}
