/** Turns the variables of the common Ansible roles into the settings that those roles write. */
import { isObject } from "../../../components/model/agent-config";
import { isEnterprise } from "../../../components/model/version";
import { type Fact, isExpression, isUnknown, scalar, UNKNOWN } from "../../model/fact";
import type { Resource } from "../../model/resource";
import { Settings, type System } from "../../model/settings";
import type { Agent, Build } from "../../model/subjects";
import { loadFile, lookUp } from "../layers";

export type Vars = Map<string, unknown>;

interface Role {
  system: System;
  /** Its variables, without their prefix, and the keys that they set. */
  keys: Record<string, string>;
  prefix: string;
  /** The keys that other variables decide, given a way to ask for a variable. */
  derive?(get: (name: string) => Fact | undefined): [string, Fact | undefined][];
}

const is = (fact: Fact | undefined, value: unknown): boolean => fact?.value === value;
const as = (fact: Fact | undefined, value: unknown): Fact | undefined =>
  fact && { ...fact, value: isUnknown(fact.value) ? UNKNOWN : value };
const same = (prefix: string, names: string): Record<string, string> =>
  Object.fromEntries(names.split(" ").map((name) => [name, prefix + name]));

/** A role makes a key of its own unless it is told not to. */
function gossipKey(enabled: Fact | undefined, key: Fact | undefined): Fact | undefined {
  return is(enabled, false) ? as(enabled, "") : key?.value ? key : as(enabled, UNKNOWN);
}

const ROLES: Role[] = [
  {
    system: "consul",
    prefix: "consul_",
    keys: {
      ...same("", "server bootstrap datacenter partition retry_join raft_protocol license_path"),
      ...same(
        "",
        "enable_script_checks enable_local_script_checks encrypt_verify_incoming encrypt_verify_outgoing",
      ),
      join: "retry_join",
      data_path: "data_dir",
      data_dir: "data_dir",
      bind_address: "bind_addr",
      advertise_address: "advertise_addr",
      client_address: "client_addr",
      acl_enable: "acl.enabled",
      acl_enabled: "acl.enabled",
      acl_default_policy: "acl.default_policy",
      acl_down_policy: "acl.down_policy",
      acl_token: "acl.tokens.default",
      acl_agent_token: "acl.tokens.agent",
      acl_master_token: "acl.tokens.initial_management",
    },
    derive: (get) => {
      const [role, tls, expect] = [
        get("node_role"),
        get("tls_enable") ?? get("tls_enabled"),
        get("bootstrap_expect"),
      ];
      const verify = (name: string): Fact | undefined =>
        is(tls, false) ? undefined : get(`tls_verify_${name}`);
      // The variable is a switch, with the count in another. Some roles take the count itself.
      const count = is(expect, true) ? get("bootstrap_expect_value") : is(expect, false) ? undefined : expect;
      return [
        ["server", as(role, !is(role, "client"))],
        ["bootstrap", is(role, "bootstrap") ? as(role, true) : undefined],
        ["bootstrap_expect", is(role, "client") || is(get("server"), false) ? undefined : count],
        ["encrypt", gossipKey(get("encrypt_enable"), get("raw_key"))],
        // The role has no other way to give an agent a key or a certificate.
        ["auto_config.enabled", as(is(tls, false) ? tls : get("encrypt_enable"), false)],
        ["auto_encrypt.tls", is(tls, false) ? tls : undefined],
        ["tls.defaults.verify_outgoing", verify("outgoing") ?? tls],
        ["tls.defaults.verify_incoming", is(verify("incoming"), false) ? undefined : verify("incoming")],
        ["tls.internal_rpc.verify_incoming", verify("incoming_rpc") ?? verify("incoming")],
        ["tls.internal_rpc.verify_server_hostname", verify("server_hostname")],
      ];
    },
  },
  {
    system: "nomad",
    prefix: "nomad_",
    keys: {
      ...same("", "data_dir region datacenter"),
      bind_address: "bind_addr",
      advertise_address: "advertise.serf",
      raft_protocol: "server.raft_protocol",
      acl_enabled: "acl.enabled",
      acl_enable: "acl.enabled",
      vault_tls_skip_verify: "vault.tls_skip_verify",
    },
    derive: (get) => {
      const [role, tls] = [get("node_role"), get("tls_enable") ?? get("tls_enabled")];
      const withTls = (name: string): Fact | undefined => (is(tls, false) ? undefined : get(name));
      return [
        ["server.enabled", as(role, !is(role, "client"))],
        ["server.bootstrap_expect", is(role, "client") ? undefined : get("bootstrap_expect")],
        [
          "server.encrypt",
          get("encrypt")?.value ? get("encrypt") : gossipKey(get("encrypt_enable"), undefined),
        ],
        ["tls.http", tls],
        ["tls.rpc", tls],
        ["tls.rpc_upgrade_mode", withTls("rpc_upgrade_mode")],
        ["tls.verify_server_hostname", withTls("verify_server_hostname")],
      ];
    },
  },
  {
    system: "search",
    prefix: "es_",
    keys: {
      data_dirs: "path.data",
      enable_http_ssl: "xpack.security.http.ssl.enabled",
      enable_transport_ssl: "xpack.security.transport.ssl.enabled",
      ssl_verification_mode: "xpack.security.transport.ssl.verification_mode",
    },
  },
  ...["elasticsearch_", "opensearch_"].map((prefix): Role => ({
    system: "search",
    prefix,
    keys: { network_host: "network.host", cluster_name: "cluster.name", node_name: "node.name" },
  })),
];

