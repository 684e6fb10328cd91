/** The least that each kind of agent must be allowed in Consul. */
import { DEFAULT_PARTITION } from "../../model/partition";
import { isEnterprise, supports } from "../../model/version";
import { consulVersions } from "./versions";

/** Where a policy applies. */
export interface PolicyScope {
  version: string;
  partition?: string;
}

function rule(resource: string, prefix: string, policy: "read" | "write"): string {
  return `${resource}_prefix ${JSON.stringify(prefix)} { policy = "${policy}" }`;
}

function block(header: string, lines: string[]): string[] {
  return [`${header} {`, ...lines.map((line) => `  ${line}`), "}"];
}

/** Enterprise keeps services and keys in namespaces, and those in admin partitions. */
function scoped({ version, partition }: PolicyScope, general: string[], namespaced: string[]): string {
  const rules = [
    ...general,
    ...(isEnterprise(version) ? block('namespace_prefix ""', namespaced) : namespaced),
  ];
  const named = partition !== undefined && partition !== DEFAULT_PARTITION;
  return `${(named ? block(`partition ${JSON.stringify(partition)}`, rules) : rules).join("\n")}\n`;
}

/** A Consul client agent registers its own node, whose name starts with `prefix`. */
export function agentRules(scope: PolicyScope, prefix: string): string {
  return scoped(scope, [rule("node", prefix, "write")], [rule("service", "", "read")]);
}

/**
 * A Nomad agent registers its own services and removes those of its workloads. With `legacy`, workloads may
 * lack identities: clients then read keys for their templates, and servers make tokens for the service mesh.
 */
export function nomadRules(
  scope: PolicyScope,
  prefix: string,
  role: "server" | "client",
  legacy: boolean,
): string {
  const mesh = supports(consulVersions, scope.version, "meshRule") ? 'mesh = "write"' : 'operator = "write"';
  const general = [rule("agent", prefix, "read"), rule("node", "", "read"), rule("node", prefix, "write")];
  const services = rule("service", "", "write");
  // A server itself writes a gateway job's config entry, into that job's admin partition.
  const gateways =
    isEnterprise(scope.version) && supports(consulVersions, scope.version, "adminPartitions")
      ? block('partition_prefix ""', [mesh, ...block('namespace_prefix ""', [services])])
      : [];
  return role === "server"
    ? scoped(scope, [...general, mesh, ...(legacy ? ['acl = "write"'] : []), ...gateways], [services])
    : scoped(scope, general, [services, ...(legacy ? [rule("key", "", "read")] : [])]);
}

/** Any task may look services up, as DNS does. Keys are for the user to grant. */
export function taskRules(scope: PolicyScope): string {
  return scoped(scope, [rule("node", "", "read")], [rule("service", "", "read")]);
}

/** Prometheus reads the metrics of the servers, whose names start with `prefix`. */
export function metricsRules(prefix: string): string {
  return `${rule("agent", prefix, "read")}\n`;
}

/** A secondary datacenter copies ACLs, config entries and intentions, and has its mesh CA signed. */
export function replicationRules(scope: PolicyScope): string {
  const services = 'service_prefix "" { policy = "read" intentions = "read" }';
  const namespaced = [services, ...(isEnterprise(scope.version) ? ['acl = "write"'] : [])];
  return scoped(scope, ['acl = "write"', 'operator = "write"'], namespaced);
}

/** Everything inside one admin partition. */
export function partitionAdminRules(scope: PolicyScope): string {
  const services = 'service_prefix "" { policy = "write" intentions = "write" }';
  const peering = supports(consulVersions, scope.version, "peering") ? ['peering = "write"'] : [];
  return scoped(
    scope,
    ['mesh = "write"', ...peering, rule("agent", "", "write"), rule("node", "", "write")],
    ['policy = "write"', 'acl = "write"', rule("key", "", "write"), rule("session", "", "write"), services],
  );
}
