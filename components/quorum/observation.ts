/** What the planner is told: how the cluster is now, and how it should be. */
import type { VersionTable } from "../rules/version";
import type { Machine, Replacement } from "./fleet";
import type { StoredRecord } from "./record";

/** What a member said about itself when it was asked just now. */
export interface Report {
  /** Absent when the member would not say. */
  version?: string;
  /** It follows the leader, or is the leader, and holds what the leader had committed when it was asked. */
  caughtUp: boolean;
  hasLeader: boolean;
  /** It leads or follows another cluster. */
  foreign: boolean;
  /** The voters in its own copy of the configuration, by member name where one matches. Empty when blank. */
  voters: string[];
}

export interface Member extends Machine {
  /** Absent when it did not answer. */
  report?: Report;
  /** Why it did not answer. */
  silence?: string;
}

/** An entry in the leader's configuration. */
export interface Peer {
  id: string;
  name: string;
  voter: boolean;
  /** The member that it stands for. Absent when that member is gone, or came back under another ID. */
  member?: string;
  /** A server that this cluster never launched. */
  foreign: boolean;
}

/** A change that the system needs through its API, such as a setting that it reads only at bootstrap. */
export interface Chore {
  description: string;
  /** Whether it runs before any member is touched, or after all are in place. */
  when: "first" | "last";
}

export interface Observation {
  record: StoredRecord;
  members: Member[];
  /** The member that says it leads. */
  leader?: string;
  /** Why the leader's configuration could not be read. `peers` is then empty. */
  obstacle?: string;
  peers: Peer[];
  chores: Chore[];
}

export interface Goal {
  servers: number;
  version: string;
  revision: string;
  /** Stop rolling once this many members run `revision`. */
  pauseAfter?: number;
  /** The stack has seen this cluster formed. */
  formed: boolean;
  replacement: Replacement;
  /** The platform has checked each program's version, so a member's own word on it adds nothing. */
  checksPrograms: boolean;
  versions: VersionTable<"transfer">;
}
