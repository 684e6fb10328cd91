/** The rules on joining, addresses, tokens and hardening, and the truth of what the messages say. */
import { describe, expect, test } from "vitest";
import {
  broken,
  configMap,
  CONTAINER,
  type Declared,
  edit,
  findings,
  hcl,
  messagesOf,
  PENDING,
  preview,
  type Program,
  rulesOf,
  script,
  SETTINGS,
  statefulSet,
  TOKEN,
  yaml,
} from "./support";

type Changes = Record<string, unknown>;

const agent = (program: Program, changes?: Changes) => hcl(edit(SETTINGS[program], changes));
const manifest = (program: Program, changes?: Changes, pod?: Changes) =>
  yaml(statefulSet(program, pod), configMap({ "agent.hcl": agent(program, changes) }));

const SECURE = {
  "xpack.security.enabled": true,
  "xpack.security.transport.ssl.enabled": true,
  "xpack.security.http.ssl.enabled": true,
};
const HOSTS = ["a", "b", "c"];
const node = (changes: Changes) =>
  yaml({
    ...SECURE,
    "node.name": "a",
    "network.host": "_site_",
    "discovery.seed_hosts": HOSTS,
    "cluster.initial_master_nodes": HOSTS,
    ...changes,
  });
const zen = (changes: Changes) =>
  node({
    "discovery.seed_hosts": undefined,
    "cluster.initial_master_nodes": undefined,
    "discovery.zen.ping.unicast.hosts": HOSTS,
    ...changes,
  });

const NO_NOMAD_JOIN = { "server.server_join": undefined };

test.each<[string, string, string[]]>([
  ["pods with no address to join", manifest("consul", { retry_join: undefined }), ["server-join"]],
  ["pods with an empty list to join", manifest("consul", { retry_join: [] }), ["server-join"]],
  [
    "user data with no address to join",
    script("consul", edit(SETTINGS.consul, { retry_join: undefined })),
    ["server-join"],
  ],
  [
    "pods that join by a flag",
    manifest("consul", { retry_join: undefined }, { [`${CONTAINER}.args`]: ["-retry-join=kv"] }),
    [],
  ],
  ["a file, whose agent may have that flag", agent("consul", { retry_join: undefined }), []],
  ["Nomad pods with no address and no Consul", manifest("nomad", NO_NOMAD_JOIN), ["server-join"]],
  [
    "Nomad pods that have a Consul",
    manifest("nomad", { ...NO_NOMAD_JOIN, consul: { address: "kv:8500" } }),
    [],
  ],
  ["Nomad on a machine, which may have a Consul", script("nomad", edit(SETTINGS.nomad, NO_NOMAD_JOIN)), []],
  [
    "Nomad told not to ask Consul",
    script("nomad", edit(SETTINGS.nomad, { ...NO_NOMAD_JOIN, consul: { server_auto_join: false } })),
    ["server-join"],
  ],

  ["Consul bound to loopback", agent("consul", { bind_addr: "127.0.0.1" }), ["loopback-address"]],
  ["Consul advertising ::1", agent("consul", { advertise_addr: "::1" }), ["loopback-address"]],
  ["Consul with its API on loopback", agent("consul", { client_addr: "127.0.0.1" }), []],
  [
    "Consul with all peers on loopback",
    agent("consul", { bind_addr: "127.0.0.1", retry_join: ["127.0.0.2:8301"] }),
    [],
  ],
  [
    "Nomad advertising localhost",
    agent("nomad", { advertise: { serf: "localhost:4648" } }),
    ["loopback-address"],
  ],
  [
    "Nomad with only its API on loopback",
    agent("nomad", {
      bind_addr: "127.0.0.1",
      addresses: { rpc: "10.0.0.5", serf: "10.0.0.5" },
    }),
    [],
  ],
  ["a Nomad client with its server block switched off", agent("nomad", { "server.enabled": false }), []],
  ["a search node", node({}), []],
  ["a search node without network.host", node({ "network.host": undefined }), ["loopback-address"]],
  [
    "a search node that publishes _local_",
    node({ "transport.publish_host": "_local_" }),
    ["loopback-address"],
  ],
  [
    "a search node with only its API on loopback",
    node({ "network.host": "localhost", "transport.host": "_site_" }),
    [],
  ],
  ["a search node on both", node({ "network.host": ["_local_", "_site_"] }), []],

  ["a founder with no master role", node({ "node.roles": ["data"] }), ["search-founders"]],
  ["a founder with node.master off", node({ "node.master": false }), ["search-founders"]],
  ["a data node that lists only others", node({ "node.roles": ["data"], "node.name": "d" }), []],

  ["no minimum_master_nodes", zen({}), ["search-discovery"]],
  ["a majority of three", zen({ "discovery.zen.minimum_master_nodes": 2 }), []],
  [
    "a minority of five",
    zen({ "discovery.zen.minimum_master_nodes": 2, "discovery.zen.ping.unicast.hosts": "a,b,c,d,e" }),
    ["search-discovery"],
  ],
  ["a release that ignores it", node({ "discovery.zen.minimum_master_nodes": 1 }), []],

  [
    "the management token as default",
    agent("consul", { "acl.tokens": { master: TOKEN, default: TOKEN } }),
    ["default-token"],
  ],
  [
    "the same under the old keys",
    agent("consul", { acl_master_token: TOKEN, acl_token: TOKEN.toUpperCase() }),
    ["default-token"],
  ],
  ["another token as default", agent("consul", { "acl.tokens": { master: TOKEN, default: "other" } }), []],
  [
    "two tokens that are not known",
    agent("consul", { "acl.tokens": { master: "ONE_TOKEN", default: "TWO_TOKEN" } }),
    [],
  ],
])("%s", async (_, text, rules) => {
  expect(await broken(text)).toEqual(rules);
});

