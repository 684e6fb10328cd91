/**
 * The one place that names every platform and system. Stored state holds the keys of these tables, so none may
 * change. Each entry is loaded only when a cluster uses it, and its SDK with it.
 */
import type { Driver, DriverOptions } from "../quorum/driver";
import { FatalError } from "../quorum/errors";
import type { Fleet, FleetOptions } from "../quorum/fleet";
import { BY_ADDRESS, type Gateway, gateway } from "../quorum/gateway";
import type { Crew, CrewOptions, Registry } from "../quorum/pool/crew";
import type { PoolRuntime } from "../quorum/resources/pool-runtime";
import type { Runtime } from "../quorum/resources/runtime";

/** As a method, `connect` may narrow the stored data to what its own half in the program wrote. */
type Table<Args extends unknown[], Result> = Record<
  string,
  () => Promise<{ connect(...args: Args): Result | Promise<Result> }>
>;

const DRIVERS: Table<[DriverOptions], Driver> = {
  consul: () => import("../systems/consul/driver.js"),
  nomad: () => import("../systems/nomad/driver.js"),
  elasticsearch: () => import("../systems/search/driver.js"),
  opensearch: () => import("../systems/search/driver.js"),
};

/** The systems that have client agents. */
const REGISTRIES: Table<[Gateway, object], Registry> = {
  consul: () => import("../systems/consul/registry.js"),
  nomad: () => import("../systems/nomad/registry.js"),
};

const SERVERS: Table<[FleetOptions], Fleet> = {
  aws: () => import("../platforms/aws/fleet.js"),
  kubernetes: () => import("../platforms/kubernetes/fleet.js"),
  local: () => import("../platforms/local/fleet.js"),
};

const WORKERS: Table<[CrewOptions], Crew> = {
  aws: () => import("../platforms/aws/crew.js"),
  kubernetes: () => import("../platforms/kubernetes/crew.js"),
  local: () => import("../platforms/local/crew.js"),
};

function byName<Args extends unknown[], Result>(
  table: Table<Args, Result>,
): (name: string, ...args: Args) => Promise<Result> {
  return async (name, ...args) => {
    const load = table[name];
    if (!load)
      throw new FatalError(`the stack uses ${name}, from a later pulumi-quorum; upgrade the package`);
    return (await load()).connect(...args);
  };
}

export const runtime: Omit<Runtime & PoolRuntime, "checkEngine"> = {
  driver: byName(DRIVERS),
  registry: byName(REGISTRIES),
  fleet: byName(SERVERS),
  crew: byName(WORKERS),
  async gateway(reach) {
    const { platform, location, access } = reach;
    if (platform === BY_ADDRESS) return (await import("../quorum/address-gateway.js")).addressGateway(reach);
    return gateway(await runtime.fleet(platform, { location, access }), access);
  },
};
