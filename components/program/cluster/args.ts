/** The arguments that Consul and Nomad clusters share. */
import type { Input } from "@pulumi/pulumi";
import type { Platform } from "../../declare/platform";

export interface AutopilotArgs {
  /**
   * Whether a dead server is dropped from the voter set once another has taken its place.
   * @default true
   */
  cleanupDeadServers?: Input<boolean>;
  /**
   * How long a server may go without hearing from the leader and still count as healthy.
   * @default 200
   */
  lastContactThresholdMs?: Input<number>;
  /**
   * How many log entries a server may lack and still count as healthy.
   * @default 250
   */
  maxTrailingLogs?: Input<number>;
  /**
   * How long a new server must be healthy before it votes.
   * @default 10
   */
  serverStabilizationTimeSec?: Input<number>;
}

export interface SnapshotArgs {
  /**
   * Whether a snapshot is taken and verified before each change of version.
   * @default true
   */
  beforeUpgrade?: Input<boolean>;
  /**
   * The time between scheduled snapshots. It divides an hour, or a day into whole hours.
   * @default no schedule
   */
  everyMinutes?: Input<number | string>;
  /**
   * How many scheduled snapshots are kept. No other kind is ever deleted.
   * @default 24
   */
  keep?: Input<number | string>;
}

export interface RecoverArgs {
  /** Any text. Each value runs once, however long it stays in the program. */
  id: Input<string | number>;
  /** Rebuilds from the survivor with the longest log, or from `snapshot`. */
  from: Input<"survivors" | "snapshot">;
  /** `"latest"`, a file on the machine that runs Pulumi, or a cluster's `snapshotLocation`, a slash and a name. */
  snapshot?: Input<string>;
}

export interface ClusterArgs {
  /**
   * Where the servers run.
   * @example local()
   */
  platform: Platform;
  /**
   * The release to run. Required, except on `local`.
   * @default on `local`, the program on PATH
   * @example "1.21.4+ent"
   */
  version?: Input<string>;
  /**
   * The number of voting servers: 1, 3, 5, 7 or 9.
   * @default 3
   */
  servers?: Input<number | string>;
  /**
   * Further agent settings, as an object or as HCL or JSON text. Keys that the component owns are refused.
   * @example { log_level: "debug" }
   */
  config?: Input<string | Record<string, unknown>>;
  /**
   * Any text. Each time it changes, every server is restarted, one at a time.
   * @example "2026-12-25"
   */
  restart?: Input<string | number>;
  /**
   * Pauses a rollout once this many servers run the change. Raise or remove it to go on. A revert never pauses.
   * @default no pause
   */
  pauseAfter?: Input<number | string>;
  /**
   * How long a rollout may go without progress before it fails.
   * @default 300
   */
  stepTimeoutSec?: Input<number | string>;
  /** Autopilot's settings. They are applied through the API and restart nothing. */
  autopilot?: Input<AutopilotArgs>;
  /**
   * Whether the API and the traffic between agents use TLS. Fixed once the cluster exists.
   * @default true
   */
  tls?: boolean;
  /**
   * Whether ACLs are on and deny by default. Fixed once the cluster exists.
   * @default true
   */
  acl?: boolean;
  /**
   * Whether gossip is encrypted. Fixed once the cluster exists.
   * @default true
   */
  gossipEncryption?: boolean;
  /**
   * The certificate authority that signs the server certificate, as PEM text. A change moves every member to the new one.
   * @default a new one for this cluster
   */
  ca?: Input<{ certificate: Input<string>; privateKey: Input<string> }>;
  /**
   * The gossip key: 32 bytes in base64. A change moves every agent to the new one, with no restart.
   * @default a new one for this cluster
   */
  gossipKey?: Input<string>;
  /**
   * Any text for each credential that the component made. Each time it changes, that credential is replaced.
   * @example { gossipKey: "2026-12" }
   */
  rotate?: Input<Partial<Record<"gossipKey" | "ca" | "token", Input<string | number>>>>;
  /**
   * Whether servers go on trusting the CA that was replaced, for agents that you run yourself.
   * @default false
   */
  keepOldCa?: Input<boolean>;
  /**
   * The admin token: a UUID. A change installs the new one and revokes the old.
   * @default a new one for this cluster
   */
  token?: Input<string>;
  /** When snapshots are taken. They go to `snapshotLocation`, and outlive the cluster. */
  snapshots?: Input<SnapshotArgs>;
  /** The snapshot with which a new cluster starts: a file on the machine that runs Pulumi, or a place in another cluster's store. */
  fromSnapshot?: Input<string>;
  /**
   * Rebuilds the cluster, once. It stops every server, and can lose writes.
   * @example { id: "2026-12-25", from: "survivors" }
   */
  recover?: Input<RecoverArgs>;
  /** The licence text. Enterprise versions need it. */
  license?: Input<string>;
  /**
   * Whether Pulumi refuses to delete the cluster.
   * @default true, except on `local`
   */
  deletionProtection?: boolean;
  /**
   * Whether `destroy` and scaling down delete the members' data.
   * @default false
   */
  deleteData?: Input<boolean>;
}
