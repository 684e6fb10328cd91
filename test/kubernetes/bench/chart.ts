/** The baseline: Consul servers shaped like those of the Helm chart, which the StatefulSet controller rolls. */
import { request } from "undici";
import { expect } from "vitest";
import { eventually, type Namespace, RESTRICTED } from "../support/namespace";

export interface Values {
  version: string;
  servers: number;
  logLevel: string;
}

const selector = { app: "consul" };

/** The chart's is required, but five servers must share the three nodes. */
const affinity = {
  podAntiAffinity: {
    preferredDuringSchedulingIgnoredDuringExecution: [
      {
        weight: 100,
        podAffinityTerm: { labelSelector: { matchLabels: selector }, topologyKey: "kubernetes.io/hostname" },
      },
    ],
  },
};

/** As in the chart, `bootstrap_expect` follows the replica count, and pods advertise their own addresses. */
function manifests(namespace: Namespace, { version, servers, logLevel }: Values) {
  const config = {
    server: true,
    bootstrap_expect: servers,
    client_addr: "0.0.0.0",
    data_dir: "/data",
    retry_join: [`servers.${namespace.name}.svc:8301`],
    disable_update_check: true,
    log_level: logLevel,
    leave_on_terminate: true,
    autopilot: { min_quorum: Math.floor(servers / 2) + 1 },
  };
  const container = {
    name: "consul",
    image: `hashicorp/consul:${version}`,
    command: [
      "sh",
      "-c",
      'echo "$CONFIG" >/tmp/server.json; exec consul agent -advertise "$IP" -config-file /tmp/server.json',
    ],
    env: [
      { name: "CONFIG", value: JSON.stringify(config) },
      { name: "IP", valueFrom: { fieldRef: { fieldPath: "status.podIP" } } },
    ],
    readinessProbe: {
      exec: { command: ["sh", "-c", `wget -qO- http://127.0.0.1:8500/v1/status/leader | grep -E '".+"'`] },
      initialDelaySeconds: 5,
      periodSeconds: 3,
      timeoutSeconds: 5,
      failureThreshold: 2,
    },
    securityContext: RESTRICTED,
    volumeMounts: [{ name: "data", mountPath: "/data" }],
  };
  const claim = {
    accessModes: ["ReadWriteOnce"],
    storageClassName: namespace.name,
    resources: { requests: { storage: "10Gi" } },
  };
  const service = (name: string, spec: object) => ({
    apiVersion: "v1",
    kind: "Service",
    metadata: { name },
    spec: { selector, ports: [{ port: 8500 }], ...spec },
  });
  return [
    service("servers", { clusterIP: "None", publishNotReadyAddresses: true }),
    service("api", {}),
    {
      apiVersion: "policy/v1",
      kind: "PodDisruptionBudget",
      metadata: { name: "servers" },
      spec: { maxUnavailable: 1, selector: { matchLabels: selector } },
    },
    {
      apiVersion: "apps/v1",
      kind: "StatefulSet",
      metadata: { name: "servers" },
      spec: {
        replicas: servers,
        serviceName: "servers",
        podManagementPolicy: "Parallel",
        selector: { matchLabels: selector },
        template: {
          metadata: { labels: selector },
          spec: { securityContext: { fsGroup: 1000 }, containers: [container], affinity },
        },
        // So that no round starts on the data of the one before.
        persistentVolumeClaimRetentionPolicy: { whenScaled: "Delete" },
        volumeClaimTemplates: [{ metadata: { name: "data" }, spec: claim }],
      },
    },
  ];
}

/** Applies the values, and waits until every pod is updated, ready and a voter. */
export async function install(namespace: Namespace, values: Values) {
  await namespace.apply(...manifests(namespace, values));
  await eventually(async () => {
    const { metadata, status } = await namespace.get("statefulset", "servers");
    const { servers } = values;
    expect(status).toMatchObject({
      observedGeneration: metadata.generation,
      updatedReplicas: servers,
      readyReplicas: servers,
    });
    const addresses = (await namespace.servers()).map((pod) => `${pod.status.podIP}:8300`);
    const url = `http://${addresses[0].replace("8300", "8500")}/v1/operator/raft/configuration`;
    const { Servers }: any = await (await request(url, { signal: AbortSignal.timeout(3000) })).body.json();
    const voters = Servers.filter((peer: any) => peer.Voter).map((peer: any) => peer.Address);
    expect(voters.toSorted()).toEqual(addresses.toSorted());
  }, 600_000);
}
