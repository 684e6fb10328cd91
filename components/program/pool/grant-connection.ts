/** What a `NodePoolGrant` hands to another stack. */
import * as pulumi from "@pulumi/pulumi";
import { refuseLate } from "../../declare/refusals";
import type { KeyPair } from "../../model/credentials";
import { dayOf } from "../../model/expiry";
import { BY_ADDRESS, type Endpoint } from "../../rollout/gateway";
import type { AgentConnection, ClusterConnection } from "../connection";

/** All that a pool takes from its grant. */
export interface GrantWiring {
  /** Raised when a later release changes the meaning of a field. */
  grantFormat: 1;
  /** The pool's label. The tokens write only nodes whose names start with it. */
  label: string;
  /** The secret that the workers' tokens are derived from. */
  seed: string;
  partition?: string;
  nodePool?: string;
  consul?: AgentConnection;
  nomad?: AgentConnection;
  /** The agents' certificates. They are empty without that agent, and without TLS. */
  pairs: Record<"consul" | "nomad", KeyPair>;
  /** The digest of the CA that signed each of them. */
  issuers: Partial<Record<"consul" | "nomad", string>>;
  certificateExpiry: string;
}

/** What one node pool needs from its clusters, in one value that can cross stacks. */
export interface GrantConnection {
  /** For `NodePool`. It holds no admin token and no CA key, and its fields are not public. */
  wiring: GrantWiring;
}

/** A route that needs no rights on the servers' platform, and tells nothing about it. */
export function endpointAt(address: string, { wiring }: ClusterConnection, token: string): Endpoint {
  const access = { tls: wiring.reach.access.tls, secrets: { token, recoveryToken: "" } };
  return { platform: BY_ADDRESS, location: { address }, access };
}

/** It names each field that it passes on, so that nothing added to a connection leaks into grants. */
export function narrow(cluster: ClusterConnection, address: string, token: string): AgentConnection {
  const { facts, id, restored, join, joinFromOutside, network, companionAddress, authMethod, consul } =
    cluster.wiring;
  // Nomad's clients neither gossip nor hold a licence.
  const { gossipKey = "", license } = facts.system === "consul" ? cluster.wiring : {};
  const reach = endpointAt(address, cluster, token);
  return {
    caCertificate: cluster.caCertificate,
    wiring: {
      facts,
      id,
      restored,
      join,
      joinFromOutside,
      network,
      companionAddress,
      authMethod,
      gossipKey,
      license,
      reach,
      consul: consul && { caCertificate: consul.caCertificate },
    },
  };
}

const declared = new WeakMap<object, pulumi.Output<GrantConnection>>();

/** Lets `readGrant` find a grant of this program. */
export function registerGrant(grant: pulumi.Resource, connection: pulumi.Output<GrantConnection>): void {
  declared.set(grant, connection);
}

/** A grant that came through a stack's config or a secret store is JSON. The parser's error would quote it. */
function parsed(value: unknown): unknown {
  try {
    return typeof value === "string" ? JSON.parse(value.trim()) : value;
  } catch {
    return undefined;
  }
}

const NOTICE_MS = 90 * 86_400_000;

/** Only the grant's own stack can renew the certificates, so the pool's is told in good time. */
export function expiryWarning(expiry: string, now: number): string | undefined {
  return Date.parse(expiry) - now < NOTICE_MS
    ? `grant holds certificates that end on ${dayOf(new Date(expiry))}; update the stack that makes it, and take its new connection`
    : undefined;
}

/** Reads a pool's `grant`, which must be a `NodePoolGrant` or its connection. */
export function readGrant(given: unknown, component: pulumi.Resource): pulumi.Output<GrantWiring> {
  const connection =
    declared.get(Object(given)) ?? (pulumi.Resource.isInstance(given) ? {} : (given as object));
  return pulumi.secret(connection).apply(async (value) => {
    const wiring = Object(Object(parsed(value)).wiring);
    const problem =
      wiring.grantFormat > 1
        ? "grant comes from a later pulumi-quorum; upgrade the package"
        : `grant is ${wiring.format ? "a cluster's connection" : "not a grant"}; give a NodePoolGrant, or its connection output as it is or as JSON`;
    await refuseLate(wiring.grantFormat === 1 ? [] : [problem], component);
    const warning = expiryWarning(wiring.certificateExpiry, Date.now());
    if (warning) void pulumi.log.warn(warning, component);
    return wiring as GrantWiring;
  });
}
