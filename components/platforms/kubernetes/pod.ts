/** The pod template of a server. */
import type * as k8s from "@pulumi/kubernetes";
import * as pulumi from "@pulumi/pulumi";
import type { Blueprint } from "../../quorum/platform";
import type { Hosted } from "./hosted";
import {
  CONTAINER,
  DATA_CLAIM,
  foundingKey,
  portNumber,
  rosterKey,
  servicePorts,
  VOLUME_PATH,
} from "./layout";
import { CONFIG_DIR, placement, RUN_DIR, startScript } from "./start-script";

/** The part of a blueprint that shows in a pod. */
export type PodBlueprint = Pick<Blueprint, "version" | "fingerprint" | "place">;

/** The `consul` user and group of the makers' image. Nomad's image has no user, and takes any. */
const USER = 100;
const GROUP = 1000;

/** Lets every node take a stopping pod out of its Services before the server stops answering. */
const DRAIN_SEC = 3;

/** Each configuration has a Secret of its own, so that a pod on an earlier template keeps its configuration. */
export function secretName({ name }: Hosted, { fingerprint }: PodBlueprint): pulumi.Output<string> {
  return pulumi.interpolate`${name}-config-${fingerprint}`;
}

export function podTemplate(
  hosted: Hosted,
  blueprint: PodBlueprint,
): k8s.types.input.core.v1.PodTemplateSpec {
  const { settings, selector, labels } = hosted;
  const apart = { labelSelector: { matchLabels: selector }, topologyKey: "kubernetes.io/hostname" };
  return {
    metadata: { labels, annotations: settings.annotations },
    spec: {
      containers: [container(hosted, blueprint)],
      volumes: [
        { name: "config", secret: { secretName: secretName(hosted, blueprint), defaultMode: 0o440 } },
        { name: "run", emptyDir: {} },
        { name: "tmp", emptyDir: {} },
      ],
      securityContext: {
        runAsNonRoot: true,
        runAsUser: hosted.cluster.system.unprivileged?.imageUser ?? USER,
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

function container(hosted: Hosted, { version, place }: PodBlueprint): k8s.types.input.core.v1.Container {
  const { cluster, settings, name, ports } = hosted;
  const { system } = cluster;
  const api = portNumber(ports, "api");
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
      { name: "QUORUM_PLACEMENT", value: place.apply((render) => render(placement(ports))) },
      { name: "QUORUM_MEMBERS", valueFrom: { configMapKeyRef: name.apply(rosterKey) } },
      {
        name: "QUORUM_GENESIS",
        valueFrom: { configMapKeyRef: name.apply((text) => ({ ...foundingKey(text), optional: true })) },
      },
    ],
    ports: servicePorts(ports).map(({ port, ...rest }) => ({ ...rest, containerPort: port })),
    resources: settings.resources,
    // There is no liveness probe: a restart cannot bring a leader back, and may cost the last quorum.
    readinessProbe: {
      ...(system.readyPath === undefined
        ? { tcpSocket: { port: api } }
        : { httpGet: { path: system.readyPath, port: api, scheme: cluster.tls ? "HTTPS" : "HTTP" } }),
      periodSeconds: 2,
      timeoutSeconds: 5,
    },
    lifecycle: { preStop: { exec: { command: ["sleep", String(DRAIN_SEC)] } } },
    securityContext: {
      allowPrivilegeEscalation: false,
      readOnlyRootFilesystem: true,
      capabilities: { drop: ["ALL"] },
    },
    volumeMounts: [
      { name: DATA_CLAIM, mountPath: VOLUME_PATH },
      { name: "config", mountPath: CONFIG_DIR, readOnly: true },
      { name: "run", mountPath: RUN_DIR },
      { name: "tmp", mountPath: "/tmp" },
    ],
  };
}

function imageFor(override: string | undefined, official: string): string {
  if (override === undefined) return official;
  return /[:@][^/]*$/.test(override) ? override : override + official.slice(official.lastIndexOf(":"));
}
