/** What a pod and Kubernetes have to say, for an error. */
import { type BlindError, rethrowIfBlind } from "../../../model/errors";
import type { Place } from "../layout";
import type { Api } from "./api";
import { claimName } from "./claims";

/** The end of a container's log or, while that is empty, of its last run's. */
export async function lastWords(api: Api<Place>, name: string, container: string): Promise<string> {
  const { namespace } = api.location;
  const read = (previous: boolean): Promise<string> =>
    api
      .call(() => api.core.readNamespacedPodLog({ name, namespace, container, tailLines: 30, previous }))
      .catch((error) => {
        rethrowIfBlind(error);
        return "";
      });
  return ((await read(false)) || (await read(true))).trimEnd();
}

/** What Kubernetes says about a member, and its last log lines. */
export async function report(api: Api<Place>, member: string): Promise<string> {
  const { namespace } = api.location;
  const pod = await api.get("Pod", member);
  // Without a pod, the set's events say why it could not be created.
  const subjects = [
    pod ? `involvedObject.uid=${pod.metadata?.uid}` : `involvedObject.name=${api.location.name}`,
  ];
  if (pod?.status?.phase === "Pending") subjects.push(`involvedObject.name=${claimName(member)}`);
  const lists = await Promise.all(
    subjects.map((fieldSelector) =>
      api.call(() => api.core.listNamespacedEvent({ namespace, fieldSelector })),
    ),
  );
  const events = lists
    .flatMap(({ items }) => items.slice(-10))
    .map((event) => `  ${event.type} ${event.reason}: ${event.message}`);
  // A pod without a node has no log. One whose kubelet does not answer is best explained by its events.
  const logs = await Promise.all(
    (pod?.spec?.nodeName ? pod.spec.containers : []).map(({ name }) =>
      lastWords(api, member, name).catch((error: BlindError) =>
        error.lasting ? Promise.reject(error) : `(not available: ${error.message})`,
      ),
    ),
  );
  return [
    logs.filter(Boolean).join("\n") || "(the server has not started)",
    `Events of ${member}:`,
    ...events,
  ].join("\n");
}
