import fc from "fast-check";
import { basename, join } from "node:path";
import { describe, expect, test } from "vitest";
import { check } from "../../policy/check";
import { readFileText } from "../../policy/read/file";
import { KINDS, NotOurs, Unrecognised } from "../../policy/read/file/reading";
import {
  broken,
  configMap,
  edit,
  findings,
  hcl,
  kubernetes,
  messagesOf,
  POD,
  preview,
  report,
  rulesOf,
  save,
  script,
  SETTINGS,
  statefulSet,
  VALUES,
  TOKEN,
  yaml,
} from "./support";

const CONSUL = "hashicorp/consul:1.21.4";
const notices = async (text: string, options?: object) =>
  messagesOf(await findings(text, options), "not-checked");
const tree = async (files: Record<string, string>) => (await check([save(files)])).findings;

function compose(names: string[], settings: object = SETTINGS.consul, more: object = {}) {
  const environment = { CONSUL_LOCAL_CONFIG: JSON.stringify({ ...settings, retry_join: names }) };
  return {
    services: Object.fromEntries(
      names.map((name) => [name, { image: CONSUL, command: "agent", environment, ...more }]),
    ),
  };
}

describe("a Compose file", () => {
  test("is one cluster of its services", async () => {
    expect(await findings(yaml(compose(["a", "b", "c"])))).toEqual([]);
    expect(await broken(yaml(compose(["a", "b"])))).toEqual(["bootstrap-expect", "voter-count"]);
    expect(await broken(yaml(compose(["a"], SETTINGS.consul, { deploy: { replicas: 3 } })))).toEqual([]);
  });

  test("may hold one server of a cluster on several hosts", async () => {
    expect(
      await broken(
        yaml(edit(compose(["a", "b", "c"]), { "services.b": undefined, "services.c": undefined })),
      ),
    ).toEqual([]);
  });

  test.each([
    [{ image: CONSUL }, "lone-server"],
    [{ image: CONSUL, command: "agent -server '-bootstrap-expect' ${COUNT:-2}" }, "voter-count"],
    [
      { image: CONSUL, entrypoint: ["sh", "-c", "N=2; consul agent -server -bootstrap-expect=$$N"] },
      "voter-count",
    ],
    [{ image: "hashicorp/nomad:1.10.5", command: ["agent", "-dev"] }, "lone-server"],
    [
      {
        image: "example/nomad:1.10.5",
        command: "agent",
        environment: ["NOMAD_LOCAL_CONFIG=server { enabled = true bootstrap_expect = 4 }"],
      },
      "voter-count",
    ],
    [{ image: "elasticsearch:8.18.2", environment: ["xpack.security.enabled=false"] }, "acls-enabled"],
    [
      { image: "opensearchproject/opensearch:2.19.1", environment: { DISABLE_SECURITY_PLUGIN: true } },
      "acls-enabled",
    ],
    [{ image: CONSUL, command: "agent -server", tmpfs: "/consul/data" }, "ephemeral-storage"],
  ])("with the service %j breaks %s", async (service, rule) => {
    expect(await broken(yaml({ services: { one: service } }))).toContain(rule);
  });

  test("is laid over its base if it is an override, or has a service with no image", async () => {
    const base = yaml(compose(["a", "b", "c"]));
    const unsafe = yaml({ services: { b: { command: "agent -enable-script-checks" } } });
    for (const name of ["compose.override.yaml", "compose.prod.yml"])
      expect(await tree({ "compose.yaml": base, [name]: unsafe })).toMatchObject([
        { rule: "remote-script-checks", file: expect.stringContaining(name), line: 3 },
      ]);
    const safe = yaml({ services: { b: { environment: { TZ: "UTC" } } } });
    expect(await tree({ "compose.yaml": base, "compose.override.yaml": safe })).toEqual([]);
  });

  test("shows what a service lacks at that service", async () => {
    const text = yaml(compose(["a", "b", "c"], edit(SETTINGS.consul, { acl: undefined })));
    expect((await findings(text)).map(({ line }) => text.split("\n")[line - 1])).toEqual([
      "  a:",
      "  b:",
      "  c:",
    ]);
  });

  test("counts all of its servers, though each would found a cluster alone", async () => {
    const hasty = edit(SETTINGS.consul, { bootstrap_expect: 1 });
    expect(await broken(yaml(compose(["a", "b", "c"], hasty)))).toEqual(["bootstrap-expect"]);
  });

  test("has the faults of its env_file once", async () => {
    const found = await tree({
      "compose.yaml": yaml({
        services: { a: { image: "opensearchproject/opensearch:2.19.1", env_file: "a.env" } },
      }),
      "a.env": "discovery.type=single-node\n",
    });
    expect(found.map(({ rule }) => rule)).toEqual(["lone-server"]);
  });

  test("takes the files that it mounts, and variables from beside it", async () => {
    const files = {
      "compose.yaml": yaml({
        services: {
          a: {
            image: CONSUL,
            command: "agent -bootstrap-expect=${COUNT}",
            volumes: ["./conf:/consul/config:ro"],
          },
        },
      }),
      ".env": "COUNT=4\n",
      "conf/a.hcl": `enable_script_checks = true\n${hcl(SETTINGS.consul)}`,
    };
    const found = (await tree(files)).map(({ rule, file }) => `${rule} ${basename(file)}`);
    expect(found.sort()).toEqual(["remote-script-checks a.hcl", "voter-count compose.yaml"]);
    expect(await broken(files["compose.yaml"])).toEqual([]);
    expect(await notices(files["compose.yaml"])).toContain("/consul/config is not shown");
  });

  test("does not take a setup job for a node", async () => {
    const setup = { image: "elasticsearch:8.18.2", command: "bash -c 'bin/elasticsearch-certutil ca'" };
    expect(await findings(yaml(edit(compose(["a", "b", "c"]), { "services.setup": setup })))).toEqual([]);
  });

  test.each([{ build: "./consul" }, { image: "example/my-elasticsearch-node" }, { image: "bitnami/consul" }])(
    "says that %j is not understood",
    async (service) => expect(await notices(yaml({ services: { one: service } }))).not.toBe(""),
  );

  test.each(KINDS)("is not passed under --kind %s", async (kind) => {
    expect(await broken(yaml({ services: { one: { image: CONSUL } } }), { kind })).toContain("lone-server");
  });
});

