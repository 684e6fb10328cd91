/** A cluster's last step: its `connection`, and the outputs that must wait for its rollout. */
import * as pulumi from "@pulumi/pulumi";
import type { CommonSettings } from "../../arguments/system";
import { declare } from "../../declare/dynamic";
import type { Restoration } from "../../resources/restoration";
import { type ClusterConnection, type ClusterReference, settledFacts } from "../connection";
import type { Guarded } from "./guard";
import type { Rollout } from "./rollout";
import type { Template } from "./template";

export interface Connected extends ClusterReference {
  outputs: Record<"address" | "caCertificate" | "token", pulumi.Output<string>>;
}

export function connectCluster<Settings extends CommonSettings>(
  step: Guarded<Settings>,
  { servers, attached, keyring, join, joinFromOutside }: Template,
  { resource: rollout, inputs }: Rollout,
): Connected {
  const { id, cluster, keys, site, serverName } = step;
  const { pauseAfter, license, recover } = cluster.values;
  // A pause may leave servers on the old CA.
  const held = pauseAfter.apply((pause) => (pause === undefined ? pulumi.output([]) : rollout.pending));
  const trusted = cluster.tls
    ? held.apply(({ length }) => (length > 0 ? keys.allCertificates : keys.caCertificate))
    : "";
  const { members } = rollout;
  const { revision, companionAddress = servers.address } = servers;
  const last = {
    rollout,
    ...attached.finish({ members, revision, address: companionAddress, caCertificate: trusted, rollout }),
  };
  Object.assign(step.nodes, last);

  // Whatever uses the cluster waits for the rollout. Its ID stays known while an update is previewed.
  const finished = pulumi.all([rollout.id, ...Object.values(last).map(({ urn }) => urn)]);
  const ready = (value: pulumi.Input<string>): pulumi.Output<string> =>
    pulumi.all([value, finished]).apply(([text]) => text);
  const outputs = {
    address: ready(servers.address),
    caCertificate: ready(trusted),
    token: pulumi.secret(ready(cluster.acl ? keys.token : "")),
  };
  const facts = settledFacts(step.facts, pauseAfter, members);
  const recovered = recover.apply((request) => request?.id);
  const wiring = {
    format: 1,
    facts,
    id,
    reach: {
      platform: cluster.platform.kind,
      location: site.location,
      access: step.inputs.access,
      recovered,
    },
    gossipKey: keyring?.key ?? "",
    join,
    ...(joinFromOutside && { joinFromOutside }),
    restored: step.system.profile.recoverable ? declareRestoration(step) : "",
    issuer: keys.issuer,
    rotation: keys.earlier.apply(({ length }) => (length > 0 ? pulumi.output(inputs) : undefined)),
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
  return { outputs, facts, connection: connection as pulumi.Output<ClusterConnection> };
}

function declareRestoration<Settings extends CommonSettings>({
  name,
  nodes,
  cluster,
  guarded,
}: Guarded<Settings>): pulumi.Output<string> {
  const restored = cluster.values.recover.apply((request) =>
    request?.snapshot === undefined ? "" : request.id,
  );
  const restoration = declare<Restoration>("Restoration", `${name}-restoration`, { restored }, guarded);
  nodes.restoration = restoration;
  return restoration.restored;
}
