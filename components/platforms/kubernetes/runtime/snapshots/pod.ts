/** The pod that reaches a snapshot volume. It runs as the servers do, from their image. */
import { CONTAINER, memberName, snapshotsName, VOLUME_PATH } from "../../layout";
import type { Api } from "../api";
import { claimName } from "../claims";
import { type PodSpec, runningLike } from "../helper-pods";
import { bucketContainer } from "./bucket";

export const STORE_PATH = "/quorum/snapshots";
export const CREDENTIALS_PATH = "/quorum/credentials";

type Mount = { name: string; mountPath: string; readOnly?: boolean; source: object };

export interface SnapshotPod {
  /** The spec of a server's pod. */
  like: PodSpec;
  claim: string;
  command: string[];
  /** It mounts the first member's volume, to read its keys, and so must run on that member's node. */
  besideMember?: boolean;
  /** What the bucket's container runs, if there is a bucket: `after` the command, or `beside` it. */
  bucket?: { when: "after" | "beside"; command: string[] };
}

export function snapshotPodSpec(
  { location }: Api,
  { like, claim, command, besideMember, bucket }: SnapshotPod,
): PodSpec {
  const server = like.containers.find(({ name }) => name === CONTAINER);
  const first = memberName(location.name, 0);
  const near = {
    labelSelector: { matchLabels: { "statefulset.kubernetes.io/pod-name": first } },
    topologyKey: "kubernetes.io/hostname",
  };
  const own = claim === snapshotsName(location.name);
  const secret = { secretName: snapshotsName(location.name), defaultMode: 0o440 };
  const onClaim = (name: string, mountPath: string, claimName: string, readOnly: boolean): Mount => ({
    name,
    mountPath,
    readOnly,
    source: { persistentVolumeClaim: { claimName } },
  });
  const mounts: Mount[] = [
    onClaim("store", STORE_PATH, claim, !own),
    { name: "tmp", mountPath: "/tmp", source: { emptyDir: {} } },
    { name: "credentials", mountPath: CREDENTIALS_PATH, source: { secret } },
    ...(besideMember ? [onClaim("member", VOLUME_PATH, claimName(first), true)] : []),
  ];
  const main = {
    name: CONTAINER,
    image: server?.image,
    imagePullPolicy: server?.imagePullPolicy,
    securityContext: server?.securityContext,
    resources: { requests: { cpu: "50m", memory: "64Mi" }, limits: server?.resources?.limits },
    command,
    volumeMounts: mounts.map(({ source: _, ...mount }) => mount),
  };
  const copier = bucket && location.bucket && bucketContainer(location.bucket, main, bucket.command);
  return {
    ...runningLike(like),
    // The first pod to mount the volume decides its zone, and a later one may need the first member's volume too.
    affinity: {
      nodeAffinity: like.affinity?.nodeAffinity,
      podAffinity: besideMember
        ? { requiredDuringSchedulingIgnoredDuringExecution: [near] }
        : { preferredDuringSchedulingIgnoredDuringExecution: [{ weight: 100, podAffinityTerm: near }] },
    },
    ...(copier && bucket.when === "after"
      ? { initContainers: [main], containers: [copier] }
      : { containers: copier ? [main, copier] : [main] }),
    volumes: mounts.map(({ name, source }) => ({ name, ...source })),
  };
}
