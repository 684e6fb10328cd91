/** One cluster on this platform, as the program sees it. */
import type * as k8s from "@pulumi/kubernetes";
import * as pulumi from "@pulumi/pulumi";
import type { ClusterContext, Port } from "../../quorum/platform";
import { type KubernetesArgs, readSettings, type Settings } from "./args";
import { INSTANCE_LABEL } from "./layout";

export interface Hosted {
  cluster: ClusterContext;
  settings: Settings;
  /** `Location.name`. */
  name: pulumi.Output<string>;
  ports: Port[];
  selector: Record<string, pulumi.Output<string>>;
  labels: pulumi.Output<Record<string, string>>;
}

/** Pulumi would wait for pods, which only the rollout starts, and only afterwards. */
export const SKIP_AWAIT = { "pulumi.com/skipAwait": "true" };

export function host(args: KubernetesArgs, cluster: ClusterContext): Hosted {
  const { label, system, id, tls, parent } = cluster;
  const settings = readSettings(args, parent);
  const name = pulumi.interpolate`${label}-${id}`;
  const labels = pulumi.all([settings.labels, name]).apply(([given, instance]): Record<string, string> => ({
    "app.kubernetes.io/name": system.name,
    "app.kubernetes.io/component": "server",
    ...given,
    [INSTANCE_LABEL]: instance,
  }));
  return { cluster, settings, name, ports: system.ports(tls), selector: { [INSTANCE_LABEL]: name }, labels };
}

/** The metadata of a child resource. `suffix` follows the cluster's name. */
export function metadata(
  { name, settings, labels }: Hosted,
  suffix: string,
  annotations?: pulumi.Input<Record<string, string>>,
): k8s.types.input.meta.v1.ObjectMeta {
  return { name: pulumi.interpolate`${name}${suffix}`, namespace: settings.namespace, labels, annotations };
}
