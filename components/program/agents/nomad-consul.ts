/** What Nomad's servers and clients both need from Consul. */
import { json } from "../../model/digest";
import type { Files } from "../../model/files";
import { isEnterprise, supports } from "../../model/version";
import { type LoginGrant, WORKLOAD_AUDIENCE } from "../../systems/consul/acl";
import { taskRules } from "../../systems/consul/policies";
import { consulVersions } from "../../systems/consul/versions";
import { CONSUL_CA_FILE, consulConfig, type ConsulUse } from "../../systems/nomad/consul";
import { nomadVersions } from "../../systems/nomad/versions";
import type { ClusterConnection, ClusterFacts } from "../connection";

export function nomadConsulProblems(nomad: string, consul: string, argument: string): string[] {
  return supports(nomadVersions, nomad, "workloadIdentity") && !supports(consulVersions, consul, "jwtAuth")
    ? [
        `${argument} runs Consul ${consul}, but Nomad ${nomad} places no service on a Consul that old, and its ` +
          `workloads could not log in; use Consul ${consulVersions.since.jwtAuth} or later`,
      ]
    : [];
}

export function consulUse({ tls, acl }: ClusterFacts, authMethod: string): ConsulUse {
  return { tls, acl, authMethod, audience: WORKLOAD_AUDIENCE };
}

/** `address` is where Consul's servers reach Nomad's. They fetch its keys, which rotate by themselves. */
export function loginGrant(
  use: ConsulUse,
  consul: ClusterFacts,
  address: string,
  caCertificate: string,
  partition?: string,
): LoginGrant {
  const keysUrl = `${address}/.well-known/jwks.json`;
  return {
    name: use.authMethod,
    keysUrl,
    caCertificate,
    namespaces: isEnterprise(consul.version),
    taskRules: taskRules({ version: consul.version, partition }),
  };
}

/** A Nomad agent's files for the Consul agent beside it. */
export function consulFiles(
  version: string,
  use: ConsulUse,
  role: "server" | "client",
  consul: Pick<ClusterConnection, "caCertificate">,
  token: string,
): { files: Files; secretFiles: Files } {
  return {
    files: { "16-consul.json": json(consulConfig(version, use, role)) },
    secretFiles: {
      ...(use.acl && { "46-consul.json": json({ consul: { token } }) }),
      ...(use.tls && { [CONSUL_CA_FILE]: consul.caCertificate }),
    },
  };
}
