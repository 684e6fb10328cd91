/** The `kubernetes` stack: Consul and Nomad servers as StatefulSets. */
import * as pulumi from "@pulumi/pulumi";
import { kubernetes, type KubernetesArgs } from "../components/platforms/kubernetes";
import { declareClusters } from "./clusters";

export function program(): Record<string, unknown> {
  const config = new pulumi.Config();
  const platform = kubernetes({
    kubeconfig: config.getSecret("kubeconfig"),
    context: config.get("context"),
    namespace: config.get("namespace"),
    storageClass: config.get("storageClass"),
    storageSize: config.get("storageSize"),
    spread: config.get("spread") as KubernetesArgs["spread"],
    loadBalancer: config.getBoolean("loadBalancer") ? {} : undefined,
  });
  return declareClusters(platform, { consul: "1.21.4", nomad: "1.11.3" });
}