/** The variables that hold settings in the program's own words, as a map or as text. */
const OWN_WORDS = ["config", "configuration", "config_custom", "extra_config", "extra_options"];

/** Ansible's `bool` filter takes these too. */
function typed(value: unknown): unknown {
  return typeof value === "string" && /^(yes|no|on|off|true|false)$/i.test(value)
    ? /^(y|on|t)/i.test(value)
    : value;
}

/** One agent for each role whose variables say something that the rules can judge. */
export function agentsOfVars(owner: Resource, vars: Vars): Agent[] {
  return ROLES.flatMap(({ system, prefix, keys, derive }): Agent[] => {
    const get = (name: string): Fact | undefined => {
      const value = vars.get(prefix + name) ?? undefined;
      return value === undefined || value === ""
        ? undefined
        : {
            owner,
            name: prefix + name,
            value: typed(value),
            expression: isExpression(value) ? String(value) : undefined,
          };
    };
    const listed = Object.entries(keys).map(([name, key]): [string, Fact | undefined] => [key, get(name)]);
    const facts = [...listed, ...(derive?.(get) ?? [])].filter(([, fact]) => fact && !isObject(fact.value));
    const own = OWN_WORDS.flatMap((name) => get(name) ?? []);
    if (facts.length + own.length === 0 && !get("version")) return [];
    const settings = new Settings(system, owner);
    settings.hidden.push("the role's defaults and other variables are not shown");
    for (const [key, fact] of facts) if (fact) settings.set(key, fact);
    for (const { name: source, value } of own) {
      if (isObject(value)) settings.load(value, { owner, source });
      else loadFile(settings, { owner, source, text: scalar(value) });
    }
    const env = lookUp({ values: new Map() }, { owner });
    return [
      { ...buildOf(prefix, system, get), kind: system, resource: owner, settings, env, standalone: true },
    ];
  });
}

function buildOf(prefix: string, system: System, get: (name: string) => Fact | undefined): Build {
  const [written, edition] = [get("version"), get("enterprise")];
  const exact = /^v?(\d+\.\d+\.\d+)([-+]ent)?$/.exec(scalar(written?.value));
  const cause = `${prefix}version does not name a known release`;
  return {
    version: written && { ...written, value: exact?.[1] ?? UNKNOWN, cause },
    enterprise:
      is(edition, true) || (exact && isEnterprise(exact[0])) || (is(edition, false) ? false : undefined),
    product: system !== "search" ? undefined : prefix === "opensearch_" ? "opensearch" : "elasticsearch",
  };
}
