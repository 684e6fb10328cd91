/** The pod template of a server. */
import type * as k8s from "@pulumi/kubernetes";
import * as pulumi from "@pulumi/pulumi";
import type { ServerFiles } from "../../../declare/platform";
import { allFiles } from "../../../declare/pool-platform";
import { type Agent, customaryPorts } from "../../../model/agent";
import type { Files } from "../../../model/files";
import { companionName } from "../../../model/profile";
import type { Settings } from "../args";
import {
  AGENT_CONFIG,
  CONTAINER,
  DATA_CLAIM,
  epochKey,
  foundingKey,
  memberListKey,
  portNumber,
  servicePorts,
  VOLUME_PATH,
} from "../layout";
import { CONFIG_DIR, placement, RUN_DIR, startScript } from "../start-script";
import { AGENT_SCRATCH, agentContainer, CONTAINER_SECURITY, imageFor } from "./agent-container";
import type { ClusterScope, Scope } from "./scope";

/** The part of `ServerFiles` that shows in a pod. */
export type PodFiles = Pick<ServerFiles, "version" | "fingerprint" | "place" | "companion">;

/** The `consul` user and group of the makers' image. Nomad's image has no user, and takes any. */
const USER = 100;
const GROUP = 1000;

/** Lets every node take a stopping pod out of its Services before the server stops answering. */
const DRAIN_SEC = 3;

const COMPANION_ENDING = ".companion";

/** Each configuration has a Secret of its own, so that a pod on an earlier template keeps its configuration. */
export function secretName(
  { name }: Scope,
  { fingerprint }: Pick<ServerFiles, "fingerprint">,
): pulumi.Output<string> {
  return pulumi.interpolate`${name}-config-${fingerprint}`;
}

/** What the pods of servers and of node pools share. */
export function commonPodSpec(
  settings: Settings,
  user: number = USER,
): Omit<k8s.types.input.core.v1.PodSpec, "containers"> {
  return {
    securityContext: {
      runAsNonRoot: true,
      runAsUser: user,
      runAsGroup: GROUP,
      fsGroup: GROUP,
      fsGroupChangePolicy: "OnRootMismatch",
      seccompProfile: { type: "RuntimeDefault" },
    },
    automountServiceAccountToken: false,
    // A Service named consul or nomad would set variables that these programs read.
    enableServiceLinks: false,
    imagePullSecrets: settings.imagePullSecrets.apply((names) => names.map((name) => ({ name }))),
    nodeSelector: settings.nodeSelector,
    tolerations: settings.tolerations,
  };
}

/** Without a path, an open port will do. */
export function readiness(
  path: string | undefined,
  port: number,
  tls: boolean,
): k8s.types.input.core.v1.Probe {
  const check =
    path === undefined
      ? { tcpSocket: { port } }
      : { httpGet: { path, port, scheme: tls ? "HTTPS" : "HTTP" } };
  return { ...check, periodSeconds: 2, timeoutSeconds: 5 };
}

/** They share the server's Secret. The ending keeps the server from reading them as its own configuration. */
export function companionFiles({ companion }: PodFiles): pulumi.Output<Files> {
  return pulumi
    .output(companion && allFiles(companion))
    .apply((all) =>
      Object.fromEntries(
        Object.values(all ?? {}).flatMap((files) =>
          Object.entries(files).map(([name, text]) => [name + COMPANION_ENDING, text]),
        ),
      ),
    );
}

function companionParts(
  scope: ClusterScope,
  serverFiles: PodFiles,
): {
  containers: pulumi.Input<k8s.types.input.core.v1.Container>[];
  volumes: k8s.types.input.core.v1.Volume[];
} {
  const { companion } = serverFiles;
  if (!companion) return { containers: [], volumes: [] };
  const container = pulumi
    .all([companion.agents, scope.cluster.id, scope.settings.agentImage])
    .apply(([[agent], id, image]) =>
      agentContainer(agent as Agent, { name: (pod) => companionName(id, pod), shared: false, image }),
    );
  const items = pulumi
    .unsecret(companionFiles(serverFiles).apply(Object.keys))
    .apply((keys) => keys.toSorted().map((key) => ({ key, path: key.slice(0, -COMPANION_ENDING.length) })));
  const secret = { secretName: secretName(scope, serverFiles), defaultMode: 0o440, items };
  return { containers: [container], volumes: [{ name: AGENT_CONFIG, secret }, AGENT_SCRATCH] };
}

