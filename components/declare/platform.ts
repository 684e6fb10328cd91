/** The contract between a cluster component and a platform, in the user's Pulumi program. */
import type * as pulumi from "@pulumi/pulumi";
import type { Access } from "../rollout/backend";
import type { AgentSet, PoolHost } from "./pool-platform";

/** File names and their text. */
export type Files = Record<string, string>;

/** A port that every server listens on. */
export interface Port {
  /** Every system has `api` (HTTP) and `peer` (replication). Servers join at `gossip`, or without one at `peer`. */
  name: string;
  /** The system's customary number. */
  number: number;
  udp: boolean;
  /** Who connects: other servers only, also client agents, or also callers of the API. */
  audience: "servers" | "agents" | "callers";
}

/** The name of the port at which a server joins. */
export function joinPort(ports: Pick<Port, "name">[]): "gossip" | "peer" {
  return ports.some(({ name }) => name === "gossip") ? "gossip" : "peer";
}

/**
 * A release that is a tree of files in a `.tar.gz`, with a `.sha512` beside it. Below its one top folder are
 * `bin/<name>`, and `lib/<name>-<version>.jar`, which tells its version.
 */
export interface Distribution {
  /** The makers' download site. */
  site: string;
  /** The archive's path there, with `{version}`, `{os}` and `{arch}` to fill in. */
  path: string;
  architectures: Record<"amd64" | "arm64", string>;
  /** What conda-forge's build needs beside itself: packages, and empty folders below its prefix. */
  conda?: { packages: string[]; folders: string[] };
}

export function archivePath(
  { path, architectures }: Distribution,
  version: string,
  os: string,
  architecture: "amd64" | "arm64",
): string {
  return path
    .replaceAll("{version}", version)
    .replace("{os}", os)
    .replace("{arch}", architectures[architecture]);
}

/** What a platform may know about a system, whatever its settings. */
export interface SystemProfile {
  /** The name of the system, of its program and of its release archives, such as `consul`. */
  name: string;
  /** Tells the systems apart where they share one host: 0, 1, 2. */
  slot: number;
  ports(tls: boolean): Port[];
  /** The makers' container image. */
  image(version: string): string;
  /** The arguments that run a server on the configuration in these directories. */
  args(configDirs: string[]): string[];
  /**
   * The arguments that make the program check that configuration and exit, with 0 if it is sound. The check opens
   * no port and writes nothing. Absent where this version has no such command.
   */
  validateArgs?(configDirs: string[], version: string): string[] | undefined;
  /**
   * The words to put before the program and its arguments: a command that prepares the start, in a directory
   * that only this server writes to, and then becomes the program.
   */
  wrapper?(configDirs: string[], scratchDir: string): string[];
  /** Absent for a single program in HashiCorp's layout. */
  distribution?: Distribution;
  /** The program does not run as root. `imageUser` is the one who owns its files in the makers' image. */
  unprivileged?: { imageUser: number };
  /** The exit status of a server that was asked to stop, where that is not 0. */
  stopStatus?: number;
  /** The program does not understand cloud auto-join strings, so `Placement.join` holds only addresses. */
  joinsByAddress?: boolean;
  /** Command-line flags, without their dashes, that would override a setting that the component owns. */
  ownedFlags: string[];
  env: Record<string, string>;
  /** The directory, below the data directory, without which a member is blank. */
  stateDir: string;
  /** It has snapshots, and can be recovered. */
  recoverable?: boolean;
  /** An API path that needs no credential and answers 2xx once the server listens, leader or not. */
  alivePath?: string;
  /** An API path that needs no credential and answers 2xx only while the server knows a leader. Without one, an open API port must do. */
  readyPath?: string;
}

/** Where one member runs. A platform that learns a text value only at start may pass a marker and fill it in. */
export interface Placement {
  name: string;
  bindAddress: string;
  advertiseAddress: string;
  /** A number for each of the system's ports, by name. */
  ports: Record<string, number>;
  /** Gossip addresses (`host:port`) or cloud auto-join strings. They must not depend on the member count. */
  join: string[];
  dataDir: string;
  /** The directory that holds `ServerFiles.secretFiles`. */
  secretsDir: string;
  /** The port numbers of `ServerFiles.companion`, by name. */
  companionPorts?: Record<string, number>;
}

