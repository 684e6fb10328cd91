/** The resources of a cluster's servers. */
import * as k8s from "@pulumi/kubernetes";
import * as pulumi from "@pulumi/pulumi";
import type { ClusterContext, Servers, Site } from "../../../declare/platform";
import { applyTransform } from "../../../declare/transform";
import type { KubernetesArgs } from "../args";
import { CLAIM_SCHEME, type Location, snapshotsName, type Template } from "../layout";
import { serverTrials, withMarkCheck } from "../start-script";
import { agentTrials } from "./agent-container";
import { companionFiles, secretName } from "./pod";
import { declareProvider, placeOf } from "./provider";
import { clusterScope, type ClusterScope, metadata } from "./scope";
import { declareServices } from "./services";
import { declareStatefulSet, outline } from "./stateful-set";

export function locateServers(args: KubernetesArgs, context: ClusterContext): Site {
  const scope = clusterScope(args, context);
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
