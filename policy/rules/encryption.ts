/** Rules on TLS and on gossip encryption. */
import { asFlag, asText, type Fact, ifKnown, isSet, NotChecked, property } from "../model/fact";
import { isServer } from "../model/roles";
import type { Agent } from "../model/subjects";
import { asNamedIn } from "./releases";
import { mustBeOff, mustBeOn, on, problem, type Rule } from "./rule";
import { guarded, onProduct, pluginOff } from "./switches";

const PLAINTEXT = "traffic can be read and forged on the network";
const POSING = "any certificate from the CA, a client's included, passes as a server's";
const UNVERIFIED = "whoever answers at that address is trusted";

/** A client that gets its certificate from the servers also takes their word on verification. */
function hasAutomaticTls({ settings }: Agent): boolean {
  return ["auto_encrypt.tls", "auto_config.enabled"].some((key) => asFlag(settings.get(key, false)));
}

const rpcTls = (agent: Agent, key: string): Fact =>
  asNamedIn(agent, agent.settings.get([`tls.internal_rpc.${key}`, `tls.defaults.${key}`], false));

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
    on("nomad", ({ settings }) =>
      settings.each("consul.verify_ssl", true).map((fact) => mustBeOn(fact, UNVERIFIED)),
    ),
    on("nomad", ({ settings }) =>
      settings.each("vault.tls_skip_verify", false).map((fact) => mustBeOff(fact, UNVERIFIED)),
    ),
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
      const harm = "so gossip has no key, and any host that reaches its port can join";
      return key.name.endsWith("autoGenerate")
        ? problem(key, `is false, ${harm}; set it to true, or name a secret`)
        : problem(key, `is not set, ${harm}; give it a key from the keygen command`);
    }),
    on("consul", ({ settings }) =>
      ["incoming", "outgoing"].map((way) =>
        mustBeOn(settings.get(`encrypt_verify_${way}`, true), `${way} gossip may be unencrypted`),
      ),
    ),
    guarded("gossipEncryption", "any host that reaches the gossip port can join"),
  ],
};
