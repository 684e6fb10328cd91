/** A node pool as a DaemonSet. It replaces a pod only once the rollout has deleted it. */
import * as k8s from "@pulumi/kubernetes";
import * as pulumi from "@pulumi/pulumi";
import {
  type AgentSet,
  allFiles,
  type PoolContext,
  type PoolSite,
  type Workers,
} from "../../../declare/pool-platform";
import { refuseLate } from "../../../declare/refusals";
import type { Agent } from "../../../model/agent";
import { digest } from "../../../model/digest";
import type { KubernetesArgs } from "../args";
import { AGENT_CONFIG, type PoolTemplate, portNumber, REVISION_ANNOTATION, servicePorts } from "../layout";
import { AGENT_SCRATCH, agentContainer, agentTrials } from "./agent-container";
import { declareNetworkPolicy } from "./network-policy";
import { commonPodSpec, readiness, secretName } from "./pod";
import { declareProvider, placeOf } from "./provider";
import {
  adjust,
  annotated,
  metadata,
  PATCH_FORCE,
  refuseChanges,
  type Scope,
  scopeOf,
  SKIP_AWAIT,
} from "./scope";
import { readSettings } from "./settings";

type Args = k8s.apps.v1.DaemonSetArgs;

const RESOURCES = { requests: { cpu: "100m", memory: "256Mi" } };

export function locatePool(args: KubernetesArgs, pool: PoolContext): PoolSite {
  const scope = scopeOf(readSettings(args, pool.parent), pool, { name: "consul", component: "client" });
  const { name, settings } = scope;
  const host = pulumi.interpolate`${name}.${settings.namespace}.svc`;
  return {
    location: placeOf(scope),
    fixed: { namespace: settings.namespace },
    hostnames: pulumi
      .all([name, settings.namespace, host, settings.clusterDomain])
      .apply(([short, namespace, full, domain]) => [
        short,
        `${short}.${namespace}`,
        full,
        `${full}.${domain}`,
      ]),
    declare(set, _recoveryToken, options): Workers {
      const opts = { ...options, provider: declareProvider(scope, pool.name, options) };
      const agent = set.agents.apply(([first]) => first as Agent);
      const { daemonSet, revision } = declareDaemonSet(scope, pool, set, agent, opts);
      const scheme = agent.apply(({ tlsName }) => (tlsName ? "https" : "http"));
      const apiPort = agent.apply(({ ports }) => portNumber(ports, "api"));
      const template = {
        uid: daemonSet.metadata.uid,
        secret: secretName(scope, set),
        files: allFiles(set).apply((all) => Object.values(all)[0]),
        labels: scope.labels,
        podMetadata: scope.podMetadata,
        revision,
        trials: set.agents.apply(agentTrials),
      };
      return {
        template: template satisfies Record<keyof PoolTemplate, unknown>,
        revision,
        agentAddress: pulumi.interpolate`${scheme}://${host}:${apiPort}`,
        nodes: {
          daemonSet,
          agentService: declareService(scope, pool, agent, opts),
          ...declareNetworkPolicy(scope, pool.name, agent.ports, opts),
        },
      };
    },
  };
}

function baseArgs(scope: Scope, set: AgentSet, agent: pulumi.Output<Agent>): Args {
  const { settings, selector, podMetadata } = scope;
  const container = pulumi.all([agent, settings.agentImage]).apply(([own, image]) => ({
    ...agentContainer(own, { name: (pod) => pod, shared: true, image }),
    readinessProbe: readiness(own.joinedPath, portNumber(own.ports, "api"), own.tlsName !== undefined),
  }));
  // Each field is an output of its own, so that a transform can replace one.
  const { image, command, env, ports, readinessProbe, securityContext, volumeMounts } = container;
  const resources = settings.resources.apply((given) => given ?? RESOURCES);
  const own = { image, command, env, ports, resources, readinessProbe, securityContext, volumeMounts };
  return {
    metadata: metadata(scope, ""),
    spec: {
      selector: { matchLabels: { ...selector } },
      updateStrategy: { type: "OnDelete" },
      template: {
        metadata: { ...podMetadata },
        spec: {
          ...commonPodSpec(settings),
          containers: [{ name: "consul", ...own } as k8s.types.input.core.v1.Container],
          volumes: [
            { name: AGENT_CONFIG, secret: { secretName: secretName(scope, set), defaultMode: 0o440 } },
            AGENT_SCRATCH,
          ],
        },
      },
    },
  };
}

function declareDaemonSet(
  scope: Scope,
  pool: PoolContext,
  set: AgentSet,
  agent: pulumi.Output<Agent>,
  opts: pulumi.CustomResourceOptions,
): { daemonSet: k8s.apps.v1.DaemonSet; revision: pulumi.Output<string> } {
  const owned = { metadata: ["name", "namespace"], spec: ["selector", "updateStrategy"] };
  const base = (): Args => baseArgs(scope, set, agent);
  const { args, options, changed } = adjust(scope.settings.transform.daemonSet, pool.name, base, opts, owned);
  refuseChanges("daemonSet", changed, "could replace every agent at once", pool.parent);
  const checked = pulumi.output(args.spec).apply((spec) => {
    const variables = spec?.template.spec?.containers.flatMap(({ env = [] }) => env) ?? [];
    const env = Object.fromEntries(
      variables.flatMap(({ name, value }) => (value === undefined ? [] : [[name, value]])),
    );
    return pool.envProblems(env, "transform.daemonSet").apply(async (problems) => {
      await refuseLate(problems, pool.parent);
      return spec as NonNullable<typeof spec>;
    });
  });
  const revision = pulumi.unsecret(checked.apply((spec) => digest(spec.template)));
  const spec = pulumi.all([checked, revision]).apply(([{ template, ...rest }, name]) => {
    const labels = { ...template.metadata?.labels, ...rest.selector.matchLabels };
    const annotations = { ...template.metadata?.annotations, [REVISION_ANNOTATION]: name };
    return { ...rest, template: { ...template, metadata: { ...template.metadata, labels, annotations } } };
  });
  // The rollout may have put the last good configuration back in the template.
  const meta = annotated(args.metadata, { ...SKIP_AWAIT, ...PATCH_FORCE });
  const daemonSet = new k8s.apps.v1.DaemonSet(`${pool.name}-agents`, { metadata: meta, spec }, options);
  return { daemonSet, revision };
}

/** One name for all agents, at which each pod reaches the agent on its own node. */
function declareService(
  scope: Scope,
  pool: PoolContext,
  agent: pulumi.Output<Agent>,
  opts: pulumi.CustomResourceOptions,
): k8s.core.v1.Service {
  const ports = agent.apply((own) =>
    servicePorts(own.ports.filter(({ audience }) => audience === "callers")),
  );
  const base = (): k8s.core.v1.ServiceArgs => ({
    metadata: metadata(scope, "", SKIP_AWAIT),
    spec: { selector: { ...scope.selector }, internalTrafficPolicy: "Local", ports },
  });
  const owned = { metadata: ["name", "namespace"] };
  const { args, options, changed } = adjust(
    scope.settings.transform.agentService,
    pool.name,
    base,
    opts,
    owned,
  );
  refuseChanges("agentService", changed, "the agents' certificate names", pool.parent);
  const meta = annotated(args.metadata, SKIP_AWAIT);
  return new k8s.core.v1.Service(`${pool.name}-agents`, { ...args, metadata: meta }, options);
}
