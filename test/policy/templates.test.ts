import fc from "fast-check";
import { join } from "node:path";
import { describe, expect, test } from "vitest";
import { check } from "../../policy/check";
import { UNKNOWN } from "../../policy/model/fact";
import { MAX_VARIANTS, render } from "../../policy/read/template/render";
import {
  broken,
  configMap,
  edit,
  findings,
  hcl,
  messagesOf,
  report,
  rulesOf,
  save,
  script,
  SETTINGS,
  statefulSet,
  VALUES,
  yaml,
} from "./support";

const DIALECTS = {
  tftpl: {
    print: (name) => `\${${name}}`,
    if: (name) => `%{ if ${name} ~}`,
    else: "%{ else ~}",
    end: "%{ endif ~}",
  },
  j2: {
    print: (name) => `{{ ${name} }}`,
    if: (name) => `{% if ${name} %}`,
    else: "{% else %}",
    end: "{% endif %}",
  },
  erb: {
    print: (name) => `<%= @${name} %>`,
    if: (name) => `<% if @${name} -%>`,
    else: "<% else -%>",
    end: "<% end -%>",
  },
  gotmpl: {
    print: (name) => `{{ .${name} }}`,
    if: (name) => `{{- if .${name} }}`,
    else: "{{- else }}",
    end: "{{- end }}",
  },
} satisfies Record<
  string,
  { print(name: string): string; if(name: string): string; else: string; end: string }
>;

const SEARCH = {
  "cluster.name": "logs",
  "node.name": "a",
  "node.roles": ["master"],
  "network.host": "_site_",
  "discovery.seed_hosts": ["a", "b", "c"],
  "cluster.initial_master_nodes": ["a", "b", "c"],
  "xpack.security.enabled": true,
  "xpack.security.transport.ssl.enabled": true,
  "xpack.security.http.ssl.enabled": true,
};
const service = (name: string) => ({
  image: "hashicorp/consul:1.21.4",
  command: ["agent", "-retry-join=a"],
  hostname: name,
  environment: { CONSUL_LOCAL_CONFIG: JSON.stringify(SETTINGS.consul) },
});
const cloudConfig = (settings: object) =>
  `#cloud-config\n${yaml({ write_files: [{ path: "/etc/consul.d/consul.hcl", content: hcl(settings) }] })}`;

/** Sound inputs, each with the way that it is written. */
const FORMATS: Record<string, [object, (value: any) => string]> = {
  "Consul's HCL": [SETTINGS.consul, hcl],
  "Nomad's HCL": [SETTINGS.nomad, hcl],
  "Consul's JSON": [SETTINGS.consul, (value) => JSON.stringify(value, null, 2)],
  "a search node's YAML": [
    Object.values(SEARCH),
    (values) => yaml(Object.fromEntries(Object.keys(SEARCH).map((key, at) => [key, values[at]]))),
  ],
  "Helm values": [VALUES, yaml],
  "a manifest": [statefulSet("consul"), (value) => yaml(value, configMap({ "a.hcl": hcl(SETTINGS.consul) }))],
  "a ConfigMap": [
    SETTINGS.consul,
    (value) => yaml(statefulSet("consul"), configMap({ "a.hcl": hcl(value) })),
  ],
  "a script": [SETTINGS.nomad, (value) => script("nomad", value)],
  "cloud-config": [SETTINGS.consul, cloudConfig],
  "a Compose file": [{ services: { a: service("a"), b: service("b"), c: service("c") } }, yaml],
  "Ansible variables": [
    {
      consul_node_role: "server",
      consul_bootstrap_expect: true,
      consul_bootstrap_expect_value: 3,
      consul_acl_enable: true,
      consul_tls_enable: true,
    },
    yaml,
  ],
};

const pathsOf = (value: unknown, prefix = ""): string[] =>
  typeof value === "object" && value !== null
    ? Object.entries(value).flatMap(([key, item]) => [prefix + key, ...pathsOf(item, `${prefix}${key}.`)])
    : [];

const named = (name: string, text: string) => check([join(save({ [name]: text }), name)]);
const texts = (name: string, text: string) => render(name, text).renderings.map((each) => each.text);