describe("a systemd unit", () => {
  const unit = (lines: string) => `[Unit]\nDescription=Agent\n\n[Service]\n${lines}\n`;

  test.each([
    ["ExecStart=/usr/bin/consul agent -dev", "lone-server"],
    [
      'Environment="FLAGS=-server -bootstrap-expect=2"\nExecStart=/usr/bin/consul agent $FLAGS',
      "voter-count",
    ],
    ["ExecStart=/usr/bin/nomad agent \\\n# two for now\n  -server -bootstrap-expect=2", "voter-count"],
    [
      "Environment=CONSUL_HTTP_SSL_VERIFY=false\nExecStart=nomad agent -config /etc/nomad.d",
      "tls-server-name",
    ],
    ["ExecStart=/opt/elasticsearch/bin/elasticsearch -Expack.security.enabled=false", "acls-enabled"],
    [`ExecStart=/usr/bin/docker run --rm --name %n ${CONSUL}`, "lone-server"],
  ])("with %j breaks %s", async (lines, rule) => {
    expect(await broken(unit(lines))).toContain(rule);
  });

  test.each([
    "start on runlevel [2345]\nscript\n  exec /usr/bin/consul agent \\\n    -server -bootstrap-expect 2\nend script\n",
    "[program:nomad]\ncommand = nomad agent -server -bootstrap-expect=2 -config /etc/nomad.d\n",
    `FROM ${CONSUL}\nCOPY a.hcl /consul/config\nCMD ["agent", "-server", "-bootstrap-expect=2"]\n`,
    '# For the unit.\nCONSUL_FLAGS="-server -bootstrap-expect=2"\n',
  ])("or the like, such as %j, is judged for its command line", async (text) => {
    expect(await broken(text)).toEqual(["voter-count"]);
  });

  test("is not blamed for files that it does not show", async () => {
    const text = unit("ExecStart=/usr/bin/consul agent -config-dir=/etc/consul.d");
    expect([await broken(text), await notices(text)]).toEqual([
      [],
      expect.stringContaining("/etc/consul.d is not shown"),
    ]);
  });

  test("takes its drop-ins and its environment file", async () => {
    const found = await tree({
      "consul.service": unit("EnvironmentFile=/etc/default/flags\nExecStart=consul agent -dev"),
      "consul.service.d/a.conf":
        "[Service]\nExecStart=\nExecStart=consul agent -config-dir=/etc/consul.d $FLAGS\n",
      flags: "FLAGS=-server -bootstrap-expect=4\n",
    });
    expect(rulesOf(found)).toEqual(["voter-count"]);
  });
});

