/** The resource that installs tokens and Nomad's auth method in Consul, by the platform's own route. */
import type { dynamic } from "@pulumi/pulumi";
import { DEFAULT_PARTITION } from "../model/partition";
import { type Endpoint, type OpenGateway, withGateway } from "../rollout/gateway";
import { outputFor } from "../rollout/output";
import {
  type AnonymousGrant,
  installAnonymous,
  installLogin,
  installToken,
  type LoginGrant,
  revokeAnonymous,
  revokeLogin,
  revokeToken,
  type TokenGrant,
} from "../systems/consul/acl";
import { consulCaller, deadEnd, withConsul } from "../systems/consul/calls";
import { inputsChanged, isKnown, same } from "./props";

export interface Grants {
  /** The Consul cluster's ID. */
  cluster: string;
  reach: Endpoint;
  partition?: string;
  tokens: TokenGrant[];
  logins: LoginGrant[];
  anonymous?: AnonymousGrant[];
}

function allOf({ tokens, logins, anonymous = [] }: Grants): { name: string }[] {
  return [...tokens, ...logins, ...anonymous];
}

/** `grants` is absent where there is no Consul, or it has no ACLs. */
export interface GrantInputs {
  grants?: Grants;
}

export function grantProvider(open: OpenGateway): dynamic.ResourceProvider<GrantInputs, GrantInputs> {
  async function each(grants: Grants | undefined, verb: "install" | "revoke"): Promise<void> {
    if (!grants || allOf(grants).length === 0) return;
    const [token, login, anonymous] =
      verb === "install"
        ? [installToken, installLogin, installAnonymous]
        : [revokeToken, revokeLogin, revokeAnonymous];
    await withConsul(open, grants, `${verb} tokens in Consul`, async (call) => {
      for (const grant of grants.tokens) await token(call, grant);
      for (const grant of grants.logins) await login(call, grant);
      for (const grant of grants.anonymous ?? []) await anonymous(call, grant);
    });
  }

  /** Only the cluster itself knows whether it has secondaries, since they may be in any stack. */
  async function warnOfFederation(grants: Grants | undefined): Promise<void> {
    if (!grants || !isKnown(grants) || (grants.partition ?? DEFAULT_PARTITION) === DEFAULT_PARTITION) return;
    const datacenters = await withGateway(open, grants.reach, (gateway) =>
      consulCaller(gateway, undefined)<string[]>("GET", "/v1/catalog/datacenters").catch(() => []),
    );
    if (datacenters.length < 2) return;
    outputFor().warn(
      `adminPartition is "${grants.partition}", but consul is federated (${datacenters.join(", ")}), where ` +
        `Consul supports only "${DEFAULT_PARTITION}"; connect the datacenters by cluster peering, or use namespaces`,
    );
  }

  const home = ({ grants }: GrantInputs): unknown => [grants?.cluster, grants?.partition];
  return {
    /** What moves to another cluster, or goes, is revoked only at the end of the update, when no agent uses it. */
    diff: async (_id, olds, news) => ({
      changes: inputsChanged(olds, news, ["grants"]),
      replaces: olds.grants && isKnown(news) && !same(home(olds), home(news)) ? ["grants"] : [],
      deleteBeforeReplace: false,
    }),
    check: (_olds, news) => warnOfFederation(news.grants).then(() => ({ inputs: news })),
    async create({ grants }) {
      await each(grants, "install");
      return { id: "grant", outs: { grants } };
    },
    async update(_id, olds, { grants }) {
      await each(grants, "install");
      const gone = <Item extends { name: string }>(before: Item[], now: Item[] = []): Item[] =>
        before.filter(({ name }) => !now.some((item) => item.name === name));
      const { tokens = [], logins = [], anonymous = [] } = olds.grants ?? {};
      await each(
        grants && {
          ...grants,
          tokens: gone(tokens, grants.tokens),
          logins: gone(logins, grants.logins),
          anonymous: gone(anonymous, grants.anonymous),
        },
        "revoke",
      );
      return { outs: { grants } };
    },
    /** A cluster that is down, or gone, or has a new admin token, must not hold up `destroy`. */
    async delete(_id, { grants }) {
      if (!grants) return;
      const cause = await withGateway(open, grants.reach, deadEnd);
      if (!cause) return each(grants, "revoke");
      for (const { name } of allOf(grants)) outputFor(name).note(`not revoked, because ${cause}`);
    },
  };
}
