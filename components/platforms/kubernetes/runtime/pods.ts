/** Reads members off the StatefulSet and its pods. */
import type { Machine } from "../../../model/machine";
import type { SealedRecord } from "../../../model/record";
import {
  CONTAINER,
  HOLD_ALL,
  memberName,
  portNumber,
  REVISION_ANNOTATION,
  VERSION_ANNOTATION,
} from "../layout";
import { type Api, type Objects, until } from "./api";
import { claimName } from "./claims";
import { GRACE_MS, type Holdups } from "./holdups";
import { type MemberList, readMemberList } from "./member-list";

type Pod = Objects["Pod"];
type StatefulSet = Objects["StatefulSet"];

export interface Snapshot {
  set: StatefulSet;
  replicas: number;
  partition: number;
  memberList: MemberList;
  /** Every member's ordinal: those that the set runs, and those that it was scaled past by hand or by a kill. */
  ordinals: number[];
  pod(ordinal: number): Pod | undefined;
}

export const HASH_LABEL = "controller-revision-hash";

/** Reasons for which a container waits that say it has been tried and has failed. */
const FAILURES = /^(CrashLoopBackOff|InvalidImageName|ErrImageNeverPull|ImageInspectError)$/;

/** Those that may pass, as when a registry throttles or a Secret is about to be made. */
const SETBACKS = /^(ErrImagePull|ImagePullBackOff|CreateContainerConfigError|CreateContainerError)$/;

/** Waits until the controller has seen the latest spec, since only then do the revisions in the status hold. */
export async function snapshot(api: Api): Promise<Snapshot | undefined> {
  const { name } = api.location;
  const { set } = await until("the StatefulSet controller", async () => {
    const found = await api.get("StatefulSet", name);
    const current =
      !found ||
      found.metadata?.deletionTimestamp ||
      found.status?.observedGeneration === found.metadata?.generation;
    return current ? { set: found } : undefined;
  });
  if (!set) return undefined;
  const [pods, memberList] = await Promise.all([api.list("Pod"), readMemberList(api)]);
  const replicas = set.spec?.replicas ?? 0;
  const count = Math.max(replicas, ...[...memberList.keys()].map((ordinal) => ordinal + 1));
  return {
    set,
    replicas,
    partition: set.spec?.updateStrategy?.rollingUpdate?.partition ?? 0,
    memberList,
    ordinals: Array.from({ length: count }, (_, ordinal) => ordinal),
    pod: (ordinal) => pods.find(({ metadata }) => metadata?.name === memberName(name, ordinal)),
  };
}

/** Whether this member runs the set's present template, or would if its pod were created now. */
export function isUpdated({ set, pod, partition }: Snapshot, ordinal: number): boolean {
  const { currentRevision, updateRevision } = set.status ?? {};
  const hash =
    pod(ordinal)?.metadata?.labels?.[HASH_LABEL] ?? (ordinal < partition ? currentRevision : updateRevision);
  return hash === updateRevision;
}

/**
 * The rollout partition under which every pod would come back on the template that it has. Below the partition
 * that is the set's current revision, which moves on only when all pods are updated and ready.
 */
export function restingPartition(now: Snapshot): number {
  const { currentRevision, updateRevision } = now.set.status ?? {};
  if (currentRevision === updateRevision) return HOLD_ALL;
  const lowest = now.ordinals.findLastIndex((ordinal) => !isUpdated(now, ordinal)) + 1;
  return lowest < now.ordinals.length ? lowest : HOLD_ALL;
}

/** The part of a member's description that needs no StatefulSet. */
function identify(
  { location: { name, namespace, tls, ports, hasAgentAddress } }: Api,
  ordinal: number,
  memberList: MemberList,
  claims: Objects["PersistentVolumeClaim"][],
): Omit<Machine, "state" | "revision" | "version"> {
  const member = memberName(name, ordinal);
  const { address = member, outside = address } = memberList.get(ordinal) ?? {};
  return {
    name: member,
    ordinal,
    blank: !claims.find(({ metadata }) => metadata?.name === claimName(member))?.spec?.volumeName,
    address: `${tls ? "https" : "http"}://${member}.${name}.${namespace}.svc:${portNumber(ports, "api")}`,
    peerAddress: `${hasAgentAddress ? address : outside}:${portNumber(ports, "peer")}`,
  };
}

