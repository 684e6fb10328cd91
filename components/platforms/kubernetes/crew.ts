/** The pods of a DaemonSet, as a node pool's rollout sees and replaces them. */
import { FatalError } from "../../quorum/errors";
import { apiClient } from "../../quorum/http";
import type { Crew, CrewOptions } from "../../quorum/pool/crew";
import { type Place, type PoolTemplate, REVISION_ANNOTATION } from "./layout";
import { Api, type Objects, until } from "./rollout/api";
import { leaseName, leaseTaker } from "./rollout/lease";
import { hasFailed, report } from "./rollout/pods";
import { dropUnusedSecrets, storeSecret } from "./rollout/secrets";
import { tunnel, TUNNEL_MS } from "./rollout/tunnel";

type Pod = Objects["Pod"];

export async function connect({
  location,
  template,
  access,
  agentPort,
}: CrewOptions<Place, PoolTemplate>): Promise<Crew> {
  const api = await Api.connect(location);
  const agents = apiClient(access, tunnel(api, access));
  let pods = new Map<string, Pod>();

  /** Waits until the controller has seen the latest spec, since only then does its count of nodes hold. */
  async function daemonSet(): Promise<Objects["DaemonSet"] | undefined> {
    const { set } = await until("the DaemonSet controller", async () => {
      const found = await api.get("DaemonSet", location.name);
      return found && found.status?.observedGeneration !== found.metadata?.generation
        ? undefined
        : { set: found };
    });
    if (template && set?.metadata?.uid !== template.uid) {
      throw new FatalError(
        `the credentials do not reach the DaemonSet ${location.name} that the stack has; ` +
          "check kubeconfig and context, or run pulumi refresh",
      );
    }
    return set;
  }

  return {
    pollMs: 500,
    preflight: async () => [],
    lease: leaseTaker(api),
    logs: ({ name }) => report(api, name),
    close: () => agents.close(),
    add: () => Promise.reject(new FatalError("a DaemonSet launches its own pods")),

    async prepare() {
      if (template && (await daemonSet())) await storeSecret(api, template);
    },

    async list() {
      const set = await daemonSet();
      const staying = (await api.list("Pod")).filter(({ metadata }) => !metadata?.deletionTimestamp);
      const oldestFirst = staying.toSorted(
        (a, b) => Number(a.metadata?.creationTimestamp) - Number(b.metadata?.creationTimestamp),
      );
      pods = new Map(oldestFirst.map((pod) => [pod.metadata?.name ?? "", pod]));
      const machines = [...pods].map(([name, pod]) => ({
        name,
        running: !hasFailed(pod),
        revision: pod.metadata?.annotations?.[REVISION_ANNOTATION] ?? "",
      }));
      return { machines, wanted: set?.status?.desiredNumberScheduled ?? 0 };
    },

    async request({ name }, request) {
      const pod = pods.get(name);
      if (pod?.status?.phase !== "Running") throw new Error(`its pod is ${pod?.status?.phase}`);
      const address = `${access.tls ? "https" : "http"}://${name}:${agentPort}`;
      return agents.request(address, { ...request, timeoutMs: request.timeoutMs + TUNNEL_MS });
    },

    retire: ({ name }) => api.remove("Pod", name, { uid: pods.get(name)?.metadata?.uid }),

    tidy: () => dropUnusedSecrets(api, template?.secret),

    async teardown() {
      // A set that `retainOnDelete` left running still needs its configuration.
      const set = await api.get("DaemonSet", location.name);
      if (set && !set.metadata?.deletionTimestamp) return;
      await until("the pods to stop", async () => (await api.list("Pod")).length === 0);
      await dropUnusedSecrets(api, undefined);
      await api.remove("Lease", leaseName(api));
    },
  };
}
