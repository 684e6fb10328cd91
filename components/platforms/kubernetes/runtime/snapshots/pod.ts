/** The pod that reaches a snapshot volume. It runs as the servers do, from their image. */
import { CONTAINER, memberName, snapshotsName, VOLUME_PATH } from "../../layout";
import type { Api, Objects } from "../api";
import { claimName } from "../claims";

type PodSpec = NonNullable<Objects["Pod"]["spec"]>;

export const STORE_PATH = "/quorum/snapshots";
export const CREDENTIALS_PATH = "/quorum/credentials";

export interface SnapshotPod {
  /** The spec of a server's pod. */
  like: PodSpec;
  claim: string;
  command: string[];
  /** It mounts the first member's volume, to read its keys, and so must run on that member's node. */
  besideMember?: boolean;
}

export function snapshotPodSpec(
  { location }: Api,
  { like, claim, command, besideMember }: SnapshotPod,
): PodSpec {
  const {
    securityContext,
    imagePullSecrets,
    nodeSelector,
    tolerations,
    serviceAccountName,
    priorityClassName,
  } = like;
  const server = like.containers.find(({ name }) => name === CONTAINER);
  const first = memberName(location.name, 0);
  const near = {
    labelSelector: { matchLabels: { "statefulset.kubernetes.io/pod-name": first } },
    topologyKey: "kubernetes.io/hostname",
  };
  const own = claim === snapshotsName(location.name);
  const mounts = [
    {
      name: "store",
      mountPath: STORE_PATH,
      readOnly: !own,
      source: { persistentVolumeClaim: { claimName: claim } },
    },
    { name: "tmp", mountPath: "/tmp", source: { emptyDir: {} } },
    {
      name: "credentials",
      mountPath: CREDENTIALS_PATH,
      source: { secret: { secretName: snapshotsName(location.name), defaultMode: 0o440 } },
    },
    ...(besideMember
      ? [
          {
            name: "member",
            mountPath: VOLUME_PATH,
            readOnly: true,
            source: { persistentVolumeClaim: { claimName: claimName(first) } },
          },
        ]
      : []),
  ];
  return {
    securityContext,
    imagePullSecrets,
    nodeSelector,
    tolerations,
    serviceAccountName,
    priorityClassName,
    automountServiceAccountToken: false,
    enableServiceLinks: false,
    restartPolicy: "Never",
    terminationGracePeriodSeconds: 1,
    // The first pod to mount the volume decides its zone, and a later one may need the first member's volume too.
    affinity: {
      nodeAffinity: like.affinity?.nodeAffinity,
      podAffinity: besideMember
        ? { requiredDuringSchedulingIgnoredDuringExecution: [near] }
        : { preferredDuringSchedulingIgnoredDuringExecution: [{ weight: 100, podAffinityTerm: near }] },
    },
    containers: [
      {
        name: CONTAINER,
        image: server?.image,
        imagePullPolicy: server?.imagePullPolicy,
        securityContext: server?.securityContext,
        resources: { requests: { cpu: "50m", memory: "64Mi" }, limits: server?.resources?.limits },
        command,
        volumeMounts: mounts.map(({ source: _, ...mount }) => mount),
      },
    ],
    volumes: mounts.map(({ name, source }) => ({ name, ...source })),
  };
}