describe("Ansible", () => {
  test.each([
    [{ consul_acl_enable: "no" }, "acls-enabled"],
    [{ consul_acl_enable: true, consul_acl_default_policy: "allow" }, "acl-default-deny"],
    [{ consul_tls_enable: false }, "tls-enabled"],
    [{ consul_encrypt_enable: false }, "gossip-encryption"],
    [{ consul_node_role: "bootstrap" }, "bootstrap-mode"],
    [{ consul_bootstrap_expect: true, consul_bootstrap_expect_value: 2 }, "voter-count"],
    [{ consul_config_custom: { enable_script_checks: true } }, "remote-script-checks"],
    [{ nomad_node_role: "both", nomad_bootstrap_expect: 4 }, "voter-count"],
    [{ nomad_tls_enable: true, nomad_verify_server_hostname: false }, "tls-server-name"],
    [{ nomad_version: "0.12.5" }, "known-bad-version"],
    [{ es_config: { "xpack.security.enabled": false } }, "acls-enabled"],
    [{ es_enable_transport_ssl: false }, "tls-enabled"],
  ])("%j breaks %s, wherever it is set", async (vars, rule) => {
    for (const file of [
      vars,
      [{ hosts: "all", vars, roles: ["some"] }],
      [{ hosts: "all", roles: [{ role: "some", ...vars }] }],
      [{ "ansible.builtin.include_role": { name: "some" }, vars }],
      { all: { children: { servers: { vars, hosts: { one: null } } } } },
    ])
      expect(await broken(yaml(file)), yaml(file)).toEqual([rule]);
  });

  test("a variable that is not set here may be set elsewhere", async () => {
    const text = yaml({ consul_node_role: "server", consul_acl_enable: "{{ secure | default('no') }}" });
    expect([await broken(text), await notices(text)]).toEqual([
      [],
      expect.stringContaining("consul_acl_enable"),
    ]);
  });

  test.each([
    {
      copy: {
        dest: "/etc/consul.d/consul.hcl",
        content: 'server = true\nbootstrap_expect = 2\nnode_name = "{{ name }}"',
      },
    },
    { shell: "nomad agent -server -bootstrap-expect 2 &" },
    { "community.docker.docker_container": { image: CONSUL, command: "agent -server -bootstrap-expect 2" } },
  ])("the task %j is followed", async (task) => {
    expect(await broken(yaml([{ hosts: "all", tasks: [{ block: [task] }] }]))).toContain("voter-count");
  });
});

