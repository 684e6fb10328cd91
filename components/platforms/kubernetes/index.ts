/** The `kubernetes` platform: members are the pods of a StatefulSet. */
import * as k8s from "@pulumi/kubernetes";
import * as pulumi from "@pulumi/pulumi";
import { type Platform, type Servers, type Site } from "../../declare/platform";
import { applyTransform } from "../../declare/transform";
import { agentTrials } from "./declare/agent-container";
import type { KubernetesArgs } from "./args";
import { host, type Hosted, metadata } from "./declare/scope";
import { CLAIM_SCHEME, type Location, snapshotsName, type Template } from "./layout";
import { companionFiles, secretName } from "./declare/pod";
import { locatePool } from "./declare/pool";
import { declareProvider, placeOf } from "./declare/provider";
import { declareServices } from "./declare/services";
import { serverTrials, withMarkCheck } from "./start-script";
import { declareStatefulSet, outline } from "./declare/stateful-set";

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
    locate: (cluster) => site(host(args, cluster)),
    pools: { onEveryNode: true, locate: (pool) => locatePool(args, pool) },
  };
}

function site(hosted: Hosted): Site {
  const { cluster, ports } = hosted;
  const { fixed, storageSize } = outline(hosted);
  const { stateDir, recoverable } = cluster.system;
  const location = { ...placeOf(hosted), tls: cluster.tls, ports, storageSize, stateDir, recoverable };
  return {
    location: location satisfies Record<keyof Location, unknown>,
    snapshotLocation: hosted.name.apply((name) => CLAIM_SCHEME + snapshotsName(name)),
    fixed,
    declare(draw, opts) {
      const provider = declareProvider(hosted, cluster.name, opts);
      return declare(hosted, draw, { ...opts, provider });
    },
  };
}

function declare(hosted: Hosted, ...[draw, opts]: Parameters<Site["declare"]>): Servers {
  const { cluster, labels, name, settings } = hosted;
  const services = declareServices(hosted, opts);
  const blueprint = draw(services.hostnames);
  const { statefulSet, revision, claim } = declareStatefulSet(hosted, blueprint, opts);
  const files = pulumi
    .all([blueprint.files, blueprint.secretFiles, companionFiles(blueprint), name])
    .apply(([plain, secret, beside, own]) =>
      withMarkCheck(cluster.system, own, { ...plain, ...secret, ...beside }),
    );
  const trials = pulumi
    .all([blueprint.version, blueprint.companion?.agents ?? []])
    .apply(([version, agents]) => [...serverTrials(cluster.system, version), ...agentTrials(agents)]);
  const template = {
    uid: statefulSet.metadata.uid,
    revision,
    secret: secretName(hosted, blueprint),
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
    nodes: { ...services.nodes, statefulSet, disruptionBudget: declareBudget(hosted, opts) },
  };
}

/** One eviction at a time suits every size from three up, so a resize leaves the budget alone. */
function declareBudget(
  hosted: Hosted,
  opts: pulumi.CustomResourceOptions,
): k8s.policy.v1.PodDisruptionBudget {
  const { cluster, settings, selector } = hosted;
  const [args, options] = applyTransform<k8s.policy.v1.PodDisruptionBudgetArgs>(
    settings.transform.disruptionBudget,
    cluster.name,
    {
      metadata: metadata(hosted, ""),
      spec: { maxUnavailable: 1, selector: { matchLabels: { ...selector } } },
    },
    opts,
  );
  const merged = pulumi.output({ ours: metadata(hosted, ""), given: args }).apply(({ ours, given }) => ({
    metadata: { ...ours, ...given.metadata },
    spec: { selector: { matchLabels: selector }, ...given.spec },
  }));
  return new k8s.policy.v1.PodDisruptionBudget(
    `${cluster.name}-budget`,
    { metadata: merged.metadata, spec: merged.spec },
    options,
  );
}
