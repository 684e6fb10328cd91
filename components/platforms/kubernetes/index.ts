/** The `kubernetes` platform: members are the pods of a StatefulSet. */
import * as k8s from "@pulumi/kubernetes";
import * as pulumi from "@pulumi/pulumi";
import type { Platform, Servers, Site } from "../../declare/platform";
import { applyTransform } from "../../declare/transform";
import type { KubernetesArgs } from "./args";
import { agentTrials } from "./declare/agent-container";
import { companionFiles, secretName } from "./declare/pod";
import { locatePool } from "./declare/pool";
import { declareProvider, placeOf } from "./declare/provider";
import { clusterScope, type ClusterScope, metadata } from "./declare/scope";
import { declareServices } from "./declare/services";
import { declareStatefulSet, outline } from "./declare/stateful-set";
import { CLAIM_SCHEME, type Location, snapshotsName, type Template } from "./layout";
import { serverTrials, withMarkCheck } from "./start-script";

export type { KubernetesArgs, KubernetesTransforms, LoadBalancerArgs } from "./args";

/**
 * Runs servers and Consul agents on Kubernetes. One platform can host several clusters and pools.
 * @example new ConsulCluster("consul", { platform: kubernetes({ namespace: "consul" }), version: "1.21.4" })
 */
export function kubernetes(args: KubernetesArgs = {}): Platform {
  return {
    kind: "kubernetes",
    disposable: false,
    // A kubeconfig may hold a token that is new in every update.
    arguments: { ...args, kubeconfig: undefined },
    locate: (cluster) => site(clusterScope(args, cluster)),
    pools: { onEveryNode: true, locate: (pool) => locatePool(args, pool) },
  };
}

function site(scope: ClusterScope): Site {
  const { cluster, ports } = scope;
  const { fixed, storageSize } = outline(scope);
  const { stateDir, recoverable } = cluster.system;
  const location = { ...placeOf(scope), tls: cluster.tls, ports, storageSize, stateDir, recoverable };
  return {
    location: location satisfies Record<keyof Location, unknown>,
    snapshotLocation: scope.name.apply((name) => CLAIM_SCHEME + snapshotsName(name)),
    fixed,
    declare(render, opts) {
      const provider = declareProvider(scope, cluster.name, opts);
      return declare(scope, render, { ...opts, provider });
    },
  };
}

function declare(scope: ClusterScope, ...[render, opts]: Parameters<Site["declare"]>): Servers {
  const { cluster, labels, name, settings } = scope;
  const services = declareServices(scope, opts);
  const serverFiles = render(services.hostnames);
  const { statefulSet, revision, claim } = declareStatefulSet(scope, serverFiles, opts);
  const files = pulumi
    .all([serverFiles.files, serverFiles.secretFiles, companionFiles(serverFiles), name])
    .apply(([plain, secret, beside, own]) =>
      withMarkCheck(cluster.system, own, { ...plain, ...secret, ...beside }),
    );
  const trials = pulumi
    .all([serverFiles.version, serverFiles.companion?.agents ?? []])
    .apply(([version, agents]) => [...serverTrials(cluster.system, version), ...agentTrials(agents)]);
  const template = {
    uid: statefulSet.metadata.uid,
    revision,
    secret: secretName(scope, serverFiles),
    files,
    trials,
    claim,
    labels,
    deleteData: cluster.deleteData,
  };
  return {
    template: template satisfies Record<keyof Template, unknown>,
    revision,
    address: services.address,
    companionAddress: services.innerAddress,
    join: (port) => pulumi.output([pulumi.interpolate`${name}.${settings.namespace}.svc:${port.number}`]),
    nodes: { ...services.nodes, statefulSet, disruptionBudget: declareBudget(scope, opts) },
  };
}

/** One eviction at a time suits every size from three up, so a resize leaves the budget alone. */
function declareBudget(
  scope: ClusterScope,
  opts: pulumi.CustomResourceOptions,
): k8s.policy.v1.PodDisruptionBudget {
  const { cluster, settings, selector } = scope;
  const [args, options] = applyTransform<k8s.policy.v1.PodDisruptionBudgetArgs>(
    settings.transform.disruptionBudget,
    cluster.name,
    {
      metadata: metadata(scope, ""),
      spec: { maxUnavailable: 1, selector: { matchLabels: { ...selector } } },
    },
    opts,
  );
  const merged = pulumi.output({ ours: metadata(scope, ""), given: args }).apply(({ ours, given }) => ({
    metadata: { ...ours, ...given.metadata },
    spec: { selector: { matchLabels: selector }, ...given.spec },
  }));
  return new k8s.policy.v1.PodDisruptionBudget(
    `${cluster.name}-budget`,
    { metadata: merged.metadata, spec: merged.spec },
    options,
  );
}