describe("a Terraform plan", () => {
  type Planned = { type: string; values: object; unknown?: object; sensitive?: object; expressions?: object };
  const plan = (...list: Planned[]) => {
    const address = ({ type }: Planned) => `module.m.${type}.consul[0]`;
    const resources = list.map((each) => ({
      address: address(each),
      mode: "managed",
      type: each.type,
      values: each.values,
    }));
    const written = list.map(({ type, values, expressions }) => ({
      address: `${type}.consul`,
      expressions: { ...values, ...expressions },
    }));
    return JSON.stringify({
      format_version: "1.2",
      planned_values: { root_module: { child_modules: [{ resources }] } },
      resource_changes: list.map((each) => ({
        address: address(each),
        change: {
          after: each.values,
          after_unknown: { id: true, ...each.unknown },
          after_sensitive: each.sensitive,
        },
      })),
      configuration: { root_module: { module_calls: { m: { module: { resources: written } } } } },
    });
  };
  const template = {
    type: "aws_launch_template",
    values: { user_data: Buffer.from(script("consul")).toString("base64"), instance_market_options: [] },
  };
  const group = (values: object) => ({
    type: "aws_autoscaling_group",
    values: {
      min_size: 3,
      max_instance_lifetime: null,
      instance_refresh: [],
      launch_template: [{ version: "1" }],
      vpc_zone_identifier: ["a", "b"],
      ...values,
    },
    unknown: {
      desired_capacity: true,
      availability_zones: true,
      launch_template: [{ id: true, name: true }],
    },
    expressions: {
      launch_template: [
        {
          id: {
            references: [
              "aws_launch_template.consul[0].id",
              "aws_launch_template.consul[0]",
              "aws_launch_template.consul",
            ],
          },
        },
      ],
    },
  });

  test.each<[object, string[]]>([
    [{}, []],
    [{ min_size: 5 }, ["bootstrap-expect"]],
    [{ instance_refresh: [{ strategy: "Rolling" }] }, ["instance-replacement"]],
    [{ vpc_zone_identifier: ["a"] }, ["single-zone"]],
  ])("links a group with %j to its template", async (values, rules) => {
    expect(await broken(plan(template, group(values)))).toEqual(rules);
  });

  test.each<[Planned, string]>([
    [
      {
        type: "aws_security_group",
        values: {
          ingress: [{ protocol: "tcp", from_port: 8500, to_port: 8500, cidr_blocks: ["0.0.0.0/0"] }],
        },
      },
      "open-ports",
    ],
    [
      {
        type: "helm_release",
        values: { chart: "consul", values: [yaml(VALUES)], set: [{ name: "server.replicas", value: "2" }] },
      },
      "voter-count",
    ],
    [
      {
        type: "kubernetes_manifest",
        values: {
          manifest: statefulSet("consul", {
            "spec.volumeClaimTemplates": [],
            [`${POD}.containers.0.command`]: ["consul", "agent", "-dev"],
          }),
        },
      },
      "lone-server",
    ],
    [
      {
        type: "kubernetes_stateful_set_v1",
        values: {
          metadata: [{ name: "a" }],
          spec: [
            {
              replicas: "3",
              template: [
                {
                  spec: [
                    { container: [{ name: "a", image: CONSUL, args: ["agent", "-server", "-bootstrap"] }] },
                  ],
                },
              ],
            },
          ],
        },
      },
      "bootstrap-mode",
    ],
    [{ ...template, sensitive: { user_data: true } }, "secrets-in-user-data"],
    [
      {
        type: "aws_instance",
        values: {},
        unknown: { user_data: true },
        expressions: { user_data: { references: ["random_id.gossip_key.b64_std", "random_id.gossip_key"] } },
      },
      "secrets-in-user-data",
    ],
  ])("%j breaks %s", async (resource, rule) => {
    expect(await broken(plan(resource))).toContain(rule);
  });

  test.each<Planned>([
    { type: "aws_instance", values: { user_data: "0".repeat(40) } },
    { type: "google_compute_instance", values: { metadata_startup_script: script("consul") } },
  ])("says that the script of %j is not read", async (resource) => {
    expect(await notices(plan(resource))).toContain("boot script");
  });

  test("crashes on no value of the wrong type, and nor do the other structured files", async () => {
    const pathsOf = (value: unknown, prefix = ""): string[] =>
      typeof value === "object" && value !== null
        ? Object.entries(value).flatMap(([key, item]) =>
            key.includes(".") ? [] : [prefix + key, ...pathsOf(item, `${prefix}${key}.`)],
          )
        : [];
    const service = {
      volumes: ["./a:/a"],
      env_file: ["a"],
      extends: "b",
      networks: { a: { aliases: ["x"] } },
      configs: ["a"],
    };
    const play = {
      hosts: "all",
      vars: { consul_version: "1.21.4" },
      roles: [{ role: "consul" }],
      tasks: [{ copy: { dest: "/etc/consul.d/a.hcl", content: "" } }],
    };
    const samples = [JSON.parse(plan(template, group({}))), compose(["a", "b"], {}, service), [play]];
    const places = samples.flatMap((sample) => pathsOf(sample).map((path) => ({ sample, path })));
    await fc.assert(
      fc.asyncProperty(
        fc.constantFrom(...places),
        fc.jsonValue({ maxDepth: 2 }),
        async ({ sample, path }, value) => {
          const read = readFileText("input", JSON.stringify(edit(sample, { [path]: value })), undefined);
          await read.catch((error) =>
            expect(error.constructor.name).toMatch(/^(NotOurs|Unrecognised|ConfigError)$/),
          );
        },
      ),
      { seed: 16, numRuns: 500 },
    );
  });
});

