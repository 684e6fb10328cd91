/** What the program and the rollout agree on: the names of a cluster's objects, and the data passed between them. */
import type { Files } from "../../model/files";
import type { Port } from "../../model/profile";

/** Where a cluster's or a node pool's objects are. It is a pool's whole `location`. */
export interface Place {
  kubeconfig?: string;
  context?: string;
  namespace: string;
  /** The name of the StatefulSet or DaemonSet, and of its Service. It starts every other name. */
  name: string;
}

/** `Site.location`. */
export interface Location extends Place {
  tls: boolean;
  ports: Port[];
  /** The size that each member's claim should have. */
  storageSize: string;
  /** From `SystemProfile`. Both are absent in what an earlier release stored. */
  stateDir?: string;
  recoverable?: boolean;
}

/** How one container's program checks its files. */
export interface Trial {
  container: string;
  command: string[];
  /** Where the container's own command would write the placement. */
  runDir: string;
}

/** `Workers.template`. */
export interface PoolTemplate {
  /** The set's UID. */
  uid: string;
  /** The Secret that the pod template mounts, and its content. */
  secret: string;
  files: Files;
  labels: Record<string, string>;
  /** Both are absent in what an earlier release stored for a pool. */
  revision?: string;
  trials?: Trial[];
}

/** `Servers.template`. */
export interface Template extends PoolTemplate {
  revision: string;
  /** The claim template as it is wanted now. The StatefulSet keeps the one that it was created with. */
  claim: object;
  deleteData: boolean;
}

/** A rollout partition above any member count: no pod takes the template. */
export const HOLD_ALL = 1000;

export const CONTAINER = "server";
export const DATA_CLAIM = "data";
export const VOLUME_PATH = "/quorum/volume";
export const DATA_DIR = `${VOLUME_PATH}/data`;

export const INSTANCE_LABEL = "app.kubernetes.io/instance";
export const REVISION_ANNOTATION = "pulumi-quorum/revision";
export const VERSION_ANNOTATION = "pulumi-quorum/version";

/** A key in a ConfigMap that the rollout writes and a starting member reads. */
export interface ConfigMapKey {
  name: string;
  key: string;
}

/** Present only while the genesis record is open. */
export function foundingKey(name: string): ConfigMapKey {
  return { name: `${name}-genesis`, key: "config" };
}

/**
 * After a recovery, `EpochOrders` as three words on a line. Before one, the cluster's name, so that a member
 * that starts on another cluster's data sets it aside.
 */
export function epochKey(name: string): ConfigMapKey {
  return { name: `${name}-genesis`, key: "epoch" };
}

export const CLAIM_SCHEME = "pvc://";

/** The name of the claim that holds the snapshots, and of the Secret and the CronJob that fill it. */
export function snapshotsName(name: string): string {
  return `${name}-snapshots`;
}

/** The name of the pod that tries a template's files. */
export function trialName(name: string): string {
  return `${name}-trial`;
}

/** One line for each member, lowest ordinal first: its name, its stable address and its incarnation. */
export function memberListKey(name: string): ConfigMapKey {
  return { name: `${name}-members`, key: "members" };
}

/** The name of a member, of its pod and of its own Service. */
export function memberName(name: string, ordinal: number): string {
  return `${name}-${ordinal}`;
}

/** The inverse of `memberName`; `undefined` for any other name. */
export function ordinalOf(name: string, member: string): number | undefined {
  const suffix = member.startsWith(`${name}-`) ? member.slice(name.length + 1) : "";
  return /^(0|[1-9]\d{0,2})$/.test(suffix) ? Number(suffix) : undefined;
}

export function portNumber(ports: Port[], name: string): number {
  const port = ports.find((candidate) => candidate.name === name);
  if (!port) throw new Error(`the system has no ${name} port`);
  return port.number;
}

/** Ports as a Service lists them: one entry for each protocol. */
export function servicePorts(ports: Port[]): { name: string; port: number; protocol: string }[] {
  return ports.flatMap((port) => {
    const name = port.name.toLowerCase().replaceAll(/[^a-z0-9]/g, "-");
    const tcp = { name, port: port.number, protocol: "TCP" };
    return port.udp ? [tcp, { ...tcp, name: `${name}-udp`, protocol: "UDP" }] : [tcp];
  });
}

/** The volume for the agent's files. Its pod must also have `AGENT_SCRATCH`. */
export const AGENT_CONFIG = "agent-config";
