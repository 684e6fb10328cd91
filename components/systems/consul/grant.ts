/** The resource that installs tokens and Nomad's auth method in Consul, by the platform's own route. */
import type { dynamic } from "@pulumi/pulumi";
import type { Gateway, Reach } from "../../quorum/gateway";
import { inputsChanged, same } from "../../quorum/resources/props";
import { deriveUuid } from "../../quorum/resources/seed";
import { ApiError, type Call } from "../raft/api";
import { persistently } from "./calls";

/** A token with a policy of its own. */
export interface TokenGrant {
  /** The policy's name, and the token's description. */
  name: string;
  rules: string;
  secret: string;
  /** The only datacenter in which it counts, if it is limited to one. */
  datacenter?: string;
}

/** Lets a Nomad cluster's workloads log in with their identities. */
export interface LoginGrant {
  name: string;
  keysUrl: string;
  caCertificate: string;
  /** Whether Consul has namespaces, into which a workload's token then follows it. */
  namespaces: boolean;
}

export interface Grants {
  /** The Consul cluster's ID. */
  cluster: string;
  reach: Reach;
  partition?: string;
  tokens: TokenGrant[];
  logins: LoginGrant[];
}

/** `grants` is absent where there is no Consul, or it has no ACLs. */
export interface GrantInputs {
  grants?: Grants;
}

export const WORKLOAD_AUDIENCE = "consul.io";

const CLAIMS = ["nomad_namespace", "nomad_job_id", "nomad_task", "nomad_service"];

/** A service may register itself and nothing else. A task gets the role for its namespace, if the user made one. */
const BINDINGS = [
  { Selector: '"nomad_service" in value', BindType: "service", BindName: "${value.nomad_service}" },
  {
    Selector: '"nomad_service" not in value',
    BindType: "role",
    BindName: "nomad-tasks-${value.nomad_namespace}",
  },
];

const DESCRIPTION = "Managed by pulumi-quorum";

export function grantProvider(
  open: (reach: Reach) => Promise<Gateway>,
): dynamic.ResourceProvider<GrantInputs, GrantInputs> {
  async function each(grants: Grants | undefined, verb: "install" | "revoke"): Promise<void> {
    if (!grants || grants.tokens.length + grants.logins.length === 0) return;
    const [token, login] = verb === "install" ? [installToken, installLogin] : [revokeToken, revokeLogin];
    await persistently(open, grants, `${verb} tokens in Consul`, async (call) => {
      for (const grant of grants.tokens) await token(call, grant);
      for (const grant of grants.logins) await login(call, grant);
    });
  }

  const home = ({ grants }: GrantInputs): unknown => [grants?.cluster, grants?.partition];
  return {
    /** What moves to another cluster, or goes, is revoked only at the end of the update, when no agent uses it. */
    diff: async (_id, olds, news) => ({
      changes: inputsChanged(olds, news, ["grants"]),
      replaces: olds.grants && !same(home(olds), home(news)) ? ["grants"] : [],
      deleteBeforeReplace: false,
    }),
    async create({ grants }) {
      await each(grants, "install");
      return { id: "grant", outs: { grants } };
    },
    async update(_id, olds, { grants }) {
      await each(grants, "install");
      // Old agents may still need what is no longer asked for, so it is remembered until the grant is deleted.
      const all = <Item extends { name: string }>(now: Item[], before: Item[] = []): Item[] => [
        ...now,
        ...before.filter(({ name }) => !now.some((item) => item.name === name)),
      ];
      const held = grants && {
        ...grants,
        tokens: all(grants.tokens, olds.grants?.tokens),
        logins: all(grants.logins, olds.grants?.logins),
      };
      return { outs: { grants, held } };
    },
    delete: (_id, olds) => each((olds as { held?: Grants }).held ?? olds.grants, "revoke"),
  };
}

/** Consul answers 403 for a token that does not exist, and from 1.15 on 404. */
function absent(error: unknown): undefined {
  if (
    error instanceof ApiError &&
    (error.status === 404 || /ACL not found|Cannot find token/.test(error.message))
  )
    return undefined;
  throw error;
}

async function findPolicy(call: Call, name: string): Promise<string | undefined> {
  const policies = await call<{ ID: string; Name: string }[] | null>("GET", "/v1/acl/policies");
  return policies?.find(({ Name }) => Name === name)?.ID;
}

async function installToken(call: Call, { name, rules, secret, datacenter }: TokenGrant): Promise<void> {
  const existing = await findPolicy(call, name);
  const policy = await call<{ ID: string }>(
    "PUT",
    existing ? `/v1/acl/policy/${existing}` : "/v1/acl/policy",
    {
      body: {
        Name: name,
        Description: DESCRIPTION,
        Rules: rules,
        Datacenters: datacenter ? [datacenter] : [],
      },
    },
  );
  const AccessorID = deriveUuid(secret, "accessor");
  const path = `/v1/acl/token/${AccessorID}`;
  const found = await call("GET", path).catch(absent);
  const body = { AccessorID, SecretID: secret, Description: name, Policies: [{ ID: policy.ID }] };
  await call("PUT", found ? path : "/v1/acl/token", { body });
  // A secondary datacenter learns of the token a moment after the primary, and an agent would cache a refusal.
  await call("GET", path);
}

async function revokeToken(call: Call, { name, secret }: TokenGrant): Promise<void> {
  await call("DELETE", `/v1/acl/token/${deriveUuid(secret, "accessor")}`).catch(absent);
  const policy = await findPolicy(call, name);
  if (policy) await call("DELETE", `/v1/acl/policy/${policy}`);
}

async function installLogin(
  call: Call,
  { name, keysUrl, caCertificate, namespaces }: LoginGrant,
): Promise<void> {
  const claims = namespaces ? [...CLAIMS, "consul_namespace"] : CLAIMS;
  const path = `/v1/acl/auth-method/${name}`;
  const found = await call("GET", path).catch(absent);
  await call("PUT", found ? path : "/v1/acl/auth-method", {
    body: {
      Name: name,
      Type: "jwt",
      Description: DESCRIPTION,
      Config: {
        JWKSURL: keysUrl,
        ...(caCertificate && { JWKSCACert: caCertificate }),
        JWTSupportedAlgs: ["RS256"],
        BoundAudiences: [WORKLOAD_AUDIENCE],
        ClaimMappings: Object.fromEntries(claims.map((claim) => [claim, claim])),
      },
      ...(namespaces && {
        NamespaceRules: [
          { Selector: '"consul_namespace" in value', BindNamespace: "${value.consul_namespace}" },
        ],
      }),
    },
  });
  const rules = await call<typeof BINDINGS | null>("GET", `/v1/acl/binding-rules?authmethod=${name}`);
  for (const binding of BINDINGS.filter(
    ({ BindName }) => !rules?.some((rule) => rule.BindName === BindName),
  )) {
    await call("PUT", "/v1/acl/binding-rule", {
      body: { ...binding, AuthMethod: name, Description: DESCRIPTION },
    });
  }
}

/** Consul drops the method's binding rules and tokens with it. */
async function revokeLogin(call: Call, { name }: LoginGrant): Promise<void> {
  await call("DELETE", `/v1/acl/auth-method/${name}`).catch(absent);
}