describe("what is not ours", () => {
  test.each([
    [
      "values.yaml",
      "architecture: replication\nauth: { enabled: true }\nmaster: { count: 2 }",
      "another chart",
    ],
    ["consul/read.hcl", 'node_prefix "" {\n  policy = "read"\n}', "ACL policy"],
    ["nomad/ops.hcl", 'namespace "default" {\n  policy = "write"\n}', "ACL policy"],
    ["nomad/web.hcl", 'variable "n" {\n  type = number\n}\njob "web" {\n  count = var.n\n}', "Nomad job"],
    ["consul.d/web.json", '{"service": {"name": "web", "port": 80}}', "defines services"],
    ["consul/web.hcl", 'Kind = "service-defaults"\nName = "web"', "config entry"],
    ["vault.hcl", 'storage "consul" {\n  path = "vault"\n}\nui = true', "Vault"],
    ["consul.tf", "locals {\n  a = [for b in c : b]\n}", "terraform show -json"],
    ["input", 'resource "aws_instance" "consul" {\n  ami = var.ami\n}', "terraform show -json"],
    ["compose.yaml", "services:\n  db: { image: postgres }", "sets up no Consul"],
    ["web.service", "[Unit]\nAfter=consul.service\n[Service]\nExecStart=/usr/bin/web", "sets up no Consul"],
    ["site.yml", "- hosts: all\n  roles: [nginx]", "sets up no Consul"],
    [".env", "ELASTIC_PASSWORD=changeme\nSEARCH=elasticsearch\n", "file of variables"],
    ["build.sh", "#!/bin/sh\nmake\n", "sets up no Consul"],
  ])("%s is skipped with its reason", async (file, text, reason) => {
    const error = await readFileText(file, text, undefined).catch((thrown) => thrown);
    expect([error instanceof NotOurs, error.message]).toEqual([true, expect.stringContaining(reason)]);
  });

  test.each([
    ["consul.hcl", "datacenter: east\nserver = true\n", "not valid HCL at line 1"],
    ["a.hcl", "server = true\nbootstrap_expect = \n", "not valid HCL at line 2"],
    ["nomad.json", '{\n"server": {\n"enabled" true}}', "not valid JSON at line 3"],
    ["nomad.json", '{\n"server": {\n"enabled": yes}}', "not valid JSON at line 3"],
    ["opensearch.yml", "cluster.name = a\nnode.name: [\n", "not valid YAML at line"],
  ])("%s is ours and broken: %j", async (file, text, words) => {
    const error = await readFileText(file, text, undefined).catch((thrown) => thrown);
    expect([error instanceof Unrecognised, error.message]).toEqual([false, expect.stringContaining(words)]);
  });

  test("a broken file of another program is no error of ours", async () => {
    await expect(readFileText("tsconfig.json", '{\n// note\n"a": 1,}', undefined)).rejects.toThrow(
      Unrecognised,
    );
  });

  test.each(KINDS)("--kind %s passes no other text in silence", async (kind) => {
    for (const text of ["colour: blue\n", 'colour = "blue"\n', '{"colour": "blue"}', "Dear reader.\n"]) {
      const { errors, findings } = await report(text, { kind });
      expect(errors.length > 0 || messagesOf(findings, "not-checked") !== "", text).toBe(true);
    }
  });

  test("a key that the agent does not have is named", async () => {
    expect(await notices(hcl({ ...SETTINGS.consul, bootstrap_expcet: 3 }))).toContain("bootstrap_expcet");
  });
});

