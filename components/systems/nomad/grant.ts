/** The resource that makes the Nomad token with which another stack rolls a pool, and that revokes it. */
import type { dynamic } from "@pulumi/pulumi";
import pRetry from "p-retry";
import { messageOf } from "../../model/errors";
import { inputsChanged, isKnown } from "../../resources/props";
import type { Endpoint, Gateway } from "../../rollout/gateway";
import { outputFor } from "../../rollout/output";
import { type Call, callThrough } from "../hashicorp/api";
import { ensureNodePool, listNodes, setEligible } from "./registry";

export interface NomadGrant {
  /** The Nomad cluster's ID. */
  cluster: string;
  /** Nomad chooses the token's secret, so these calls go to the address: a platform may log what it relays. */
  reach: Endpoint;
  /** The platform's own route, which can tell that the servers are gone. */
  servers: Endpoint;
  /** That of the policy and the token. Each worker's name starts with it, and a dash. */
  name: string;
  rules: string;
  nodePool?: string;
}

/** `grant` is absent where there is no Nomad. */
export interface NomadGrantInputs {
  grant?: NomadGrant;
}

export interface NomadGrantOutputs extends NomadGrantInputs {
  token: string;
}

interface Token {
  AccessorID: string;
  SecretID: string;
  Name: string;
  Policies: string[] | null;
}

const PATIENCE_MS = 90_000;

/** Nomad has no rule for some nodes only. `read-job` is what lists a namespace's allocations. */
export function rolloutRules(namespaces: string[]): string {
  const reading = namespaces.map(
    (name) => `namespace ${JSON.stringify(name)} { capabilities = ["read-job"] }\n`,
  );
  return ['node { policy = "write" }\n', ...reading].join("");
}

async function tokensOf(call: Call, name: string): Promise<Token[]> {
  const all = await call<Token[] | null>("GET", "/v1/acl/tokens", { slow: true });
  return (all ?? []).filter(({ Name, Policies }) => Name === name && Policies?.join() === name);
}

/** A token that a killed update made is found again by its name. */
async function install(call: Call, { name, rules, nodePool }: NomadGrant): Promise<string> {
  if (nodePool !== undefined) await ensureNodePool(call, nodePool);
  const policy = { Name: name, Description: "Managed by pulumi-quorum", Rules: rules };
  await call("PUT", `/v1/acl/policy/${name}`, { body: policy });
  // A further region learns of the policy a moment after the authoritative one.
  await call("GET", `/v1/acl/policy/${name}`);
  const [found] = await tokensOf(call, name);
  const token = found
    ? await call<Token>("GET", `/v1/acl/token/${found.AccessorID}`)
    : await call<Token>("PUT", "/v1/acl/token", { body: { Name: name, Type: "client", Policies: [name] } });
  return token.SecretID;
}

/** Workers keep what they run. They get nothing new, since their Consul tokens go too. */
async function revoke(call: Call, { name }: NomadGrant): Promise<string[]> {
  for (const { AccessorID } of await tokensOf(call, name))
    await call("DELETE", `/v1/acl/token/${AccessorID}`);
  await call("DELETE", `/v1/acl/policy/${name}`);
  const live = await listNodes(call, `Name matches "^${name}-" and Status != "down"`);
  for (const { ID, Drain } of live) if (!Drain) await setEligible(call, ID, false);
  return live.map(({ Name }) => Name);
}

export function nomadGrantProvider(
  open: (reach: Endpoint) => Promise<Gateway>,
): dynamic.ResourceProvider<NomadGrantInputs, NomadGrantOutputs> {
  /** Goes on through an election. */
  async function persistently<Result>(
    grant: NomadGrant,
    work: (call: Call) => Promise<Result>,
  ): Promise<Result> {
    const gateway = await open(grant.reach);
    const call = callThrough(gateway.request, "Nomad", "X-Nomad-Token", gateway.access.secrets.token);
    return pRetry(() => work(call), {
      forever: true,
      maxRetryTime: PATIENCE_MS,
      minTimeout: 250,
      maxTimeout: 3000,
    }).finally(() => gateway.close());
  }

  async function issue({ grant }: NomadGrantInputs): Promise<NomadGrantOutputs> {
    if (!grant) return { token: "" };
    const token = await persistently(grant, (call) => install(call, grant)).catch((error) => {
      throw new Error(`could not make the grant's token in Nomad: ${messageOf(error)}`);
    });
    return { grant, token };
  }

  return {
    diff: async (_id, olds, news) => ({
      changes: inputsChanged<NomadGrantInputs>(olds, { grant: news.grant }),
      replaces:
        olds.grant && isKnown(news.grant) && olds.grant.cluster !== news.grant?.cluster ? ["grant"] : [],
      deleteBeforeReplace: false,
    }),
    create: async (inputs) => ({ id: "grant", outs: await issue(inputs) }),
    update: async (_id, _olds, news) => ({ outs: await issue(news) }),
    /** A cluster that is down, or gone, must not hold up `destroy`. */
    async delete(_id, { grant }) {
      if (!grant) return;
      const gateway = await open(grant.servers);
      const servers = await gateway.servers().finally(() => gateway.close());
      if (!servers.some(({ state }) => state === "running"))
        return outputFor().warn(`not revoked, because no Nomad server is running`);
      const live = await persistently(grant, (call) => revoke(call, grant)).catch((error) => {
        throw new Error(`could not revoke the grant's token in Nomad: ${messageOf(error)}`);
      });
      if (live.length > 0)
        outputFor().note(`revoked; these workers still run, and now take no new work: ${live.join(", ")}`);
    },
  };
}
