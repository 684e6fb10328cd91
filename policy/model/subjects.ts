/** What readers make of resources, and what rules judge. Nothing here depends on a file format. */
import type { Fact } from "./fact";
import type { Resource } from "./resource";
import type { Settings, System } from "./settings";

/** Which build of a program runs. */
export interface Build {
  /** An exact release, or an unknown value. Missing where nothing names one. */
  version?: Fact;
  enterprise?: boolean;
  product?: "elasticsearch" | "opensearch";
}

/** A Consul or Nomad agent, or a search node. */
export interface Agent extends Build {
  kind: System;
  resource: Resource;
  settings: Settings;
  /** One of its environment variables. */
  env(name: string): Fact;
  /** The Consul agent on the same machine, for a Nomad agent. */
  consul?: Agent;
  /** Whether a directory is in memory or on the instance store. */
  volatile?(directory: string): boolean;
  /** Only its configuration is shown, and not how it is started. */
  standalone?: boolean;
  /** Its settings are laid over those of one of this package's components. */
  overlay?: boolean;
  /** It runs in a container with a network of its own, in which no Consul agent runs. */
  isolated?: boolean;
  group?: Group;
}

/** The copies of one agent that a resource runs, and how they are run. */
export interface Group {
  size: Fact;
  /** Every group of the same cluster's voters, this one included. Missing while more may arrive. */
  siblings?: Siblings;
  /** Groups can share a cluster only within one scope. */
  scope: string;
  /** One template serves every copy. */
  templated: boolean;
  /** It cannot be one part of a larger cluster. */
  whole?: boolean;
  /** It looks for peers by names that the pods of another workload may have too. */
  shared?: boolean;
  /** The names that the copies get, up to their ordinal. */
  podPrefix?: string;
  /** What keeps a directory only as long as its pod or instance, if anything. */
  ephemeral?(directory: string): Fact | undefined;
  /** The settings that put copies on Spot capacity. */
  spot: Fact[];
  /** The settings by which the cloud replaces copies on its own schedule. */
  replacement?: Fact[];
  /** The zones or subnets that copies are confined to. */
  zones?: Fact;
  /** The limits on eviction. Missing where there is no such thing, or where one may yet arrive. */
  budgets?: Budget[];
  /** The setting that lets a controller restart every copy unprompted. */
  rolling?: Fact;
  /** The settings by which an unready copy holds the others back. */
  waitsForReady?: { fact: Fact; effect: string; fix: string }[];
  /** Whether the readiness probe fails without a leader. */
  readyNeedsLeader?: Fact;
  /** The cluster IP of a Service whose per-pod names the copies join by. */
  notHeadless?: Fact;
  /** The Service types that put its ports on a load balancer which may be public. */
  loadBalancers?: Fact[];
}

export interface Siblings {
  /** Missing where a group's size is unknown. */
  voters?: number;
  /** Whether one of them has, or may have, an address to join. */
  joins?: boolean;
  /** Missing where a group's zones are unknown. */
  zones?: Set<string>;
}

export interface Budget {
  limit: "maxUnavailable" | "minAvailable" | "off";
  fact: Fact;
}

/** A request for an admin partition. */
export interface Partition extends Build {
  kind: "partition";
  resource: Resource;
  name: Fact;
  /** The switch that turns partitions on, where there is one apart from the name. */
  enabledBy?: Fact;
  server(): boolean;
  licensed(): boolean;
}

/** A range of ports that a firewall opens. */
export interface Ingress {
  kind: "ingress";
  resource: Resource;
  protocol: Fact;
  from: Fact;
  to: Fact;
  sources: Fact[];
  /** The security groups that it belongs to. */
  groups: Resource[];
  /** Whether anything ties the firewall to a cluster. */
  guardsCluster: boolean;
}

/** User data that sets up an agent. */
export interface UserData {
  kind: "userData";
  resource: Resource;
  /** Each piece of text in it, unpacked and with its variables filled in. */
  texts: Fact[];
  /** The secrets that a template or Terraform puts into it, each by the name of its variable. */
  rendered?: Fact[];
  agents: Agent[];
}

/** A resource that rules read directly. */
export interface Plain<Kind extends string> {
  kind: Kind;
  resource: Resource;
}

/** A setting that turns on PodSecurityPolicy. */
export interface PodSecurityPolicy extends Plain<"podSecurityPolicy"> {
  fact: Fact;
}

/** Something that belongs to a cluster and cannot be read. */
export interface Gap extends Plain<"gap"> {
  cause: string;
}

export type Subject =
  Agent | Partition | Ingress | UserData | PodSecurityPolicy | Gap | Plain<"guard"> | Plain<"consulResource">;

export function isAgent(subject: Subject): subject is Agent {
  return "settings" in subject;
}
