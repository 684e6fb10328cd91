/** What is wrong with a node pool's settings, given the clusters that it joins. */
import { DEFAULT_PARTITION, partitionMismatch, partitionProblems, quoteName } from "../../model/partition";
import { isEnterprise, isNewer, release, supports, type VersionTable } from "../../model/version";
import { consulVersions } from "../../systems/consul/versions";
import { usesIdentities } from "../../systems/nomad/consul";
import { nomadVersions } from "../../systems/nomad/versions";
import { nomadConsulProblems } from "../agents/nomad-consul";
import { type ClusterFacts, platformProblems } from "../connection";

/** The settings as the user gave them. */
export interface PoolChoices {
  platform: string;
  /** `PoolHost.onLoopback`. */
  onLoopback?: boolean;
  /** The cluster that the agents join: the one given, or else Nomad's. */
  consul?: ClusterFacts;
  nomad?: ClusterFacts;
  consulVersion?: string;
  nomadVersion?: string;
  partition?: string;
  nodePool?: string;
  /** The given arguments that concern only one agent, by program. */
  particular: Record<"consul" | "nomad", string[]>;
}

/** Nomad keeps this name for the pool of every node. */
const ALL_NODES = "all";

export function poolProblems(pool: PoolChoices): string[] {
  const { consul, nomad, particular } = pool;
  const idle = (system: "consul" | "nomad"): string[] =>
    particular[system].map((key) => `${key} is set, but the pool has no ${system}; give one, or remove it`);
  return [
    ...(consul
      ? [...reachProblems("consul", consul, pool), ...consulProblems(pool, consul)]
      : idle("consul")),
    ...(nomad ? [...reachProblems("nomad", nomad, pool), ...nomadProblems(pool, nomad)] : idle("nomad")),
  ];
}

function reachProblems(system: "consul" | "nomad", servers: ClusterFacts, pool: PoolChoices): string[] {
  const apart = platformProblems(system, servers, pool.platform);
  const cure = servers.platform === "kubernetes" ? ", or give those servers a memberLoadBalancer" : "";
  if (!servers.reachable) return apart.map((problem) => problem + cure);
  return apart.length > 0 && system === "consul" && pool.onLoopback
    ? [
        `consul runs on ${servers.platform}, but platform is ${pool.platform}, whose agents listen on loopback, where those servers cannot gossip with them; use another platform`,
      ]
    : [];
}

/** A grant is judged as the pool that would run the servers' versions on their platform. */
export function grantProblems(
  grant: Omit<PoolChoices, "platform">,
  addresses: Partial<Record<"consul" | "nomad", string>>,
): string[] {
  const own = (["consul", "nomad"] as const).flatMap((system) => {
    const [servers, address] = [grant[system], addresses[system]];
    if (!servers) return address ? [`addresses.${system} is set, but there is no ${system}; remove it`] : [];
    const scheme = servers.tls ? "https" : "http";
    return [
      ...(servers.acl
        ? []
        : [`${system} has no ACLs, so nothing would limit what a grant allows; turn acl on`]),
      ...(address === undefined || address.startsWith(`${scheme}:`)
        ? []
        : [
            `addresses.${system} is ${address}, but that cluster speaks ${scheme}; start it with ${scheme}://`,
          ]),
    ];
  });
  return [...poolProblems({ ...grant, platform: (grant.nomad ?? grant.consul)?.platform ?? "" }), ...own];
}

function aheadOfServers(table: VersionTable, argument: string, version: string, servers: string): string[] {
  return isNewer(release(version), release(servers))
    ? [
        `${argument} is ${version}, but a client may not be newer than its servers, which run ${table.title} ${servers}; upgrade them first`,
      ]
    : [];
}

function consulProblems({ consulVersion, partition }: PoolChoices, servers: ClusterFacts): string[] {
  const version = consulVersion ?? servers.version;
  const enterprise = isEnterprise(servers.version);
  const edition = enterprise ? `${release(version)}+ent` : release(version);
  return [
    ...aheadOfServers(consulVersions, "consulVersion", version, servers.version),
    ...(isEnterprise(version) === enterprise
      ? []
      : [
          `consulVersion is ${version}, but the servers run ${servers.version}, another edition; use ${edition}`,
        ]),
    ...(partition === undefined
      ? []
      : partitionProblems(consulVersions, {
          name: partition,
          version,
          enterprise,
          licensed: servers.licensed,
        })
    ).map(({ text }) => `adminPartition ${text}`),
    ...secondaryProblems("adminPartition", partition, servers),
  ];
}

/** A secondary's policies and tokens are written in its primary, and come back only for the default partition. */
export function secondaryProblems(
  argument: string,
  partition: string | undefined,
  servers: ClusterFacts,
): string[] {
  return partition === undefined || partition === DEFAULT_PARTITION || !servers.primary
    ? []
    : [
        `${argument} is ${quoteName(partition)}, but consul is a secondary datacenter, where Consul supports only ` +
          `"${DEFAULT_PARTITION}"; use a cluster without a primary, or namespaces`,
      ];
}

function nomadProblems(pool: PoolChoices, servers: ClusterFacts): string[] {
  const { consul, partition, nodePool } = pool;
  const version = pool.nomadVersion ?? servers.version;
  const { since } = nomadVersions;
  const tooOld = (feature: keyof typeof since, cause: string): string[] =>
    supports(nomadVersions, version, feature)
      ? []
      : [`nomadVersion is ${version}, ${cause}; use ${since[feature]} or later, on the servers too`];
  const poolArgument = partition === undefined ? "nodePool" : "adminPartition";
  return [
    ...aheadOfServers(nomadVersions, "nomadVersion", version, servers.version),
    ...tooOld("pagedLists", "whose drains a rollout cannot follow"),
    ...(supports(nomadVersions, servers.version, "strictClients")
      ? tooOld("nodePools", `which Nomad ${servers.version} turns away`)
      : []),
    ...(consul && usesIdentities(servers.version, consul)
      ? tooOld("workloadIdentity", "which cannot log workloads in to Consul as the servers expect")
      : []),
    ...(nodePool === undefined ? [] : tooOld("nodePools", "which has no node pools for nodePool to name")),
    ...(consul && !servers.consul
      ? [
          "consul is set, but the Nomad cluster has none, so its workloads could not use it; give that cluster a consul",
        ]
      : []),
    ...(consul ? nomadConsulProblems(version, pool.consulVersion ?? consul.version, "consulVersion") : []),
    ...(partition !== undefined && nodePool !== undefined && nodePool !== partition
      ? [`nodePool is "${nodePool}", but adminPartition makes the node pool "${partition}"; remove nodePool`]
      : []),
    ...((partition ?? nodePool) === ALL_NODES
      ? [`${poolArgument} is "${ALL_NODES}", which Nomad reserves as a node pool; choose another name`]
      : []),
  ];
}

/** `argument` names where the user set these variables. */
export function envProblems(
  env: Record<string, string>,
  partition: string | undefined,
  argument: string,
): string[] {
  const requested = env.CONSUL_PARTITION;
  const mismatch =
    requested === undefined ? undefined : partitionMismatch(requested, partition ?? DEFAULT_PARTITION);
  return mismatch === undefined ? [] : [`CONSUL_PARTITION in ${argument} ${mismatch}`];
}
