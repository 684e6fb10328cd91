/** The contract between the rollout and a system, in the provider process. */
import type { VersionTable } from "../rules/version";
import type { Access, Fleet, Machine } from "./fleet";
import type { Chore, Observation, Peer } from "./observation";

export interface DriverOptions<Settings = unknown> {
  fleet: Pick<Fleet, "request" | "listFiles" | "owns">;
  access: Access;
  servers: number;
  /** The stack has seen this cluster formed. */
  formed: boolean;
  /** What the system's component passes to its driver. */
  settings: Settings;
}

/** The cluster as its members describe it, and the changes that can be asked of its leader. */
export interface View extends Omit<Observation, "record" | "chores"> {
  chores: (Chore & { run(): Promise<unknown> })[];
  /** Absent without a leader. */
  control?: { transfer(to: Peer): Promise<unknown>; remove(peer: Peer): Promise<unknown> };
}

export interface Driver {
  readonly versions: VersionTable<"transfer">;
  /** The agent configuration that makes this many blank members found a cluster together. */
  foundingConfig(founders: number): string;
  /** Asks every machine now. It changes nothing, and a member that does not answer is no error. */
  observe(machines: Machine[]): Promise<View>;
}
