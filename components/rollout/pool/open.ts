/** How a node pool's guard and rollout reach it from their stored inputs. */
import type { Endpoint, Gateway } from "../gateway";
import type { Registry, WorkerBackend, WorkerBackendOptions } from "./backend";

/** Supplied by the provider's entry point, which alone knows the platforms and systems. */
export interface PoolRuntime {
  workers(platform: string, options: WorkerBackendOptions): Promise<WorkerBackend>;
  gateway(reach: Endpoint): Promise<Gateway>;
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