describe.each(Object.entries(FORMATS))("in %s", (_, [sound, write]) => {
  test("no value, replaced by an expression, adds a mandatory finding or an error", async () => {
    expect(await broken(write(sound))).toEqual([]);
    await fc.assert(
      fc.asyncProperty(
        fc.constantFrom(...pathsOf(sound)),
        fc.constantFrom(...Object.entries(DIALECTS)),
        fc.constantFrom("value", 'pick("a", b)'),
        fc.boolean(),
        fc.boolean(),
        async (path, [suffix, { print }], code, quoted, suffixed) => {
          const expression = print(suffixed ? code : "value");
          const text = write(edit(sound, { [path]: "hole" })).replace(/"hole"|hole/, () =>
            quoted ? `"${expression}"` : expression,
          );
          const result = await named(suffixed ? `input.${suffix}` : "input", text);
          // Without these, nothing shows what the file is.
          if (!/^(services|apiVersion|kind|global)$/.test(path)) expect(result.errors, text).toEqual([]);
          expect(rulesOf(result.findings), text).toEqual([]);
        },
      ),
      { seed: 16, numRuns: 80 },
    );
  });

  test("no damage by stray tags crashes a reader", async () => {
    const tags = Object.values(DIALECTS).flatMap((each) => [
      each.print("a"),
      each.if("a"),
      each.else,
      each.end,
    ]);
    const noise = fc.oneof(
      fc.constantFrom(
        ...tags,
        "{{",
        "{%",
        "<%",
        "${",
        "{% for a in b %}",
        "{{ range . }}",
        "{% raw %}",
        UNKNOWN,
      ),
      fc.constantFrom("\n", "- ", ": ", "[", "null", '"', "__proto__"),
    );
    await fc.assert(
      fc.asyncProperty(fc.array(fc.tuple(fc.nat(), fc.nat(12), noise), { maxLength: 4 }), async (changes) => {
        const text = changes.reduce((whole, [place, cut, inserted]) => {
          const at = place % whole.length;
          return whole.slice(0, at) + inserted + whole.slice(at + cut);
        }, write(sound));
        const { files, errors, skipped } = await report(text);
        expect(files.length + errors.length + skipped.length).toBeGreaterThan(0);
      }),
      { seed: 16, numRuns: 60 },
    );
  });
});

describe.each(Object.entries(DIALECTS))("a %s template", (suffix, tag) => {
  const rest = hcl(edit(SETTINGS.consul, { bootstrap_expect: undefined, server: undefined }));

  test("is judged along each branch, at the template's own line", async () => {
    const lines = [tag.if("large"), "bootstrap_expect = 5", tag.else, "bootstrap_expect = 2", tag.end];
    for (const name of [`input.${suffix}`, "input"]) {
      const result = await named(name, `server = true\n${lines.join("\n")}\n${rest}`);
      expect(result.findings).toMatchObject([
        { rule: "voter-count", line: 5, message: expect.stringContaining("line 2 is false") },
      ]);
    }
  });

  test("gives one condition one answer", async () => {
    const text = [
      tag.if("voter"),
      "server = true",
      tag.end,
      tag.if("voter"),
      "bootstrap_expect = 3",
      tag.end,
    ].join("\n");
    expect(texts(`a.${suffix}`, text)).toHaveLength(2);
  });

  test("names its own line in a syntax error", async () => {
    const { errors } = await named(
      `consul.hcl.${suffix}`,
      `${tag.if("a")}\nui = true\n${tag.end}\nserver = = true\n`,
    );
    expect(errors[0]?.message).toContain("not valid HCL at line 4");
  });

  test("may hide any setting in a line that is only an expression", async () => {
    const open = hcl(edit(SETTINGS.consul, { acl: undefined }));
    expect(rulesOf((await named(`a.${suffix}`, open)).findings)).toContain("acls-enabled");
    expect(rulesOf((await named(`a.${suffix}`, `${open}${tag.print("more")}\n`)).findings)).toEqual([]);
    // One within another block hides only that block's settings.
    const inner = `${open}ports {\n${tag.print("more")}\n}\n`;
    expect(rulesOf((await named(`a.${suffix}`, inner)).findings)).toContain("acls-enabled");
  });

  test("renders a secret into user data, and not the name of one", async () => {
    const judge = async (name: string) =>
      rulesOf((await named(`boot.sh.${suffix}`, `${script("nomad")}use "${tag.print(name)}"\n`)).findings);
    for (const name of ["root_token", "gossip_key", "consul_license", "admin_password"])
      expect(await judge(name), name).toEqual(["secrets-in-user-data"]);
    for (const name of ["token_parameter", "gossip_key_arn", "enable_gossip", "key_name", "region"])
      expect(await judge(name), name).toEqual([]);
  });
});

test("a token that a script fetches at boot is not rendered into it", async () => {
  const text = `${script("nomad")}root_token=$(fetch)\nuse "\${root_token}" "$\${NOMAD_TOKEN}"\n`;
  expect((await named("boot.sh.tpl", text)).findings.filter(({ level }) => level === "mandatory")).toEqual(
    [],
  );
});

test.each([
  "COUNT",
  "SERVER_COUNT",
  "__COUNT__",
  "@COUNT@",
  "%COUNT%",
  "<count>",
  "$COUNT",
  "${COUNT}",
  "{COUNT}",
  "{NUMBER-OF-SERVERS}",
  "SERVER-COUNT",
])("the placeholder %s is an unknown value, and the rest is judged", async (word) => {
  const unsafe = edit(SETTINGS.consul, { bootstrap_expect: "hole", enable_script_checks: true });
  for (const text of [hcl(unsafe), JSON.stringify(unsafe)]) {
    const found = await findings(text.replace('"hole"', () => word));
    expect(rulesOf(found)).toEqual(["remote-script-checks"]);
    expect(messagesOf(found, "not-checked")).toContain("bootstrap_expect is not known");
  }
});

