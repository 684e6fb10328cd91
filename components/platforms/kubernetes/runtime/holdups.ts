/** Why Kubernetes has not started a pod, and whether waiting can help. */
import type * as client from "@kubernetes/client-node" with { "resolution-mode": "import" };
import type { Holdup } from "../../../model/machine";
import type { Place } from "../layout";
import type { Api, Objects } from "./api";

type Pod = Objects["Pod"];

export interface Finding extends Holdup {
  /** It has lasted, and only a change can mend it. */
  hopeless?: boolean;
}

/** What is missing may be on its way in the same update, and a registry may turn a few pulls away. */
export const GRACE_MS = 45_000;

const NO_CLASS = /storageclass\S* ".*" not found|no storage class is set/;

/** The events of an autoscaler, a registry or a disk at work. */
const AT_WORK = /^(TriggeredScaleUp|Nominated|Pulling|FailedAttachVolume)$/;

/** Oldest first. */
export async function eventsOf(api: Api<Place>, uid: string | undefined): Promise<client.CoreV1Event[]> {
  const { namespace } = api.location;
  const fieldSelector = `involvedObject.uid=${uid}`;
  const { items } = await api.call(() => api.core.listNamespacedEvent({ namespace, fieldSelector }));
  const time = (event: client.CoreV1Event): number =>
    Number(new Date(event.series?.lastObservedTime ?? event.lastTimestamp ?? event.eventTime ?? 0));
  return items.toSorted((a, b) => time(a) - time(b));
}

/** What the scheduler says of a pod for which it has no node. */
export function unschedulable(pod: Pod | undefined): string | undefined {
  const message = pod?.status?.conditions?.find(({ reason }) => reason === "Unschedulable")?.message;
  return message?.replace(/\.? (no new claims to deallocate, )?preemption: .*/s, "");
}

export class Holdups {
  /** For each pod, since when it has needed a change. An event may be older than the change that mended it. */
  private readonly since = new Map<string, number>();

  constructor(private readonly api: Api<Place>) {}

  /** `claims` are the pod's own. Without a pod, `owner` is the set that should have created it. */
  async of(
    name: string,
    pod: Pod | undefined,
    claims: Objects["PersistentVolumeClaim"][],
    owner?: string,
  ): Promise<Finding | undefined> {
    const finding = pod ? await this.ofPod(pod, claims) : await this.ofOwner(owner);
    if (!finding?.hopeless) {
      this.since.delete(name);
      return finding;
    }
    const since = this.since.get(name) ?? Date.now();
    this.since.set(name, since);
    return { ...finding, hopeless: Date.now() - since > GRACE_MS };
  }

  private async ofOwner(uid: string | undefined): Promise<Finding | undefined> {
    const { reason, message = "" } = (uid && (await eventsOf(this.api, uid)).at(-1)) || {};
    if (reason !== "FailedCreate") return undefined;
    const cause = message.replace(/.*failed error: /s, "");
    return { cause, hopeless: cause.includes("is forbidden") && !cause.includes("quota") };
  }

  private async ofPod(pod: Pod, claims: Objects["PersistentVolumeClaim"][]): Promise<Finding | undefined> {
    if (pod.status?.phase !== "Pending" || pod.metadata?.deletionTimestamp) return undefined;
    for (const { metadata, spec } of claims.filter((claim) => !claim.spec?.volumeName)) {
      const { type, message = "" } = (await eventsOf(this.api, metadata?.uid)).at(-1) ?? {};
      if (NO_CLASS.test(message)) {
        const cause = spec?.storageClassName
          ? `storageClass is "${spec.storageClassName}", which does not exist; name one that kubectl get storageclass lists`
          : "storageClass is missing, and this Kubernetes cluster has no default class; set it";
        return { cause, hopeless: true };
      }
      if (type === "Warning") return { cause: `${metadata?.name} has no volume: ${message}` };
    }
    const events = await eventsOf(this.api, pod.metadata?.uid);
    const refusal = unschedulable(pod);
    if (refusal !== undefined) {
      const scaling = events.findLast(({ reason = "" }) => AT_WORK.test(reason));
      const cause = `it fits no node: ${refusal}${scaling ? "; an autoscaler is adding one" : ""}`;
      return { cause, underWay: scaling !== undefined };
    }
    const { type, reason = "", message = "" } = events.at(-1) ?? {};
    const underWay = AT_WORK.test(reason);
    return type === "Warning" || underWay ? { cause: message, underWay } : undefined;
  }
}
