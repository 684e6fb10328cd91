/**
 * The Pulumi provider and the rollout's client, which take the same credentials. The user's provider lends only
 * its settings: a change to its API address would replace the StatefulSet.
 */
import * as k8s from "@pulumi/kubernetes";
import * as pulumi from "@pulumi/pulumi";
import type { Place } from "../layout";
import type { Scope } from "./scope";

export function placeOf({ settings, name, home }: Scope): Record<keyof Place, pulumi.Output<string>> {
  const { context, cluster, namespace } = settings;
  const kubeconfig = settings.kubeconfig.apply((text) => text && pulumi.secret(text));
  return { kubeconfig, context, cluster, home, namespace, name } as ReturnType<typeof placeOf>;
}

/** `component` is the name of the cluster or pool. */
export function declareProvider(
  scope: Scope,
  component: string,
  opts: pulumi.CustomResourceOptions,
): k8s.Provider {
  const { kubeconfig, context, cluster, name } = placeOf(scope);
  return new k8s.Provider(
    `${component}-kubernetes`,
    {
      kubeconfig,
      context,
      cluster,
      kubeClientSettings: scope.settings.kubeClientSettings.apply((text) => text && JSON.parse(text)),
      // Without this, new credentials or a new API address would replace every resource.
      clusterIdentifier: name,
      // Inert templates rest on it, so the environment must not turn it off.
      enableServerSideApply: true,
      // Every name has the cluster's ID in it, so an object that exists is one that the state has lost.
      upsertExistingObjects: true,
      // A Secret that was replaced would take the chart that names it along.
      enableSecretMutable: true,
    },
    opts,
  );
}
