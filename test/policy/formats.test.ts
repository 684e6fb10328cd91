/** Each fault in an agent's settings, in every format that can carry it. */
import { gzipSync } from "node:zlib";
import { describe, expect, test } from "vitest";
import {
  broken,
  CLIENT,
  configMap,
  CONTAINER,
  edit,
  findings,
  hcl,
  kubernetes,
  preview,
  type Program,
  rulesOf,
  script,
  SETTINGS,
  statefulSet,
  template,
  VALUES,
  yaml,
} from "./support";

const cloudConfig = (program: Program, file: object) =>
  `#cloud-config\n${yaml({ write_files: [{ path: `/etc/${program}.d/agent.hcl`, ...file }] })}`;
const base64 = (text: string | Buffer) => Buffer.from(text).toString("base64");
const inPod = (program: Program, settings: object) => [
  configMap({ "agent.hcl": hcl(settings) }),
  statefulSet(program),
];

const FORMATS: Record<string, (program: Program, settings: object) => Promise<string[]>> = {
  HCL: (_, settings) => broken(hcl(settings)),
  "HCL with a byte order mark and CRLF": (_, settings) =>
    broken(`\uFEFF${hcl(settings).replaceAll("\n", "\r\n")}`),
  "HCL with quoted values": (_, settings) => broken(hcl(settings).replace(/= (true|false|\d+)$/gm, '= "$1"')),
  JSON: (_, settings) => broken(JSON.stringify(settings)),
  "JSON with upper-case keys": (_, settings) =>
    broken(JSON.stringify(settings).replace(/"\w+":/g, (key) => key.toUpperCase())),
  manifest: (program, settings) => broken(yaml(...inPod(program, settings))),
  "manifest as a JSON list": (program, settings) =>
    broken(JSON.stringify({ apiVersion: "v1", kind: "List", items: inPod(program, settings) })),
  "container script": (program, settings) => {
    const text = `cat > /tmp/agent.json <<'EOF'\n${JSON.stringify(settings)}\nEOF\nexec ${program} agent -config${program === "consul" ? "-file" : ""} /tmp/agent.json`;
    return broken(yaml(statefulSet(program, { [`${CONTAINER}.command`]: ["/bin/sh", "-ec", text] })));
  },
  shell: (program, settings) => broken(script(program, settings)),
  "shell in gzip and base64": (program, settings) => broken(base64(gzipSync(script(program, settings)))),
  "cloud-config": (program, settings) => broken(cloudConfig(program, { content: hcl(settings) })),
  "cloud-config with a packed file": (program, settings) =>
    broken(cloudConfig(program, { encoding: "gz+b64", content: base64(gzipSync(hcl(settings))) })),
  MIME: (program, settings) =>
    broken(
      'Content-Type: multipart/mixed; boundary="EDGE"\nMIME-Version: 1.0\n\n--EDGE\nContent-Type: text/cloud-config\n\nhostname: one\n' +
        `--EDGE\nContent-Type: text/x-shellscript\nContent-Transfer-Encoding: base64\n\n${base64(script(program, settings))}\n--EDGE--\n`,
    ),
  "Pulumi StatefulSet": async (program, settings) =>
    rulesOf(await preview(inPod(program, settings).map(kubernetes))),
  "Pulumi StatefulSet declared first": async (program, settings) =>
    rulesOf(await preview(inPod(program, settings).reverse().map(kubernetes))),
  "Pulumi launch template": async (program, settings) =>
    rulesOf(await preview([template(script(program, settings))])),
};

const PARTITIONED = { ...CLIENT, license_path: "/etc/license" };