export function podTemplate(
  scope: ClusterScope,
  serverFiles: PodFiles,
): k8s.types.input.core.v1.PodTemplateSpec {
  const { settings, selector, labels } = scope;
  const apart = { labelSelector: { matchLabels: selector }, topologyKey: "kubernetes.io/hostname" };
  const beside = companionParts(scope, serverFiles);
  return {
    metadata: { labels, annotations: settings.annotations },
    spec: {
      containers: [container(scope, serverFiles), ...beside.containers],
      volumes: [
        { name: "config", secret: { secretName: secretName(scope, serverFiles), defaultMode: 0o440 } },
        { name: "run", emptyDir: {} },
        { name: "tmp", emptyDir: {} },
        ...beside.volumes,
      ],
      ...commonPodSpec(settings, scope.cluster.system.unprivileged?.imageUser),
      affinity: {
        podAntiAffinity: settings.spread.apply((spread): k8s.types.input.core.v1.PodAntiAffinity =>
          spread === "required"
            ? { requiredDuringSchedulingIgnoredDuringExecution: [apart] }
            : { preferredDuringSchedulingIgnoredDuringExecution: [{ weight: 100, podAffinityTerm: apart }] },
        ),
      },
      topologySpreadConstraints: [
        {
          ...apart,
          topologyKey: "topology.kubernetes.io/zone",
          maxSkew: 1,
          whenUnsatisfiable: "ScheduleAnyway",
        },
      ],
    },
  };
}

function container(
  scope: ClusterScope,
  { version, place, companion }: PodFiles,
): k8s.types.input.core.v1.Container {
  const { cluster, settings, name, ports } = scope;
  const { system } = cluster;
  const optional = (variable: string, key: typeof epochKey): k8s.types.input.core.v1.EnvVar => ({
    name: variable,
    valueFrom: { configMapKeyRef: name.apply((text) => ({ ...key(text), optional: true })) },
  });

  return {
    name: CONTAINER,
    image: pulumi
      .all([settings.image, version])
      .apply(([image, wanted]) => imageFor(image, system.image(wanted))),
    // The images' entry points expect root, or add a data directory of their own.
    command: ["/bin/sh", "-c", startScript(system, ports), system.name],
    env: [
      ...Object.entries(system.env).map(([key, value]) => ({ name: key, value })),
      { name: "QUORUM_NAME", valueFrom: { fieldRef: { fieldPath: "metadata.name" } } },
      {
        name: "QUORUM_PLACEMENT",
        value: pulumi
          .all([place, companion?.agents ?? []])
          .apply(([render, agents]) =>
            render({ ...placement(ports), companionPorts: Object.values(customaryPorts(agents))[0] }),
          ),
      },
      { name: "QUORUM_MEMBERS", valueFrom: { configMapKeyRef: name.apply(memberListKey) } },
      optional("QUORUM_GENESIS", foundingKey),
      ...(system.recoverable ? [optional("QUORUM_EPOCH", epochKey)] : []),
    ],
    ports: servicePorts(ports).map(({ port, ...rest }) => ({ ...rest, containerPort: port })),
    resources: settings.resources,
    // There is no liveness probe: a restart cannot bring a leader back, and may cost the last quorum.
    readinessProbe: readiness(system.readyPath, portNumber(ports, "api"), cluster.tls),
    lifecycle: { preStop: { exec: { command: ["sleep", String(DRAIN_SEC)] } } },
    securityContext: CONTAINER_SECURITY,
    volumeMounts: [
      { name: DATA_CLAIM, mountPath: VOLUME_PATH },
      { name: "config", mountPath: CONFIG_DIR, readOnly: true },
      { name: "run", mountPath: RUN_DIR },
      { name: "tmp", mountPath: "/tmp" },
    ],
  };
}
