/** Makes a cluster a secondary datacenter of a Consul cluster, or a further region of a Nomad cluster. */
import * as pulumi from "@pulumi/pulumi";
import { declare } from "../../declare/dynamic";
import { refuseLate } from "../../declare/refusals";
import { deriveUuid } from "../../model/credentials";
import { json } from "../../model/digest";
import type { Files } from "../../model/files";
import type { GrantInputs } from "../../resources/consul-grant";
import type { SeedOutputs } from "../../resources/seed";
import { replicationRules } from "../../systems/consul/policies";
import {
  type ClusterFacts,
  type ClusterReference,
  declareHandover,
  platformProblems,
  referTo,
} from "../connection";
import type { Attachment, Link, LinkContext } from "./link";

const FILE = "15-federation.json";
const SECRET_FILE = "45-federation.json";

/** `scope` is the argument that tells the clusters of a federation apart. */
function problems(own: ClusterFacts, primary: ClusterFacts, scope: string, given: string[]): string[] {
  return [
    ...given.map((key) => `${key} is set, but a cluster with a primary takes the primary's; remove it`),
    ...platformProblems("primary", primary, own.platform),
    ...(primary.primary
      ? [
          `primary is ${primary.fixed[scope]}, which is itself a secondary; give ${primary.primary.fixed[scope]}`,
        ]
      : []),
    ...(own.fixed[scope] === primary.fixed[scope]
      ? [
          `${scope} is "${own.fixed[scope]}", and so is the primary's, which would merge the two; choose another`,
        ]
      : []),
    ...(["tls", "acl", "gossipEncryption"] as const)
      .filter((key) => own[key] !== primary[key])
      .map((key) => `${key} is ${own[key]}, but ${primary[key]} in the primary; make them agree`),
    ...(own.federationProblem ? [own.federationProblem] : []),
    ...(primary.federationProblem ? [`primary cannot be reached: there, ${primary.federationProblem}`] : []),
  ];
}

function follow(
  system: string,
  scope: string,
  given: unknown,
  { name, cluster, facts, parent }: LinkContext,
): [ClusterReference, Omit<Link, "attach">, Pick<Attachment, "finish" | "restart">] {
  const primary = referTo(system, "primary", given, parent);
  const checked = pulumi.all([facts, primary.facts]).apply(async ([own, theirs]) => {
    await refuseLate(problems(own, theirs, scope, cluster.givenCredentials), parent);
    return { primary: theirs };
  });
  const credentials = pulumi.all([primary.connection, checked]).apply(([{ wiring }]) => ({
    ca: wiring.issuer.ca,
    gossipKey: wiring.gossipKey,
    token: wiring.reach.access.secrets.token,
  }));
  const primaryRotating = pulumi.unsecret(
    primary.connection.apply(({ wiring }) => wiring.rotation !== undefined),
  );
  const finish: Attachment["finish"] = ({ rollout }) => ({
    primaryHandover: declareHandover(
      `${name}-primary`,
      facts.apply(({ fixed }) => fixed[scope] ?? ""),
      pulumi.all([primary.connection]),
      { parent, dependsOn: [rollout] },
    ),
  });
  // A server looks for its primary only as it starts, and a restored one has new addresses and a shorter log.
  const restart = primary.connection.wiring.restored;
  return [primary, { facts: checked, credentials, primaryRotating }, { finish, restart }];
}

export function consulPrimary(given: unknown, context: LinkContext): Link {
  const [primary, link, shared] = follow("consul", "datacenter", given, context);
  const { name, cluster } = context;
  const { wiring } = primary.connection;
  return {
    ...link,
    attach({ id, label }, opts) {
      const options = { ...opts, additionalSecretOutputs: ["secret", "grants"] };
      const seed = declare<SeedOutputs>("Seed", `${name}-replication`, { secret: undefined }, options);
      const secret = seed.secret.apply((value) => deriveUuid(value, "replication"));
      const group = pulumi.interpolate`${label}-${id}`;
      const grants = pulumi.all([wiring, secret, group]).apply(([to, token, own]): GrantInputs["grants"] => {
        const grant = {
          name: `${own}-replication`,
          rules: replicationRules(to.facts),
          secret: token,
        };
        return cluster.acl ? { cluster: to.id, reach: to.reach, tokens: [grant], logins: [] } : undefined;
      });
      const grant = declare("Grant", `${name}-replication`, { grants }, options);
      const files = pulumi.unsecret(wiring).apply(({ facts, join }): Files => ({
        [FILE]: json({
          primary_datacenter: facts.fixed.datacenter,
          retry_join_wan: join.wan,
          retry_interval_wan: "2s",
          ...(cluster.acl && { acl: { enable_token_replication: true } }),
        }),
      }));
      const secretFiles = secret.apply((replication): Files =>
        cluster.acl ? { [SECRET_FILE]: json({ acl: { tokens: { replication } } }) } : {},
      );
      return { ...shared, files, secretFiles, nodes: { replicationSeed: seed, replicationGrant: grant } };
    },
  };
}

/** Nomad replicates with a management token, and cannot be given a second one that was stored beforehand. */
export function nomadPrimary(given: unknown, context: LinkContext): Link {
  const [{ facts, connection }, link, shared] = follow("nomad", "region", given, context);
  return {
    ...link,
    attach: () => ({
      ...shared,
      files: facts.apply(({ fixed }): Files => ({
        [FILE]: json({ server: { authoritative_region: fixed.region } }),
      })),
      secretFiles: connection.apply(({ token }): Files =>
        token ? { [SECRET_FILE]: json({ acl: { replication_token: token } }) } : {},
      ),
      join: pulumi.unsecret(connection.apply(({ wiring }) => wiring.join.gossip ?? [])),
      nodes: {},
    }),
  };
}