test.each([
  ["a.j2", '[{% for h in hosts %}"{{ h }}"{% if not loop.last %},{% endif %}{% endfor %}]'],
  ["a.j2", "[\n{% for h in hosts %}\n  {{ h | to_json }},\n{% endfor %}\n]"],
  ["a.tftpl", '[%{ for h in hosts ~}"${h}",%{ endfor ~}]'],
  ["a.erb", '[<% @hosts.each do |h| %>"<%= h %>",<% end %>]'],
  ["a.tmpl", '[{{ range $i, $h := .Hosts }}{{ if $i }},{{ end }}"{{ $h }}"{{ end }}]'],
])("a loop in %s makes a list of unknown length: %j", async (name, list) => {
  for (const text of [
    yaml({ ...SEARCH, "cluster.initial_master_nodes": "hole" }).replace("hole", () =>
      list.replaceAll("\n", "\n  "),
    ),
    JSON.stringify({ ...SETTINGS.consul, retry_join: "hole" }).replace('"hole"', () => list),
  ]) {
    const { errors, findings, files } = await named(name, text);
    expect([errors, rulesOf(findings), files.length]).toEqual([[], [], 1]);
  }
});

test.each([
  ["{% if a %}1{% endif %}{% if not a %}2{% endif %}", ["1", "2"]],
  [
    "{% if r == 'a' %}1{% endif %}{% if r == \"b\" %}2{% endif %}{% if r != 'a' %}3{% endif %}",
    ["1", "23", "3"],
  ],
  ["{% if a and b | bool %}1{% elif b %}2{% else %}3{% endif %}", ["1", "2", "3", "3"]],
  ['{{ if eq .R "a" }}1{{ else if not (eq .R "a") }}2{{ end }}', ["1", "2"]],
  ["<% case @r when 1 %><% when 'a' %>1<% when 'b' %>2<% end %>", ["", "1", "2"]],
  ["<% unless @a %>1<% end %><% if @a %>2<% end %>", ["1", "2"]],
  ["{% raw %}{% if %}{% endraw %}{# note #}{% macro m() %}1{% endmacro %}", ["{% if %}"]],
])("%j renders as %j", (text, expected) => {
  expect(texts("a.j2", text).sort()).toEqual(expected);
});

test("past the limit of combinations, each branch is still judged, and the limit is stated", async () => {
  const options = Array.from(
    { length: 30 },
    (_, at) => `{% if a${at} %}\nnode_meta { k${at} = 1 }\n{% endif %}\n`,
  );
  const fault =
    "{% if b %}\nui = true\n{% elif c %}\nui = false\n{% else %}\nenable_script_checks = true\n{% endif %}\n";
  const found = await findings(hcl(SETTINGS.consul) + options.join("") + fault);
  expect(rulesOf(found)).toEqual(["remote-script-checks"]);
  expect(messagesOf(found, "not-checked")).toContain(
    `more than ${MAX_VARIANTS} ways, so each branch was judged`,
  );
});

test("a chart's own template is judged for what it states", async () => {
  const text = yaml(statefulSet("consul", { "spec.replicas": 2, "metadata.labels": "hole" }))
    .replace(" hole", '\n    {{- include "labels" . | nindent 4 }}')
    .replace("name: quorum", 'name: {{ template "name" . }}');
  const template = `{{- if .Values.enabled }}\n${text}---\n${yaml(configMap({ "a.hcl": hcl(edit(SETTINGS.consul, { bootstrap_expect: 2 })) }))}{{- end }}\n`;
  expect(await broken(template)).toEqual(["voter-count"]);
});

test.each([
  ["consul agent -encrypt=${key}", true, false],
  ['export CONSUL_HTTP_TOKEN="${mgmt}"', true, false],
  ["consul agent -encrypt=${value}", false, true],
  ["aws secretsmanager get-secret-value --secret-id ${gossip_key}", false, false],
])("%j is told to be a secret or not by its place", async (line, secret, notice) => {
  const { findings } = await named("a.tftpl", `#!/bin/bash\n${line}\nsystemctl start consul\n`);
  expect(rulesOf(findings).includes("secrets-in-user-data")).toBe(secret);
  expect(messagesOf(findings, "not-checked").includes("where a secret goes")).toBe(notice);
});

test("a loop over services leaves their number unknown", async () => {
  const command = "agent -server -bootstrap-expect=3 -retry-join=s{{ n }} -config-dir=/unseen";
  const text = `services:\n{% for n in all %}\n  s{{ n }}:\n    image: consul\n    command: ${command}\n{% endfor %}\n`;
  expect(await broken(text)).toEqual([]);
  expect(await broken(text.replace("=3", "=2"))).toEqual(["voter-count"]);
});

test("Ansible's header hides no settings", async () => {
  const text = `{{ ansible_managed | comment }}\n${hcl(edit(SETTINGS.consul, { acl: undefined }))}`;
  expect(await broken(text)).toContain("acls-enabled");
});

test("a template that is one jsonencode is judged for its literals", async () => {
  const text =
    '${jsonencode({\n  server = true,\n  "bootstrap_expect" : 2\n  data_dir = join("/", parts)\n})}\n';
  const { findings } = await named("consul.json.tftpl", text);
  expect(findings).toContainEqual(expect.objectContaining({ rule: "voter-count", line: 3 }));
});
