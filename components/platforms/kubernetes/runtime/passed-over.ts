/** The nodes on which a pool's agent cannot run through no fault of its template: full, lost, or without a kubelet. */
import { outputFor } from "../../../rollout/output";
import { REVISION_ANNOTATION } from "../layout";
import type { Objects } from "./api";
import { unschedulable } from "./holdups";
import { isOnLostNode } from "./pods";

type Pod = Objects["Pod"];

/** Time for the scheduler to make room, or for a kubelet to take a pod up or finish it off. */
const GRACE_MS = 20_000;

/** A DaemonSet's pod names its node before it is scheduled. */
function nodeOf({ spec }: Pod): string {
  const [term] =
    spec?.affinity?.nodeAffinity?.requiredDuringSchedulingIgnoredDuringExecution?.nodeSelectorTerms ?? [];
  return spec?.nodeName ?? term?.matchFields?.[0]?.values?.[0] ?? "";
}

function obstacle(pod: Pod): string | undefined {
  const { creationTimestamp, deletionTimestamp } = pod.metadata ?? {};
  if (Date.now() - Number(deletionTimestamp ?? creationTimestamp) < GRACE_MS) return undefined;
  const untouched = pod.spec?.nodeName !== undefined && !pod.status?.startTime;
  return deletionTimestamp || untouched || isOnLostNode(pod)
    ? "its kubelet does not answer"
    : unschedulable(pod);
}

export class PassedOver {
  /** The nodes whose agent worked when the rollout began. If its successor does not fit, the template is at fault. */
  private served?: Set<string>;
  private readonly warned = new Set<string>();

  constructor(private readonly pool: string) {}

  /** The pods that the rollout does not wait for. It never passes over half of the nodes. */
  among(pods: Pod[], nodes: number, revision: string | undefined): Pod[] {
    const isReady = ({ status }: Pod): boolean =>
      status?.conditions?.some(({ type, status: holds }) => type === "Ready" && holds === "True") ?? false;
    const served = (this.served ??= new Set(pods.filter(isReady).map(nodeOf)));
    // One on an earlier template is replaced first, so that it does not start on files that are gone.
    const isFinal = ({ metadata }: Pod): boolean =>
      !revision ||
      Boolean(metadata?.deletionTimestamp) ||
      metadata?.annotations?.[REVISION_ANNOTATION] === revision;
    const left = pods.filter((pod) => obstacle(pod) && isFinal(pod) && !served.has(nodeOf(pod)));
    if (2 * left.length >= nodes) return [];
    for (const pod of left.filter((each) => !this.warned.has(nodeOf(each)))) {
      this.warned.add(nodeOf(pod));
      outputFor(this.pool).warn(`the node ${nodeOf(pod)} has no agent: ${obstacle(pod)}`);
    }
    return left;
  }
}
