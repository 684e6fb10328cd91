/** Rules on who can reach a cluster, and what they can do there. */
import { parseJson, valuesAt } from "../../components/rules/agent-config";
import { elasticsearchVersions } from "../../components/systems/search/versions";
import {
  asFlag,
  asList,
  asText,
  type Fact,
  ifKnown,
  isSet,
  isUnknown,
  NotChecked,
  property,
  scalar,
} from "../model/fact";
import type { Resource } from "../model/resource";
import { isServer } from "../model/roles";
import type { Agent } from "../model/subjects";
import { orUnparsed } from "../read/text";
import { predates } from "./releases";
import { type Check, mustBeOff, mustBeOn, on, problem, type Rule } from "./rule";

const OPEN_API = "anyone who reaches the API can read and change everything";
const PLAINTEXT = "traffic can be read and forged on the network";
const POSING = "any certificate from the CA, a client's included, passes as a server's";
const UNVERIFIED = "whoever answers at that address is trusted";
const ANONYMOUS_TOKEN = /^(00000000-0000-0000-0000-000000000002|anonymous)$/;
const MANAGEMENT_POLICY = /^(00000000-0000-0000-0000-000000000001|global-management)$/;

function guarded(name: string, harm: string): Check {
  return on("guard", ({ resource }) => mustBeOn(property(resource, name, true), harm));
}

/** The setting that turns OpenSearch's security plugin off, if one does. */
function pluginOff({ settings, env }: Agent): Fact | undefined {
  return [
    settings.find("plugins.security.disabled", "opendistro_security.disabled"),
    env("DISABLE_SECURITY_PLUGIN"),
  ].find((fact) => fact && asFlag(fact));
}

function elasticSecurity(agent: Agent): Fact {
  const fact = agent.settings.get("xpack.security.enabled");
  if (!fact.absent || isUnknown(fact.value)) return fact;
  const early = predates(agent, elasticsearchVersions, "secureByDefault");
  if (early === undefined)
    throw new NotChecked("xpack.security.enabled is not set, and its default depends on the version");
  return { ...fact, value: !early };
}

function onProduct(product: Agent["product"], check: (agent: Agent) => ReturnType<Check>): Check {
  return on("search", (agent) => {
    if (!agent.product)
      throw new NotChecked("nothing tells Elasticsearch from OpenSearch, whose security defaults differ");
    return agent.product === product && check(agent);
  });
}

export const aclsEnabled: Rule = {
  name: "acls-enabled",
  level: "mandatory",
  summary: "ACLs, or a search cluster's security features, are on.",
  reason:
    "They are off by default in Consul, Nomad and Elasticsearch 7. Anyone who reaches the API can then read every secret, and on Nomad run anything.",
  fix: "Set `acl.enabled`, `global.acls.manageSystemACLs` or `xpack.security.enabled` to true, and leave OpenSearch's security plugin on.",
  checks: [
    on(["consul", "nomad"], ({ settings }) => mustBeOn(settings.get("acl.enabled", false), OPEN_API)),
    onProduct("elasticsearch", (agent) => mustBeOn(elasticSecurity(agent), OPEN_API)),
    on("search", (agent) => {
      const off = pluginOff(agent);
      return off && mustBeOff(off, `there is no TLS, and ${OPEN_API}`);
    }),
    guarded("acl", OPEN_API),
  ],
};

/** Intentions come as three types of resource. */
function allowsAllServices({ type, props }: Resource): boolean {
  if (type.endsWith(":Intention"))
    return props.sourceName === "*" && props.destinationName === "*" && props.action === "allow";
  if (
    props.name !== "*" ||
    !(type.endsWith(":ConfigEntryServiceIntentions") || props.kind === "service-intentions")
  )
    return false;
  const entry = orUnparsed(
    () => (props.configJson ? parseJson(scalar(props.configJson)) : props),
    () => undefined,
  );
  return valuesAt(entry, "sources")
    .flat()
    .some((source) => valuesAt(source, "name")[0] === "*" && valuesAt(source, "action")[0] === "allow");
}