test("a search node's settings count as a file of variables", async () => {
  expect(await broken("cluster.name=logs\nxpack.security.enabled=false\n")).toEqual(["acls-enabled"]);
});

test("each of Nomad's consul blocks is judged", async () => {
  const text = (...blocks: object[]) =>
    hcl(SETTINGS.nomad) + blocks.map((consul) => hcl({ consul })).join("");
  expect(await broken(text({ name: "a", verify_ssl: false }, { name: "b", verify_ssl: true }))).toEqual([
    "tls-server-name",
  ]);
  expect(await broken(text({ verify_ssl: false }, { name: "b", verify_ssl: true }))).toEqual([
    "tls-server-name",
  ]);
  expect(await broken(text({ verify_ssl: true }, { name: "b", verify_ssl: true }))).toEqual([]);
});

test("a cluster split over StatefulSets is counted as a whole", async () => {
  const settings = configMap({ "a.hcl": hcl({ ...SETTINGS.consul, bootstrap_expect: 5 }) });
  const [a, b] = [3, 2].map((size) =>
    statefulSet("consul", {
      "metadata.name": `zone${size}`,
      "spec.replicas": size,
      "spec.template.metadata.labels.zone": `z${size}`,
    }),
  );
  expect(rulesOf(await preview([settings, a, b].map(kubernetes)))).toEqual([]);
  expect(rulesOf(await preview([settings, a].map(kubernetes)))).toEqual(["bootstrap-expect"]);
  const directory = save({ "a.yaml": yaml(a), "b.yaml": yaml(b), "c.yaml": yaml(settings) });
  expect(rulesOf((await check([directory])).findings)).toEqual([]);
  expect(rulesOf((await check([join(directory, "a.yaml"), join(directory, "c.yaml")])).findings)).toEqual([
    "bootstrap-expect",
  ]);
});

test.each([
  ["a YAML list", `cluster.name: a\nb: [${"1,".repeat(4_000_000)}]`],
  ["a YAML document", `cluster.name: a\nb:\n${"- 1\n".repeat(200_000)}`],
  ["a script", `#!/bin/sh\nconsul agent\n${"a;".repeat(4_000_000)}`],
  ["JSON", `{"bootstrap_expect": 3, "a": [${"{},".repeat(3_000_000)}{}]}`],
  ["a template", `server = true\n${"{{a}}".repeat(30_000)}`],
])("%s with too many parts is refused", async (_, text) => {
  expect((await report(text)).errors[0]?.message).toMatch(/more than \d+/);
});

test.each([
  [
    "loopback-address",
    { consul_node_role: "server", consul_bind_address: "127.0.0.1", consul_join: ["10.0.0.2"] },
  ],
  [
    "search-discovery",
    {
      es_version: "6.8.23",
      es_config: { "discovery.zen.ping.unicast.hosts": "a,b,c", "discovery.zen.minimum_master_nodes": 1 },
    },
  ],
])("a role's variables alone can break %s", async (rule, vars) => {
  expect(await broken(yaml(vars))).toEqual([rule]);
});

