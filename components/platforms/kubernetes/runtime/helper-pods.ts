/** What the pods that the rollout starts for its own work have in common. */
import { COMPONENT_LABEL, type PodMetadata, type PoolTemplate } from "../layout";
import type { Objects } from "./api";

export type PodSpec = NonNullable<Objects["Pod"]["spec"]>;

/** The labels and annotations of a pod that is no member. */
export function helperMetadata(
  { labels, podMetadata }: Partial<PoolTemplate>,
  component: string,
): PodMetadata {
  return { ...podMetadata, labels: { ...labels, ...podMetadata?.labels, [COMPONENT_LABEL]: component } };
}

/** What a pod that runs once takes from a member's, to run where and as whom that does. */
export function runningLike(like: PodSpec): Omit<PodSpec, "containers"> {
  const {
    securityContext,
    imagePullSecrets,
    nodeSelector,
    tolerations,
    serviceAccountName,
    priorityClassName,
  } = like;
  const once = { restartPolicy: "Never", terminationGracePeriodSeconds: 1 };
  const closed = { automountServiceAccountToken: false, enableServiceLinks: false };
  return {
    securityContext,
    imagePullSecrets,
    nodeSelector,
    tolerations,
    serviceAccountName,
    priorityClassName,
    ...once,
    ...closed,
  };
}