const FAULTS: [Program, Record<string, unknown>, string[]][] = [
  ["consul", {}, []],
  ["consul", CLIENT, []],
  ["consul", { bootstrap_expect: undefined }, []],
  ["consul", { bootstrap_expect: 1 }, ["bootstrap-expect"]],
  ["consul", { server: false }, ["bootstrap-expect"]],
  ["consul", { server: undefined }, ["bootstrap-expect"]],
  ["consul", { bootstrap_expect: undefined, bootstrap: true }, ["bootstrap-mode"]],
  ["consul", { acl: undefined }, ["acls-enabled"]],
  ["consul", { "acl.enabled": false }, ["acls-enabled"]],
  ["consul", { "acl.default_policy": undefined }, ["acl-default-deny"]],
  ["consul", { "acl.default_policy": "allow" }, ["acl-default-deny"]],
  ["consul", { "acl.down_policy": "allow" }, ["acl-default-deny"]],
  ["consul", { acl: undefined, acl_datacenter: "north", acl_default_policy: "deny" }, []],
  ["consul", { tls: undefined }, ["tls-enabled"]],
  ["consul", { "tls.internal_rpc.verify_incoming": false }, ["tls-enabled"]],
  ["consul", { "tls.https.verify_incoming": false }, []],
  ["consul", { "tls.defaults.verify_outgoing": undefined }, []],
  ["consul", { "tls.internal_rpc": undefined }, ["tls-server-name"]],
  ["consul", { tls: undefined, verify_incoming: true, verify_server_hostname: true }, []],
  ["consul", { tls: undefined, verify_incoming: true, verify_outgoing: true }, ["tls-server-name"]],
  ["consul", { ...CLIENT, tls: undefined, "auto_encrypt.tls": true }, []],
  ["consul", { encrypt: "" }, ["gossip-encryption"]],
  ["consul", { encrypt_verify_incoming: false }, ["gossip-encryption"]],
  ["consul", { enable_script_checks: true }, ["remote-script-checks"]],
  ["consul", { enable_local_script_checks: true }, []],
  ["consul", { data_dir: "/tmp/consul" }, ["ephemeral-storage"]],
  ["consul", { ...CLIENT, data_dir: "/tmp/consul" }, []],
  ["consul", { raft_protocol: 2 }, ["unsupported-setting"]],
  ["consul", { partition: "default" }, []],
  ["consul", { ...PARTITIONED, partition: "staging" }, []],
  ["consul", { ...PARTITIONED, partition: "Staging_1" }, ["partition-name"]],
  ["consul", { ...CLIENT, partition: "staging" }, ["partition-license"]],
  ["consul", { ...CLIENT, partition: "staging", "acl.tokens.agent": "AGENT_TOKEN" }, []],
  ["consul", { partition: "staging", license_path: "/etc/license" }, ["partition-on-server"]],
  ["nomad", {}, []],
  ["nomad", { server: undefined, "client.enabled": true }, []],
  ["nomad", { "server.bootstrap_expect": 1 }, ["bootstrap-expect"]],
  ["nomad", { "server.enabled": false, "client.enabled": true }, []],
  ["nomad", { "server.enabled": undefined, "client.enabled": true }, ["bootstrap-expect"]],
  ["nomad", { acl: undefined }, ["acls-enabled"]],
  ["nomad", { tls: undefined }, ["tls-enabled"]],
  ["nomad", { "tls.http": false }, ["tls-enabled"]],
  ["nomad", { "tls.rpc_upgrade_mode": true }, ["tls-enabled"]],
  ["nomad", { "tls.verify_server_hostname": undefined }, ["tls-server-name"]],
  ["nomad", { "consul.verify_ssl": false }, ["tls-server-name"]],
  ["nomad", { data_dir: "/dev/shm/nomad" }, ["ephemeral-storage"]],
];

describe.each(Object.entries(FORMATS))("%s", (_, judge) => {
  test("each fault draws its own rule and no other", async () => {
    for (const [program, changes, rules] of FAULTS) {
      const what = `${program} ${JSON.stringify(changes, (_key, value) => value ?? null)}`;
      expect.soft(await judge(program, edit(SETTINGS[program], changes)), what).toEqual(rules);
    }
  });

  test("an even count is found", async () => {
    expect(await judge("consul", edit(SETTINGS.consul, { bootstrap_expect: 4 }))).toContain("voter-count");
    expect(await judge("nomad", edit(SETTINGS.nomad, { "server.bootstrap_expect": 2 }))).toContain(
      "voter-count",
    );
  });
});

test.each([
  [{ enable_script_checks: true }, "remote-script-checks"],
  [{ acl: { enabled: false } }, "acls-enabled"],
  [{ acl_default_policy: "allow" }, "acl-default-deny"],
  [{ verify_server_hostname: false }, "tls-server-name"],
  [{ tls: { internal_rpc: { verify_incoming: false } } }, "tls-enabled"],
  [{ bootstrap_expect: 1 }, "bootstrap-expect"],
  [{ bootstrap: true }, "bootstrap-mode"],
])("extraConfig %j overrides the chart", async (extra, rule) => {
  expect(await broken(yaml(edit(VALUES, { "server.extraConfig": JSON.stringify(extra) })))).toEqual([rule]);
});

test("old keys are advice, unless the release has no newer ones", async () => {
  const text = hcl(
    edit(SETTINGS.consul, { tls: undefined, verify_incoming: true, verify_server_hostname: true }),
  );
  expect(rulesOf(await findings(text), "advisory")).toEqual(["deprecated-setting"]);
  expect(await findings(text, { agentVersion: "1.11.5" })).toEqual([]);
  expect(await broken(hcl(SETTINGS.consul), { agentVersion: "1.11.5" })).toEqual(["unsupported-setting"]);
});