test("HCL is read under a JSON name, in a template or in Nomad's directory", async () => {
  const text = hcl(edit(SETTINGS.nomad, { "server.bootstrap_expect": 2 }));
  for (const files of [{ "a.json.j2": `region = "{{ region }}"\n${text}` }, { "nomad/a.json": text }])
    expect(rulesOf(await tree(files))).toEqual(["voter-count"]);
});

test.each([
  ["mirrors", "Server = {{ mirror }}/stable\n", false],
  ["values.yaml", "image:\n  repository: bitnami/consul\nreplicaCount: 2\n", true],
  ["stack.yaml", "eck-elasticsearch:\n  nodeSets:\n    - count: 2\n", true],
  ["consul-dnsmasq.conf.j2", "server=/{{ domain }}/127.0.0.1#8600\n", false],
  ["search.pp", "class { 'elasticsearch':\n  config => { 'cluster.name' => 'logs' },\n}\n", true],
  ["hosts.ini", "[all:vars]\nconsul_acl_enable=false\n", true],
])("%s is not judged, and the summary says whether it wants a verdict", async (name, text, unread) => {
  expect(await check([save({ [name]: text })])).toMatchObject({ files: [], skipped: [{ unread }] });
});

test.each([
  ["compose.yaml", "services:\n  a:\n    image: consul\n   command: [agent\n", "YAML at line 4"],
  ["a.hcl", "server = true\nacl {\n  enabled: true\n}\n", "HCL at line 3"],
])("a walk fails on the broken %s", async (name, text, words) => {
  expect((await check([save({ [name]: text })])).errors[0]?.message).toContain(words);
});

test.each([
  [
    "secrets-in-user-data",
    "boot.sh.tftpl",
    "#!/bin/sh\nset -e\ncd /\nconsul agent -token=${root_token}\n",
    4,
  ],
  [
    "secrets-in-user-data",
    "boot.sh",
    `#!/bin/sh\nset -e\ncd /\nCONSUL_HTTP_TOKEN=${TOKEN} consul members\n`,
    4,
  ],
  [
    "known-bad-version",
    "boot.sh",
    "#!/bin/sh\necho the nomad\nV=0.12.5\nyum install nomad-$V\nnomad agent -server\n",
    3,
  ],
  [
    "loopback-address",
    "a.service",
    "[Service]\nEnvironment=BIND=::1\nExecStart=consul agent -server -bind=${BIND} -join=a\n",
    3,
  ],
  [
    "tls-server-name",
    "nomad.hcl",
    'consul {\n  verify_ssl = false\n}\nconsul {\n  name = "b"\n  verify_ssl = true\n}\n',
    2,
  ],
])("%s in %s has the line that shows it (%#)", async (rule, name, text, line) => {
  expect((await tree({ [name]: text })).find((each) => each.rule === rule)?.line).toBe(line);
});

test("values that show no chart are Consul's in a directory of that name", async () => {
  const text = yaml({ server: { storage: "4Gi" } });
  expect(rulesOf(await tree({ "consul/values.yaml": text }))).toContain("acls-enabled");
  expect(await tree({ "argocd/values.yaml": text })).toEqual([]);
});

test("a directory of the host that a container is given is empty only if the script makes it", async () => {
  const run = `docker run -v /srv/consul:/consul/config ${CONSUL} agent -server\n`;
  expect(await broken(`#!/bin/sh\n${run}`)).toEqual([]);
  expect(await notices(`#!/bin/sh\n${run}`)).toContain("/srv/consul comes with the image");
  expect(await broken(`#!/bin/sh\nmkdir -p /srv/consul\n${run}`)).toContain("acls-enabled");
});

test("the unknown part of a path is shown as a star", async () => {
  const unit = "[Service]\nExecStart=/bin/consul agent -config-file=/{{ home }}/a.hcl\n";
  expect(await notices(unit)).toContain("/*/a.hcl is not shown");
});
