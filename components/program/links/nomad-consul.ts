/** Gives each Nomad server a Consul agent and a token, and lets the cluster's workloads log in to Consul. */
import * as pulumi from "@pulumi/pulumi";
import { declare } from "../../declare/dynamic";
import { refuseLate } from "../../declare/refusals";
import { valuesAt } from "../../model/agent-config";
import { deriveUuid } from "../../model/credentials";
import { companionName, type Placement } from "../../model/profile";
import type { GrantInputs, Grants } from "../../resources/consul-grant";
import type { SeedOutputs } from "../../resources/seed";
import { consulClientName } from "../../systems/consul/client";
import { agentRules, nomadRules } from "../../systems/consul/policies";
import {
  allowsLegacyTokens,
  consulOwnedKeys,
  consulPlacement,
  usesIdentities,
} from "../../systems/nomad/consul";
import { agentSet, certify, consulAgent, consulClientOf } from "../agents/files";
import { consulFiles, consulUse, loginGrant, nomadConsulProblems } from "../agents/nomad-consul";
import { declareHandover, platformProblems, referTo } from "../connection";
import type { Link, LinkContext } from "./link";

export function nomadConsul(given: unknown, { name, cluster, facts, parent }: LinkContext): Link {
  const consul = referTo("consul", "consul", given, parent);
  const { version, config } = cluster.values;
  const checked = pulumi
    .all([consul.facts, facts, version, config])
    .apply(async ([theirs, own, wanted, { settings }]) => {
      const overridden = Object.entries(consulOwnedKeys).filter(
        ([key]) => valuesAt(settings, key).length > 0,
      );
      await refuseLate(
        [
          ...platformProblems("consul", theirs, own.platform),
          ...nomadConsulProblems(wanted, theirs.version, "consul"),
          ...overridden.map(([key, advice]) => `config sets ${key}, which the component owns; ${advice}`),
        ],
        parent,
      );
      return { consul: theirs };
    });
  const { connection } = consul;

  return {
    facts: pulumi.unsecret(checked),
    companionNetwork: pulumi.unsecret(connection.wiring.network),
    attach({ id, label }, opts) {
      const options = { ...opts, additionalSecretOutputs: ["secret", "grants", "reach"] };
      const seed = declare<SeedOutputs>("Seed", `${name}-consul`, { secret: undefined }, options);
      const group = pulumi.interpolate`${label}-${id}`;
      const client = pulumi.all([connection, group]).apply(([to, own]) => consulClientOf(to, own));
      const certificate = certify(
        `${name}-consul`,
        connection,
        client.apply((own) => [consulClientName(own)]),
        opts,
      );
      const grant = (
        suffix: string,
        what: pulumi.Output<Pick<Grants, "tokens" | "logins">>,
        more: pulumi.CustomResourceOptions = {},
      ): pulumi.CustomResource => {
        const grants = pulumi
          .all([connection.wiring, what])
          .apply(([to, own]): GrantInputs["grants"] =>
            to.facts.acl ? { cluster: to.id, reach: to.reach, ...own } : undefined,
          );
        return declare("Grant", `${name}-consul-${suffix}`, { grants }, pulumi.mergeOptions(options, more));
      };

      const tokens = pulumi
        .all([consul.facts, version, id, group, seed.secret])
        .apply(([scope, wanted, own, owner, secret]) => {
          const prefix = companionName(own, "");
          const rules = {
            agent: agentRules(scope, prefix),
            nomad: nomadRules(scope, prefix, "server", allowsLegacyTokens(wanted)),
          };
          return Object.entries(rules).map(([holder, text]) => ({
            name: `${owner}-${holder}`,
            rules: text,
            secret: deriveUuid(secret, holder),
          }));
        });
      const tokenGrant = grant(
        "tokens",
        tokens.apply((all) => ({ tokens: all, logins: [] })),
      );
      const use = pulumi.all([consul.facts, group]).apply(([theirs, method]) => consulUse(theirs, method));
      const own = pulumi
        .all([version, use, connection, seed.secret])
        .apply(([wanted, how, to, secret]) =>
          consulFiles(wanted, how, "server", to, deriveUuid(secret, "nomad")),
        );
      const agent = pulumi
        .all([client, connection, certificate.pair, seed.secret])
        .apply(([settings, to, pair, secret]) => [
          consulAgent(settings, to, { pair, seed: secret, env: {} }),
        ]);

      return {
        files: pulumi.unsecret(own.files),
        secretFiles: own.secretFiles,
        place: pulumi.all([version, consul.facts]).apply(
          ([wanted, theirs]) =>
            ({ companionPorts = {}, secretsDir }: Placement) =>
              consulPlacement(wanted, theirs, companionPorts, secretsDir),
        ),
        companion: agentSet(agent, seed.secret),
        nodes: { consulSeed: seed, consulCertificate: certificate.resource, consulTokens: tokenGrant },
        wiring: { consul: connection, authMethod: group },
        finish({ members, revision, address, caCertificate, rollout }) {
          const logins = pulumi
            .all([version, use, consul.facts, address, caCertificate])
            .apply(([wanted, how, theirs, url, ca]) => ({
              tokens: [],
              logins: usesIdentities(wanted, how) ? [loginGrant(how, theirs, url, ca)] : [],
            }));
          const names = pulumi
            .all([members, id])
            .apply(([all, prefix]) => all.map((member) => companionName(prefix, member.name)));
          const props = { reach: connection.wiring.reach, group, names, revision };
          const consulPresence = declare("Presence", `${name}-consul`, props, options);
          const after = { parent, dependsOn: [rollout, consulPresence] };
          return {
            // Consul fetches the servers' keys before it takes the method, and a rollout may outlast any retry.
            consulLogin: grant("login", logins, { dependsOn: [rollout] }),
            consulPresence,
            consulHandover: declareHandover(`${name}-consul`, group, pulumi.all([connection]), after),
          };
        },
      };
    },
  };
}
