/** Builds a cluster's `connection`, and the outputs that must wait for its rollout. */
import * as pulumi from "@pulumi/pulumi";
import type { Servers } from "../../declare/platform";
import type { RolloutOutputs } from "../../resources/rollout";
import { type ClusterConnection, type ClusterFacts, type ClusterWiring, settledFacts } from "../connection";
import type { Attached } from "../links/linking";
import type { Credentials } from "./credentials";
import type { ClusterSettings } from "./settings";

export interface Formed {
  cluster: ClusterSettings;
  keys: Credentials;
  servers: Servers;
  attached: Attached;
  facts: pulumi.Output<ClusterFacts>;
  serverName: pulumi.Output<string>;
  rollout: pulumi.CustomResource & { [Key in "members" | "pending"]: pulumi.Output<RolloutOutputs[Key]> };
  /** The rollout's inputs. */
  plan: object;
  wiring: Record<keyof Pick<ClusterWiring, "id" | "reach" | "gossipKey" | "join" | "restored">, unknown>;
}

export interface Connected extends Record<"address" | "caCertificate" | "token", pulumi.Output<string>> {
  facts: pulumi.Output<ClusterFacts>;
  connection: pulumi.Output<ClusterConnection>;
  /** The rollout, and what the links declare after it. */
  nodes: Record<string, pulumi.CustomResource>;
}

export function connectCluster(formed: Formed): Connected {
  const { cluster, keys, servers, attached, serverName, rollout, plan } = formed;
  const { pauseAfter, license } = cluster.values;
  // A pause may leave servers on the old CA.
  const held = pauseAfter.apply((pause) => (pause === undefined ? pulumi.output([]) : rollout.pending));
  const trusted = cluster.tls
    ? held.apply(({ length }) => (length > 0 ? keys.allCertificates : keys.caCertificate))
    : "";
  const { members } = rollout;
  const { revision, companionAddress = servers.address } = servers;
  const nodes = {
    rollout,
    ...attached.finish({ members, revision, address: companionAddress, caCertificate: trusted, rollout }),
  };

  // Whatever uses the cluster waits for the rollout. Its ID stays known while an update is previewed.
  const finished = pulumi.all([rollout.id, ...Object.values(nodes).map(({ urn }) => urn)]);
  const ready = (value: pulumi.Input<string>): pulumi.Output<string> =>
    pulumi.all([value, finished]).apply(([text]) => text);
  const outputs = {
    address: ready(servers.address),
    caCertificate: ready(trusted),
    token: pulumi.secret(ready(cluster.acl ? keys.token : "")),
  };
  const facts = settledFacts(formed.facts, pauseAfter, members);
  const wiring = {
    format: 1,
    facts,
    ...formed.wiring,
    issuer: keys.issuer,
    rotation: keys.earlier.apply(({ length }) => (length > 0 ? pulumi.output(plan) : undefined)),
    license,
    network: servers.network ?? {},
    companionAddress,
    ...attached.wiring,
  };
  const connection = pulumi.secret<unknown>({
    system: facts.system,
    version: facts.version,
    serverName,
    ...outputs,
    wiring,
  });
  return { ...outputs, facts, nodes, connection: connection as pulumi.Output<ClusterConnection> };
}