test.each([
  ["host-commands", agent("consul", { disable_remote_exec: false })],
  ["host-commands", `${agent("nomad")}plugin "raw_exec" { config { enabled = true } }`],
  ["host-commands", `${agent("nomad")}plugin "docker" { config { allow_privileged = true } }`],
  ["tls-version", agent("consul", { "tls.defaults.tls_min_version": "TLSv1_1" })],
  ["tls-version", agent("nomad", { "tls.tls_min_version": "tls10" })],
  ["tls-version", node({ "xpack.security.http.ssl.supported_protocols": ["TLSv1.3", "TLSv1"] })],
  ["debug-endpoints", agent("nomad", { enable_debug: true })],
  ["any-origin", node({ "http.cors.enabled": true, "http.cors.allow-origin": "*" })],
  ["wildcard-delete", node({ "action.destructive_requires_name": false })],
])("%s is advice, case %#", async (rule, text) => {
  const found = await findings(text);
  expect(rulesOf(found, "advisory")).toContain(rule);
  expect(rulesOf(found)).toEqual([]);
});

describe("a message", () => {
  const said = async (rule: string, text: string, agentVersion?: string) =>
    messagesOf(await findings(text, { agentVersion }), rule);

  test("tells a missing setting from an empty or a wrong one", async () => {
    expect(await said("server-join", manifest("consul", { retry_join: undefined }))).toMatch(
      /^retry_join is not set, /,
    );
    expect(await said("server-join", manifest("consul", { retry_join: [] }))).toMatch(/ is empty, /);
    expect(await said("gossip-encryption", manifest("consul", { encrypt: undefined }))).toMatch(
      /^encrypt is not set, /,
    );
    expect(await said("gossip-encryption", manifest("consul", { encrypt: "" }))).toMatch(/ is empty, /);
    expect(await said("loopback-address", node({ "network.host": undefined }))).toMatch(
      /^network.host is not set and defaults to loopback/,
    );
  });

  test("names the keys that this Consul has", async () => {
    const plain = agent("consul", { tls: undefined });
    expect(await said("tls-enabled", plain, "1.11.11")).toMatch(/^verify_outgoing is not set/);
    expect(await said("tls-enabled", plain, "1.12.0")).toMatch(
      /^tls\.internal_rpc\.verify_outgoing is not set/,
    );
    const old = agent("consul", {
      tls: undefined,
      acl: undefined,
      verify_outgoing: true,
      acl_datacenter: "dc1",
    });
    expect(await said("tls-enabled", old)).toMatch(/^verify_incoming_rpc is not set/);
    expect(await said("tls-server-name", old)).toMatch(/^verify_server_hostname is not set/);
    expect(await said("acl-default-deny", old)).toMatch(/^acl_default_policy is not set/);
  });

  test("names nothing of Elasticsearch 7 to an older node", async () => {
    const text = zen({ "discovery.zen.ping.unicast.hosts": undefined, "node.master": true });
    const found = await findings(text, { agentVersion: "6.8.23" });
    expect(messagesOf(found, "search-discovery")).toContain("discovery.zen.ping.unicast.hosts is not set");
    expect(found.map(({ message }) => message).join()).not.toMatch(/seed_|node\.roles|initial_master/);
  });
});