export const aclDefaultDeny: Rule = {
  name: "acl-default-deny",
  level: "mandatory",
  summary: "A request without a token is denied.",
  reason:
    "Consul's `default_policy` is `allow` unless it is set, so turning ACLs on protects nothing by itself. Full rights for the anonymous user have the same effect.",
  fix: "Set `acl.default_policy` to `deny`, keep `acl.down_policy` off `allow`, and give the anonymous user no more than it needs.",
  checks: [
    on("consul", ({ settings }) => {
      const policy = settings.get("acl.default_policy", "allow");
      if (ifKnown(() => asFlag(settings.get("acl.enabled", false))) === false) return undefined;
      return (
        asText(policy).toLowerCase() === "allow" &&
        problem(policy, 'is "allow", so a request with no token can do nearly anything; set it to "deny"')
      );
    }),
    on("consul", ({ settings }) => {
      const policy = settings.get("acl.down_policy", "extend-cache");
      return (
        asText(policy).toLowerCase() === "allow" &&
        problem(
          policy,
          'is "allow", so every request passes while the servers are unreachable; set it to "extend-cache"',
        )
      );
    }),
    on("search", ({ settings }) => {
      const roles = settings.find("xpack.security.authc.anonymous.roles");
      return (
        roles &&
        asList(roles).includes("superuser") &&
        problem(roles, `includes superuser, so ${OPEN_API}; remove that role`)
      );
    }),
    on("consulResource", ({ resource }) => {
      const { tokenId, accessorId, policy } = resource.props;
      const granted = property(resource, policy === undefined ? "policies" : "policy");
      return (
        ANONYMOUS_TOKEN.test(scalar(tokenId ?? accessorId)) &&
        asList(granted).some((name) => MANAGEMENT_POLICY.test(name)) &&
        problem(
          granted,
          `gives global-management to the anonymous token, so ${OPEN_API}; attach a narrower policy`,
        )
      );
    }),
    on(
      "consulResource",
      ({ resource }) =>
        allowsAllServices(resource) &&
        problem(
          { owner: resource, name: "action", value: "allow" },
          'is "allow" from * to *, so any service can call any other; deny that pair, and allow the pairs that need it',
        ),
    ),
  ],
};

/** A client that gets its certificate from the servers also takes their word on verification. */
function hasAutomaticTls({ settings }: Agent): boolean {
  return ["auto_encrypt.tls", "auto_config.enabled"].some((key) => asFlag(settings.get(key, false)));
}

const rpcTls = ({ settings }: Agent, key: string): Fact =>
  settings.get([`tls.internal_rpc.${key}`, `tls.defaults.${key}`], false);

/** Checking the server's name implies TLS to it. */
function speaksTls(agent: Agent): boolean {
  const switches = [rpcTls(agent, "verify_outgoing"), rpcTls(agent, "verify_server_hostname")];
  return switches.some((fact) => ifKnown(() => asFlag(fact))) || asFlag(rpcTls(agent, "verify_outgoing"));
}

export const tlsEnabled: Rule = {
  name: "tls-enabled",
  level: "mandatory",
  summary: "Agents speak TLS, and servers ask their peers for a certificate.",
  reason:
    "Without it, tokens and data cross the network in the clear, and any host can take part in replication.",
  fix: "Consul: `verify_incoming` and `verify_outgoing`, or `global.tls.enabled`. Nomad: `tls.rpc` and `tls.http`. Search: TLS for transport and HTTP, with your own certificates.",
  checks: [
    on(
      "consul",
      (agent) =>
        !speaksTls(agent) && !hasAutomaticTls(agent) && mustBeOn(rpcTls(agent, "verify_outgoing"), PLAINTEXT),
    ),
    on("consul", (agent) => {
      const incoming = rpcTls(agent, "verify_incoming");
      // With no TLS at all, one finding says it.
      const said = incoming.absent || incoming.name === rpcTls(agent, "verify_outgoing").name;
      if (ifKnown(() => speaksTls(agent)) === false && said) return undefined;
      const found =
        ifKnown(() => isServer(agent)) !== false &&
        mustBeOn(incoming, "the server takes RPC from hosts that have no certificate");
      return found && isServer(agent) && found;
    }),
    ...["tls.rpc", "tls.http"].map((key) =>
      on("nomad", ({ settings }) => mustBeOn(settings.get(key, false), PLAINTEXT)),
    ),
    on("nomad", ({ settings }) =>
      mustBeOff(settings.get("tls.rpc_upgrade_mode", false), "the agent still takes RPC without TLS"),
    ),
    ...["transport", "http"].map((layer) =>
      onProduct("elasticsearch", ({ settings }) =>
        mustBeOn(settings.get(`xpack.security.${layer}.ssl.enabled`, false), PLAINTEXT),
      ),
    ),
    on("search", (agent) => {
      const { settings } = agent;
      const http = settings.get("plugins.security.ssl.http.enabled", false);
      // Where the plugin is not configured here, the installer's own configuration turns this on.
      const configured = settings.mentions(/^plugins\.security\.ssl\.(http\.|transport\.(pem|keystore))/);
      return configured && !pluginOff(agent) && mustBeOn(http, PLAINTEXT);
    }),
    on("search", ({ settings }) => {
      const demo = settings.find("plugins.security.allow_unsafe_democertificates");
      return (
        demo &&
        mustBeOff(demo, "certificates with published keys are trusted", "issue your own, and remove it")
      );
    }),
    on("consulResource", ({ resource }) => {
      const [address, scheme] = [property(resource, "address", ""), property(resource, "scheme")];
      if (!resource.type.startsWith("pulumi:providers:")) return undefined;
      const host = asText(address);
      const plain = host.startsWith("http://") || (!host.includes("://") && scheme.value === "http");
      const local = /^(http:\/\/)?(localhost|127\.[\d.]+|\[::1\])?(:\d+)?\/?$/.test(host);
      return (
        plain &&
        !local &&
        problem(
          host.startsWith("http://") ? address : scheme,
          "uses http, so the provider's token crosses the network in the clear; use https",
        )
      );
    }),
    guarded("tls", PLAINTEXT),
  ],
};

