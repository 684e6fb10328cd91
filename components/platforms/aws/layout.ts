/**
 * The names and places that the program, the instances and the rollout agree on. Instances outlive releases
 * of this package, so none of them may change.
 */

export interface Credentials {
  region: string;
  profile?: string;
  roleArn?: string;
}

/** Where a cluster's or a node pool's instances are. It is a pool's whole `location`. */
export interface Place extends Credentials {
  /** The Auto Scaling group's name, which is also the value of `CLUSTER_TAG`. */
  group: string;
  /** A member is named after this and its instance ID. */
  label: string;
}

/** `Site.location`. */
export interface Location extends Place {
  /** The name of the program, of its systemd service and of its user. */
  system: string;
  /** `SystemProfile.stateDir`. */
  stateDir: string;
  scheme: "http" | "https";
  apiPort: number;
  peerPort: number;
  access: "ssm" | "direct";
  /** It has a bucket for snapshots. */
  recoverable?: boolean;
}

/** `Servers.template` and `Workers.template`. */
export interface Template {
  groupArn: string;
  launchTemplateVersion: string;
  /** Only for servers. */
  deleteData?: boolean;
}

export const CLUSTER_TAG = "pulumi-quorum:cluster";
export const REVISION_TAG = "pulumi-quorum:revision";
/** On a worker, it holds `program=version` for each agent, with spaces between. */
export const VERSION_TAG = "pulumi-quorum:version";

/** What an instance fetches, by its path below `HOME`. */
export const CONFIG_DIR = "config";
export const SECRETS_DIR = "secrets";
export const ACCESS_DIR = "access";
/** Holds a folder for each client agent, named after its program. */
export const AGENTS_DIR = "agents";
export const SETUP_FILE = "setup";

export const HOME = "/etc/pulumi-quorum";

/** Holds `done` or `failed` once the user data has run. */
export const BOOT_FILE = `${HOME}/boot`;

/** The script that runs as root before each start of a server. */
export const PREPARE = `${HOME}/prepare`;

/** The cluster's ID, with which its group's name ends. */
export function clusterIdOf(group: string): string {
  return group.slice(group.lastIndexOf("-") + 1);
}

/** Named after the instance, so that an image made from a member gives a blank member. */
export function dataDir(system: string, instanceId: string): string {
  return `/var/lib/${system}/${instanceId}`;
}

/** The cloud auto-join string that finds a group's members. */
export function autoJoin(region: string, group: string): string {
  return `provider=aws region=${region} tag_key=${CLUSTER_TAG} tag_value=${group} addr_type=private_v4`;
}

/** The bucket for snapshots has the group's name. */
export const BUCKET_SCHEME = "s3://";

export function parameterName(group: string, part: "config" | "secrets" | "genesis" | "lease"): string {
  return `/pulumi-quorum/${group}/${part}`;
}

export function memberName(label: string, instanceId: string): string {
  return `${label}-${instanceId}`;
}

/** The instance ID in a member's name; `undefined` for a name that no member could have. */
export function instanceIdOf(label: string, name: string): string | undefined {
  const id = name.slice(label.length + 1);
  return name === memberName(label, id) && /^i-[0-9a-f]{8,17}$/.test(id) ? id : undefined;
}
