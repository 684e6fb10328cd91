/** How the guard and the rollout reach a cluster from their stored inputs. */
import type { Driver, DriverOptions } from "../driver";
import type { Access, Fleet, FleetOptions } from "../fleet";
import type { Session } from "../session";
import type { Keyring } from "./gossip-key";

/** Supplied by the provider's entry point, which alone knows the platforms and systems. */
export interface Runtime {
  fleet(platform: string, options: FleetOptions): Promise<Fleet>;
  driver(system: string, options: DriverOptions): Promise<Driver>;
  /** Throws when the Pulumi engine is gone. */
  checkEngine(): Promise<void>;
}

/** The inputs that both resources have. */
export interface ClusterInputs {
  label: string;
  system: string;
  platform: string;
  location: Record<string, unknown>;
  access: Access;
  settings: object;
  version: string;
  servers: number;
}

export interface SessionInputs extends ClusterInputs {
  revision: string;
  pauseAfter?: number;
  template?: unknown;
  /** `DriverOptions.keyring`. */
  rotating?: Keyring;
  formed: boolean;
}

export async function withSession<Result>(
  runtime: Runtime,
  inputs: SessionInputs,
  work: (session: Session) => Promise<Result>,
): Promise<Result> {
  const { location, template, access, settings, servers, version, revision, pauseAfter, formed } = inputs;
  const fleet = await runtime.fleet(inputs.platform, { location, template, access });
  try {
    const driver = await runtime.driver(inputs.system, {
      fleet,
      access,
      servers,
      formed,
      settings,
      keyring: inputs.rotating,
    });
    const { replacement, checksPrograms } = fleet;
    const goal = {
      servers,
      version,
      revision,
      pauseAfter,
      formed,
      replacement,
      checksPrograms,
      versions: driver.versions,
      traits: driver.traits,
    };
    return await work({ fleet, driver, goal });
  } finally {
    await fleet.close();
  }
}

/** Pulumi shows what a provider prints as it is printed. */
export function printer({ label }: Pick<ClusterInputs, "label">): (line: string) => void {
  return (line) => console.log(`${label}: ${line}`);
}
