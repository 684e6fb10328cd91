/** How a node pool's guard and rollout reach it from their stored inputs. */
import type { Gateway, Reach } from "../gateway";
import type { Crew, CrewOptions, Registry } from "./backend";

/** Supplied by the provider's entry point, which alone knows the platforms and systems. */
export interface PoolRuntime {
  crew(platform: string, options: CrewOptions): Promise<Crew>;
  gateway(reach: Reach): Promise<Gateway>;
  registry(system: string, gateway: Gateway, settings: object): Promise<Registry>;
  checkEngine(): Promise<void>;
}

/** The inputs that both resources have. */
export interface PoolInputs {
  label: string;
  platform: string;
  location: object;
  size: number;
  batchSize: number;
  /** The version of each agent, by program. */
  programs: Record<string, string>;
}