/** Everything that a server runs with, apart from the genesis record. */
export interface ServerFiles {
  version: pulumi.Output<string>;
  /** Agent configuration. A secret when the user's `config` is one. */
  files: pulumi.Output<Files>;
  /** Keys, certificates and the configuration that holds tokens. Always a secret. */
  secretFiles: pulumi.Output<Files>;
  /** The credentials that the rollout's requests carry. Always a secret. */
  secrets: pulumi.Output<Access["secrets"]>;
  /** Changes exactly when the members must restart for something above, or on demand. Not a secret. */
  fingerprint: pulumi.Output<string>;
  /** Renders `PLACEMENT_FILE`. It holds no secret, and no text but the placement's. */
  place: pulumi.Output<(placement: Placement) => string>;
  /** One client agent of another cluster, which runs beside each server under the name `companionName` gives. */
  companion?: AgentSet;
}

/** The cluster's ID keeps it apart from the companions of any other cluster. */
export function companionName(clusterId: string, member: string): string {
  return `${clusterId}-${member}`;
}

/** The configuration file for `ServerFiles.place`. */
export const PLACEMENT_FILE = "30-member.json";

/** The configuration file for an open genesis record's `config`. It must not exist in any other case. */
export const GENESIS_FILE = "50-genesis.json";

/** The cluster that a platform is asked to host. */
export interface ClusterContext {
  /** The component's name, which prefixes the name of each child. */
  name: string;
  /** The component's first name, as a DNS label of at most 32 characters. It outlasts a rename. */
  label: pulumi.Input<string>;
  /** Eight random hex digits. Storage is named after them, so a new cluster never finds old data. */
  id: pulumi.Output<string>;
  system: SystemProfile;
  tls: boolean;
  deleteData: pulumi.Output<boolean>;
  deletionProtection: boolean;
  /** `Servers.network` of the cluster that the servers' companions belong to, if they have any. */
  companionNetwork?: pulumi.Output<Record<string, string>>;
  parent: pulumi.Resource;
}

/** A platform's place for one cluster. */
export interface Site {
  /**
   * Plain data that lets the platform's `ServerBackend` find the cluster. It depends on no resource of `declare`.
   * A first preview reaches `ServerBackend.preflight` only if the field `id` is the one unknown value in it.
   */
  location: pulumi.Input<object>;
  /** `SnapshotStore.location`. */
  snapshotLocation: pulumi.Input<string>;
  /** Settings that cannot change while the cluster has members, by the user's name for them. */
  fixed: pulumi.Input<Record<string, pulumi.Input<string>>>;
  /**
   * Declares the template, and leaves it inert. Call `render` once, with every host name and IP address that
   * the server certificate must cover. Every resource takes `opts`, which holds it back until the guard passes.
   */
  declare(
    render: (hostnames: pulumi.Input<pulumi.Input<string>[]>) => ServerFiles,
    opts: pulumi.CustomResourceOptions,
  ): Servers;
}

/** What `Site.declare` made. */
export interface Servers {
  /** Plain data that the `ServerBackend` needs to launch members. It is stored as a secret. */
  template: pulumi.Input<object>;
  /** Names the template. Each member carries the revision that it was launched from. Known at preview. */
  revision: pulumi.Input<string>;
  /** The API URL that survives the replacement of members. */
  address: pulumi.Input<string>;
  /** The API URL for the servers of the companions' cluster, where it is not `address`. */
  companionAddress?: pulumi.Input<string>;
  /** Where a node from outside finds this port of the servers, now and later: `host:port`, or a cloud auto-join string. */
  join(port: Port): pulumi.Input<string[]>;
  /** Plain data that a machine of this platform needs to be let in, such as a security group. */
  network?: Record<string, pulumi.Input<string>>;
  /** The child resources. The rollout runs after all of them. */
  nodes: Record<string, pulumi.Resource>;
}

/** Where servers run: the result of `local()`, or of another platform function. */
export interface Platform {
  /** Selects the `ServerBackend` in the provider process. */
  readonly kind: string;
  /** A development platform: no deletion protection by default. */
  readonly disposable: boolean;
  /** A changed member is replaced by one on a new disk. */
  readonly replacesDisks?: boolean;
  /** What the user gave it, so that a plan can name the one that changed. */
  readonly arguments?: object;
  /** The version to run when the user names none. Without this method, `version` is required. */
  installedVersion?(system: SystemProfile, component: pulumi.Resource): Promise<string>;
  /** Validates and names things. It declares no resource, and may be called more than once. */
  locate(cluster: ClusterContext): Site;
  readonly pools: PoolHost;
  /** Why its servers could not be federated with others, naming the argument and the fix. */
  readonly federationProblem?: string;
}