export async function describeMembers(api: Api, now: Snapshot, holdups?: Holdups): Promise<Machine[]> {
  const claims = await api.list("PersistentVolumeClaim");
  const latest = now.set.spec?.template.metadata?.annotations;
  const describe = async (ordinal: number): Promise<Machine> => {
    const pod = now.pod(ordinal);
    const updated = isUpdated(now, ordinal);
    const annotations =
      pod?.metadata?.annotations ?? (updated ? latest : await currentAnnotations(api, now.set));
    const revision = annotations?.[REVISION_ANNOTATION] ?? "";
    const member = identify(api, ordinal, now.memberList, claims);
    const stopped = ordinal >= now.replicas;
    const own = claims.filter(({ metadata }) => metadata?.name === claimName(member.name));
    const finding = stopped ? undefined : await holdups?.of(member.name, pod, own, now.set.metadata?.uid);
    return {
      ...member,
      state: stopped ? "stopped" : hasFailed(pod) || finding?.hopeless ? "failed" : "running",
      ...(finding && { holdup: { cause: finding.cause, underWay: finding.underWay } }),
      // `kubectl rollout restart` changes the template behind Pulumi's back. Such pods are due as well.
      revision: !updated && revision === latest?.[REVISION_ANNOTATION] ? `${revision}-superseded` : revision,
      version: annotations?.[VERSION_ANNOTATION] ?? "",
    };
  };
  return Promise.all(now.ordinals.map(describe));
}

/** The members of a StatefulSet that was deleted. They still have their data, and start once Pulumi recreates it. */
export async function describeOrphans(api: Api, { revision, ledVersion }: SealedRecord): Promise<Machine[]> {
  const [memberList, claims] = await Promise.all([readMemberList(api), api.list("PersistentVolumeClaim")]);
  return [...memberList.keys()].map((ordinal) => ({
    ...identify(api, ordinal, memberList, claims),
    state: "stopped",
    revision,
    version: ledVersion,
  }));
}

/** Those of the template on which a pod below the rollout partition returns. */
export async function currentAnnotations(
  api: Api,
  set: StatefulSet,
): Promise<Record<string, string> | undefined> {
  const revision = await api.get("ControllerRevision", set.status?.currentRevision ?? "");
  return (revision?.data as StatefulSet | undefined)?.spec?.template.metadata?.annotations;
}

/** Whether a container of this pod waits for what it has not got after a fair time. */
export function isStuck(
  pod: Pod | undefined,
  { state }: { state?: { waiting?: { reason?: string } } },
): boolean {
  const reason = state?.waiting?.reason ?? "";
  return (
    FAILURES.test(reason) || (SETBACKS.test(reason) && Date.now() - Number(pod?.status?.startTime) > GRACE_MS)
  );
}

export function hasFailed(pod: Pod | undefined): boolean {
  if (!pod?.status || pod.metadata?.deletionTimestamp) return false;
  const { initContainerStatuses = [], containerStatuses = [] } = pod.status;
  return [...initContainerStatuses, ...containerStatuses].some(
    (status) =>
      isStuck(pod, status) || (status.restartCount > 0 && Boolean(status.state?.terminated?.exitCode)),
  );
}

/**
 * Whether Kubernetes has given up the pod's node. Only the node controller makes a pod unready while its
 * containers still count as ready.
 */
export function isOnLostNode(pod: Pod | undefined): boolean {
  const holds = (type: string): boolean =>
    pod?.status?.conditions?.some((each) => each.type === type && each.status === "True") ?? false;
  return holds("ContainersReady") && !holds("Ready") && !pod?.spec?.readinessGates?.length;
}

/** Whether the server in this pod runs, and knows a leader. */
export function isServing(pod: Pod | undefined): boolean {
  const server = pod?.status?.containerStatuses?.find(({ name }) => name === CONTAINER);
  return Boolean(server?.ready) && !pod?.metadata?.deletionTimestamp && !isOnLostNode(pod);
}
