/** A Nomad client agent. */
import { owned } from "../../arguments/owned-keys";
import type { Agent, AgentPlacement } from "../../model/agent";
import { json } from "../../model/digest";
import { CLIENT_FILES } from "../../model/files";
import { supports } from "../../model/version";
import { CA_META } from "../../rollout/pool/grants";
import { nomad, tlsConfig } from ".";
import { consulOwnedKeys, consulPlacement, type ConsulUse } from "./consul";
import { nomadProfile, POOL_META } from "./profile";
import { nomadVersions } from "./versions";

export interface NomadClient {
  version: string;
  region: string;
  datacenter: string;
  tls: boolean;
  acl: boolean;
  /** The `NodePool`'s label. */
  pool: string;
  nodePool: string;
  partition?: string;
  join: string[];
  consul?: ConsulUse;
  /** The value of `CA_META`, where the pool has a grant. */
  ca?: string;
}

/** A job's `constraint`. */
export interface JobConstraint {
  attribute: string;
  value: string;
}

const PARTITION_META = "consul_partition";

/** Each asks its cloud's metadata address at start. */
const CLOUD_FINGERPRINTERS = "env_aws,env_gce,env_azure,env_digitalocean";

export const nomadClientOwnedKeys: Record<string, string> = {
  ...Object.fromEntries(
    [...Object.keys(nomad.ownedKeys), "client.servers", "client.server_join", "client.state_dir"].map(
      (key) => [key, "it follows from the servers and the platform, so remove it"],
    ),
  ),
  ...consulOwnedKeys,
  ...owned("server", "a worker is never a server, so remove it"),
  ...owned("datacenter", "use datacenter"),
  ...owned("client.node_pool", "use nodePool or adminPartition"),
  ...owned(
    `client.meta.${POOL_META} client.meta.${PARTITION_META}`,
    "the constraint output relies on it, so remove it",
  ),
};

export function nomadClientName({ region }: Pick<NomadClient, "region">): string {
  return `client.${region}.nomad`;
}

/** Whether it learns its admin partition from its Consul agent, rather than from its environment. */
export function detectsPartition({ version }: Pick<NomadClient, "version">): boolean {
  return supports(nomadVersions, version, "consulPartitions");
}

/** What keeps a job in this pool's admin partition or, without one, in this pool. */
export function jobConstraint(client: Pick<NomadClient, "version" | "pool" | "partition">): JobConstraint {
  if (client.partition === undefined) return { attribute: `\${meta.${POOL_META}}`, value: client.pool };
  const attribute = detectsPartition(client) ? "${attr.consul.partition}" : `\${meta.${PARTITION_META}}`;
  return { attribute, value: client.partition };
}

export function nomadClientConfig(client: NomadClient): object {
  const { version, region, datacenter, acl, pool, nodePool, partition, join, ca } = client;
  return {
    region,
    datacenter,
    disable_update_check: true,
    acl: { enabled: acl },
    client: {
      enabled: true,
      ...(supports(nomadVersions, version, "nodePools") && { node_pool: nodePool }),
      meta: {
        [POOL_META]: pool,
        ...(partition !== undefined && { [PARTITION_META]: partition }),
        ...(ca && { [CA_META]: ca }),
      },
      server_join: { retry_join: join, retry_interval: "2s" },
    },
    // Consul's catalog shows a client only the servers of its own admin partition, so it is never asked.
    consul: { server_auto_join: false, client_auto_join: false, auto_advertise: false },
  };
}

export function nomadClientEnv(client: NomadClient): Record<string, string> {
  const { partition } = client;
  return partition === undefined || detectsPartition(client) ? {} : { CONSUL_PARTITION: partition };
}

export function nomadClientAgent(client: NomadClient): Omit<Agent, "network" | "env"> {
  return {
    program: nomadProfile.name,
    version: client.version,
    image: nomadProfile.image(client.version),
    args: nomadProfile.args,
    validateArgs: nomadProfile.validateArgs,
    // Clients call each other's API to move an allocation's disk.
    ports: [{ name: "api", number: 4646, udp: false, audience: "agents" }],
    workloadPorts: [20_000, 32_000],
    ...(!supports(nomadVersions, client.version, "drainOnShutdown") && {
      noticeProblem: `Nomad ${client.version} cannot drain itself; use ${nomadVersions.since.drainOnShutdown} or later`,
    }),
    tlsName: client.tls ? nomadClientName(client) : undefined,
    joinedPath: "/v1/agent/health?type=client",
    place: (placement) => json(placementConfig(client, placement)),
  };
}

function placementConfig(client: NomadClient, placement: AgentPlacement): object {
  const { name, bindAddress, advertiseAddress, ports, dataDir, secretsDir, guestPorts, noticeSec } =
    placement;
  return {
    name,
    data_dir: dataDir,
    bind_addr: bindAddress,
    ports: { http: ports.nomad?.api },
    advertise: { http: advertiseAddress, rpc: advertiseAddress, serf: advertiseAddress },
    ...(client.tls && tlsConfig(secretsDir, CLIENT_FILES)),
    ...(client.consul && consulPlacement(client.version, client.consul, ports.consul ?? {}, secretsDir)),
    ...(noticeSec && {
      leave_on_interrupt: true,
      // Without the list, Nomad would take the inner name for a label of the outer block.
      client: { drain_on_shutdown: [{ deadline: `${noticeSec}s` }] },
    }),
    ...(guestPorts && {
      client: {
        network_interface: process.platform === "darwin" ? "lo0" : "lo",
        min_dynamic_port: guestPorts[0],
        max_dynamic_port: guestPorts[1],
        options: { "fingerprint.denylist": CLOUD_FINGERPRINTERS },
      },
      // The one driver that needs no privileges and no further program.
      plugin: [{ raw_exec: [{ config: [{ enabled: true }] }] }],
    }),
  };
}
