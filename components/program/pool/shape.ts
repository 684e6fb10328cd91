/** The arguments of a node pool that are data. The others refer to components. */
import * as z from "zod";
import { flag, trigger, wholeNumber } from "../../arguments/fields";
import { dnsLabel, nodePoolName } from "../../arguments/names";
import { configField, versionField } from "../../arguments/software";
import { consulClientOwnedKeys } from "../../systems/consul/client";
import { consulVersions } from "../../systems/consul/versions";
import { nomadClientOwnedKeys } from "../../systems/nomad/client";
import { nomadVersions } from "../../systems/nomad/versions";

const MAX_WORKERS = 1000;

export const poolShape = {
  /**
   * The number of workers, from 0 to 1000. Not on `kubernetes`, where each node has one.
   * @default 1
   */
  size: wholeNumber(0, MAX_WORKERS).default(1),
  /**
   * The Nomad node pool, for a pool without an `adminPartition`.
   * @default "default"
   */
  nodePool: nodePoolName.optional(),
  /**
   * The Nomad clients' datacenter.
   * @default "dc1"
   */
  datacenter: dnsLabel.default("dc1"),
  /**
   * The Consul agents' release. It may not be newer than the servers'.
   * @default the servers' release
   */
  consulVersion: versionField(consulVersions).optional(),
  /**
   * The Nomad clients' release. It may not be newer than the servers'.
   * @default the servers' release
   */
  nomadVersion: versionField(nomadVersions).optional(),
  /** Further settings for the Consul agents, as an object or as HCL or JSON text. */
  consulConfig: configField({ ownedKeys: consulClientOwnedKeys }),
  /**
   * Further settings for the Nomad clients, as an object or as HCL or JSON text.
   * @example { client: { node_class: "gpu" } }
   */
  nomadConfig: configField({ ownedKeys: nomadClientOwnedKeys }),
  /** Environment variables for the agents. They go into the template as they are, so a secret is refused. */
  env: z
    .record(
      z.string(),
      z.string().regex(/^\P{Cc}*$/u, "holds a line break or another control character; remove it"),
    )
    .refine(
      (env) => Object.keys(env).every((key) => /^[A-Za-z_]\w*$/.test(key)),
      "has a name that a variable cannot have; use letters, digits and _",
    )
    .default({}),
  /**
   * How many workers are added, drained and retired at a time.
   * @default 1
   */
  batchSize: wholeNumber(1, 100).default(1),
  /**
   * How long a worker's allocations get to move. Nomad then stops what is left.
   * @default 3600
   */
  drainTimeoutSec: wholeNumber(1, 604_800).default(3600),
  /**
   * How long a rollout may go without progress before it fails. A drain gets `drainTimeoutSec` on top.
   * @default 600
   */
  stepTimeoutSec: wholeNumber(5, 86_400).default(600),
  /** Any text. Each time it changes, every worker is replaced. */
  restart: trigger,
  /**
   * Whether retiring a worker, or `destroy`, deletes what is on its disk.
   * @default false
   */
  deleteData: flag.default(false),
};

export type PoolShape = typeof poolShape;