describe("this package's own components", () => {
  const urn = (types: string, name: string) => `urn:pulumi:test::test::quorum:index:${types}::${name}`;
  const guard = (component: string, kind: string, props: object): Declared => {
    const type = `pulumi-nodejs:dynamic/quorum:${kind}`;
    return {
      type,
      name: "main-guard",
      urn: urn(`${component}$${type}`, "main-guard"),
      props,
    };
  };
  const config = (program: string, version: string, settings: object | string) => ({
    program,
    version,
    settings: typeof settings === "string" ? settings : JSON.stringify(settings),
  });
  const cluster = (settings: object | string) =>
    guard("ConsulCluster", "Guard", {
      system: "consul",
      platform: "aws",
      version: "1.21.4",
      access: { secrets: { token: TOKEN } },
      agentConfigs: { config: config("consul", "1.21.4", settings) },
    });

  test.each([
    [{ log_level: "debug" }, []],
    [{ enable_script_checks: true }, ["remote-script-checks"]],
    [{ acl: { default_policy: "allow" } }, ["acl-default-deny"]],
    [{ acl: { tokens: { default: TOKEN } } }, ["default-token"]],
  ])("are judged with the config %j", async (settings, rules) => {
    const found = await preview([cluster(settings)]);
    expect(found.map(({ rule }) => rule)).toEqual(rules);
    for (const finding of found)
      expect(finding).toMatchObject({
        urn: urn("ConsulCluster", "main"),
        message: expect.stringMatching(/^main: /),
      });
  });

  test("say when their config is not known", async () => {
    expect(messagesOf(await preview([cluster(PENDING)]), "not-checked")).toContain(
      "main: config is not known yet",
    );
  });

  test("have both of a pool's configs judged", async () => {
    const agentConfigs = {
      consulConfig: config("consul", "1.21.4", { enable_script_checks: true }),
      nomadConfig: config("nomad", "1.10.5", { vault: { tls_skip_verify: true } }),
    };
    const found = await preview([guard("NodePool", "PoolGuard", { agentConfigs })]);
    expect(found.map(({ message }) => message.split(" is ")[0]).sort()).toEqual([
      "main: enable_script_checks in consulConfig",
      "main: vault.tls_skip_verify in nomadConfig",
    ]);
  });

  test.each(["main", "main-guard"])(
    "are suppressed by the name %s, and an unused suppression is reported",
    async (resource) => {
      const suppress = [resource, "gone"].map((name) => ({ resource: name, reason: "Only in the lab." }));
      const found = await preview([cluster({ enable_script_checks: true })], {
        "remote-script-checks": { suppress },
      });
      expect(rulesOf(found)).toEqual([]);
      expect(found.map(({ message }) => message)).toEqual([
        expect.stringMatching(/^Suppressed \(Only in the lab\.\): main: /),
        expect.stringContaining("for gone is unused"),
      ]);
    },
  );
});
