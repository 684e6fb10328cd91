/** How a Nomad agent uses the Consul agent beside it. */
import { owned } from "../../arguments/owned-keys";
import { supports } from "../../model/version";
import { nomadVersions } from "./versions";

export interface ConsulUse {
  tls: boolean;
  acl: boolean;
  /** The auth method with which workloads log in. */
  authMethod: string;
  audience: string;
}

/** In the Nomad agent's own `secretsDir`. */
export const CONSUL_CA_FILE = "consul-ca.pem";

export const consulOwnedKeys = owned(
  "consul.address consul.grpc_address consul.token consul.ssl consul.verify_ssl consul.ca_file consul.grpc_ca_file " +
    "consul.cert_file consul.key_file consul.client_auto_join consul.service_auth_method consul.task_auth_method",
  "it follows from consul, so remove it",
);

/** Whether workloads log in to Consul with identities that Nomad signs. */
export function usesIdentities(version: string, { acl }: Pick<ConsulUse, "acl">): boolean {
  return acl && supports(nomadVersions, version, "workloadIdentity");
}

/** Whether workloads may still act through the agents' own tokens. */
export function allowsLegacyTokens(version: string): boolean {
  return !supports(nomadVersions, version, "identitiesOnly");
}

export function consulConfig(version: string, consul: ConsulUse, role: "server" | "client"): object {
  const identity = [{ aud: [consul.audience], ttl: "1h" }];
  const workloads = usesIdentities(version, consul)
    ? {
        service_auth_method: consul.authMethod,
        task_auth_method: consul.authMethod,
        ...(role === "server" && { service_identity: identity, task_identity: identity }),
      }
    : consul.acl && role === "server" && { allow_unauthenticated: false };
  return { consul: { auto_advertise: true, ...workloads } };
}

export function consulPlacement(
  version: string,
  { tls }: Pick<ConsulUse, "tls">,
  ports: Record<string, number>,
  secretsDir: string,
): object {
  const ca = `${secretsDir}/${CONSUL_CA_FILE}`;
  return {
    consul: {
      address: `127.0.0.1:${ports.api}`,
      grpc_address: `127.0.0.1:${ports.grpc}`,
      ...(tls && { ssl: true, verify_ssl: true, ca_file: ca }),
      ...(tls && supports(nomadVersions, version, "grpcCa") && { grpc_ca_file: ca }),
    },
  };
}