export const tlsServerName: Rule = {
  name: "tls-server-name",
  level: "mandatory",
  summary: "TLS connections check whose certificate they are shown.",
  reason:
    "Without the check, a client's certificate can pose as a server's, and receive all of the cluster's data and tokens. Elasticsearch's `certificate` mode passes, since it is the makers' own setup for transport.",
  fix: "Set `verify_server_hostname` to true, and remove the settings that skip verification.",
  checks: [
    on("consul", (agent) => {
      const fact = rpcTls(agent, "verify_server_hostname");
      if (ifKnown(() => speaksTls(agent)) === false && fact.absent) return undefined;
      const found = mustBeOn(fact, POSING);
      return found && (!fact.absent || !hasAutomaticTls(agent)) && found;
    }),
    on(
      "nomad",
      ({ settings }) =>
        ifKnown(() => asFlag(settings.get("tls.rpc", false))) !== false &&
        mustBeOn(settings.get("tls.verify_server_hostname", false), POSING),
    ),
    on("nomad", ({ settings }) => [
      mustBeOn(settings.get("consul.verify_ssl", true), UNVERIFIED),
      mustBeOff(settings.get("vault.tls_skip_verify", false), UNVERIFIED),
    ]),
    on("search", ({ settings }) => {
      const mode = settings.get("xpack.security.transport.ssl.verification_mode", "full");
      return (
        asText(mode).toLowerCase() === "none" &&
        problem(mode, "is none, so any host can join as a node; set it to full")
      );
    }),
    on("search", ({ settings }) => {
      const fact = settings.find(
        "transport.ssl.enforce_hostname_verification",
        "plugins.security.ssl.transport.enforce_hostname_verification",
      );
      return fact && mustBeOn(fact, "one node's certificate works from any host");
    }),
    on("consulResource", ({ resource }) =>
      mustBeOff(property(resource, "insecureHttps", false), UNVERIFIED, "remove it, and set caPem"),
    ),
  ],
};

export const gossipEncryption: Rule = {
  name: "gossip-encryption",
  level: "mandatory",
  summary: "Gossip is encrypted.",
  reason:
    "Otherwise any host that reaches the gossip port can join the pool and forge its messages. A configuration file on its own may leave the key out, since it is usually added at deployment.",
  fix: "Give every Consul agent and Nomad server the `encrypt` key. In Helm values, set `global.gossipEncryption`.",
  checks: [
    on(["consul", "nomad"], (agent) => {
      const { kind, settings } = agent;
      const key = settings.get(kind === "consul" ? "encrypt" : "server.encrypt");
      if (
        (kind === "nomad" && !isServer(agent)) ||
        isSet(key) ||
        asFlag(settings.get("auto_config.enabled", false))
      )
        return undefined;
      if (key.absent && agent.standalone) throw new NotChecked("the gossip key may be added at deployment");
      const fix = key.name.endsWith("autoGenerate")
        ? "set it to true, or name a secret"
        : "give it a key from the keygen command";
      return problem(
        { ...key, absent: false },
        `gives gossip no key, so any host that reaches its port can join; ${fix}`,
      );
    }),
    on("consul", ({ settings }) =>
      ["incoming", "outgoing"].map((way) =>
        mustBeOn(settings.get(`encrypt_verify_${way}`, true), `${way} gossip may be unencrypted`),
      ),
    ),
    guarded("gossipEncryption", "any host that reaches the gossip port can join"),
  ],
};

export const remoteScriptChecks: Rule = {
  name: "remote-script-checks",
  level: "mandatory",
  summary: "Consul runs no script check that is registered over its API.",
  reason: "With `enable_script_checks`, whoever can register a service can run commands on the agent's host.",
  fix: "Use `enable_local_script_checks`, which takes checks from the agent's own files only.",
  checks: [
    on("consul", ({ settings }) =>
      mustBeOff(
        settings.get("enable_script_checks", false),
        "a check registered over the HTTP API can run commands on the host",
        "use enable_local_script_checks instead",
      ),
    ),
  ],
};
