import { spawnSync } from "node:child_process";
import { existsSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { gzipSync } from "node:zlib";
import { describe, expect, test } from "vitest";
import { check } from "../../policy/check";
import { exitCode } from "../../policy/report";
import { built, ROOT } from "../support/stack";
import {
  budget,
  CLIENT,
  configMap,
  edit,
  GOSSIP_KEY,
  hcl,
  report,
  rulesOf,
  save,
  SETTINGS,
  statefulSet,
  TOKEN,
  yaml,
} from "./support";

const FIXTURES = join(__dirname, "fixtures");

const CACHE = save({});

function run(args: string[], input?: string, node: string[] = []) {
  return spawnSync(process.execPath, [...node, join(ROOT, "dist/policy/cli.js"), ...args], {
    cwd: FIXTURES,
    env: { ...process.env, XDG_CACHE_HOME: CACHE },
    encoding: "utf8",
    input,
  });
}

test.each([
  ["consul.hcl", "consul", []],
  ["nomad.json", "nomad", ["tls-server-name", "voter-count"]],
  ["values.yaml", "values", ["disruption-budget"]],
  ["manifest.yaml", "manifest", ["bootstrap-expect", "ephemeral-storage"]],
  ["user-data.sh", "userdata", ["acls-enabled", "tls-enabled", "voter-count"]],
  ["opensearch.yml", "search", ["acls-enabled", "search-founders"]],
])("%s is told from its content to be %s", async (name, kind, rules) => {
  const { files, findings } = await report(readFileSync(join(FIXTURES, name)));
  expect([files[0]?.kind, rulesOf(findings)]).toEqual([kind, rules]);
});

test("a kind in another letter case is still judged", async () => {
  const text = readFileSync(join(FIXTURES, "manifest.yaml"), "utf8").replace("StatefulSet", "statefulset");
  expect(rulesOf((await report(text)).findings)).toEqual(["bootstrap-expect", "ephemeral-storage"]);
});

describe("the command", () => {
  test("exits 0 when clean, 1 on a violation, and 2 on a file that it cannot read", () => {
    expect(run(["check", "consul.hcl"])).toMatchObject({
      status: 0,
      stdout: "Checked 1 file: 0 mandatory, 0 advisory, 0 suppressed.\n",
    });
    const line =
      "values.yaml:12: mandatory [disruption-budget] server.disruptionBudget.maxUnavailable is 3, so a node drain can evict 3 of 5 voters";
    expect(run(["check", "values.yaml"])).toMatchObject({ status: 1, stdout: expect.stringContaining(line) });
    expect(run(["check", "missing.hcl", "values.yaml"])).toMatchObject({
      status: 2,
      stdout: expect.stringContaining(line),
      stderr: "missing.hcl does not exist; check the path\n",
    });
  });

  test.each([
    [[]],
    [["check"]],
    [["check", "--format", "xml", "a"]],
    [["check", "--nope", "a"]],
    [["check", "--agent-version", "new", "a"]],
  ])("explains the usage %j", (args) => {
    const { status, stderr } = run(args);
    expect([status, stderr]).toEqual([2, expect.stringMatching(/^pulumi-quorum: /)]);
    expect(stderr).not.toContain("    at ");
  });

  test("--kind overrides the content, and - is standard input", () => {
    expect(run(["check", "-"], 'log_level = "info"').stderr).toContain("--kind");
    expect(
      JSON.parse(run(["check", "--kind", "Nomad", "--format=json", "-"], 'log_level = "info"').stdout).files,
    ).toEqual([{ file: "-", kind: "nomad" }]);
  });

  test("levels and suppressions come from a file, and show in SARIF", () => {
    const config = {
      all: "advisory",
      "ungated-rollout": "disabled",
      "disruption-budget": {
        enforcementLevel: "mandatory",
        suppress: [{ resource: "values.yaml", reason: "Only a test cluster." }],
      },
    };
    const { status, stdout } = run([
      "check",
      "--format",
      "sarif",
      "--config",
      join(save({ c: JSON.stringify(config) }), "c"),
      "values.yaml",
      "nomad.json",
    ]);
    const { version, runs } = JSON.parse(stdout);
    expect([status, version]).toEqual([0, "2.1.0"]);
    expect(runs[0].results.filter(({ level }: any) => level === "error")).toMatchObject([
      {
        ruleId: "disruption-budget",
        locations: [
          { physicalLocation: { artifactLocation: { uri: "values.yaml" }, region: { startLine: 12 } } },
        ],
        suppressions: [{ kind: "external", justification: "Only a test cluster." }],
      },
    ]);
    const used = runs[0].results.map(({ ruleId }: any) => ruleId);
    expect(used).not.toContain("ungated-rollout");
    expect(runs[0].tool.driver.rules.map(({ id }: any) => id)).toEqual(expect.arrayContaining(used));
  });

  test.each([
    [{ "voter-count": { suppress: [{ resource: "a" }] } }, "needs a reason"],
    [{ "voter-count": { suppress: [{ reason: " ".repeat(12) }] } }, "needs a reason"],
    [{ all: { suppress: [{ reason: "Every rule at once." }] } }, "suppress"],
    [{ "voter-cuont": "advisory" }, "voter-cuont"],
  ])("refuses the configuration %j", (config, words) => {
    expect(
      run(["check", "--config", join(save({ c: JSON.stringify(config) }), "c"), "consul.hcl"]),
    ).toMatchObject({ status: 2, stderr: expect.stringContaining(words) });
  });

  test.each([
    ["nomad.json", []],
    ["consul.hcl", []],
    ["values.yaml", ["yaml"]],
    ["user-data.sh", ["unbash"]],
  ])("loads for %s only the libraries %j", (file, libraries) => {
    const spy = join(
      save({
        "spy.cjs":
          'const fs = require("fs"), read = fs.readFileSync; fs.readFileSync = (...args) => (console.error(args[0]), read(...args));',
      }),
      "spy.cjs",
    );
    const { stderr } = run(["check", file], undefined, ["--require", spy]);
    expect(
      ["yaml", "unbash", "zod", "@pulumi"].filter((name) => new RegExp(`/${name}(/|\\.bundle)`).test(stderr)),
    ).toEqual(libraries);
  });
});

describe("several files", () => {
  test("a directory's agent files are merged, and a server's are kept apart from a client's", async () => {
    const directory = save({
      "consul.hcl": hcl(
        edit(SETTINGS.consul, { server: undefined, bootstrap_expect: undefined, acl: undefined }),
      ),
      "acl.json": JSON.stringify({ acl: SETTINGS.consul.acl }),
      "server.hcl": "server = true\nbootstrap_expect = 3\n",
      "client.hcl": hcl({ server: CLIENT.server, partition: "staging", license_path: "/license" }),
      "package.json": "{}",
    });
    expect(await check([directory])).toMatchObject({ findings: [], errors: [] });
    expect(rulesOf((await check([join(directory, "consul.hcl")])).findings)).toEqual(["acls-enabled"]);
  });

  test("a service definition is not taken for a whole agent", async () => {
    expect(rulesOf((await report('service {\n  name = "web"\n}\n')).findings)).toEqual([]);
  });

  test("manifests refer to each other, but not into another environment", async () => {
    const settings = configMap({ "a.hcl": hcl(SETTINGS.consul) });
    const loose = budget({ maxUnavailable: 2 });
    const split = save({ "a.yaml": yaml(statefulSet("consul")), "b.yaml": yaml(settings, loose) });
    const apart = save({
      "a.yaml": yaml(statefulSet("consul"), settings),
      "b.yaml": yaml(statefulSet("consul", { "spec.replicas": 5 }), loose),
    });
    expect(rulesOf((await check([join(split, "a.yaml"), join(split, "b.yaml")])).findings)).toEqual([
      "disruption-budget",
    ]);
    expect(rulesOf((await check([apart])).findings)).toEqual([]);
  });

  test("a broken document does not hide the others", async () => {
    const result = await report(`${readFileSync(join(FIXTURES, "manifest.yaml"))}---\na: [\n`);
    expect([exitCode(result), rulesOf(result.findings)]).toEqual([
      2,
      ["bootstrap-expect", "ephemeral-storage"],
    ]);
  });
});

describe("input that is refused", () => {
  const big = `#!/bin/sh\n${"#".repeat(10 * 1024 * 1024)}`;
  const doubling = Array.from(
    { length: 40 },
    (_, level) => `a${level + 1}: &a${level + 1} [*a${level}, *a${level}]\n`,
  ).join("");

  test.each<[string, string | Buffer, string]>([
    ["an empty file", "", "has no settings"],
    ["Kibana's settings", "server.host: 0.0.0.0\nxpack.security.enabled: false", "--kind"],
    ["another chart's values", "server: { replicas: 2 }\nrepoServer: { replicas: 2 }", "--kind"],
    ["HCL of very many values", `server = true\na = [${"1,".repeat(20_000)}]`, "write it as JSON"],
    ["very long HCL", `server = true\na = "${"x".repeat(2 ** 20)}"`, "1 MB"],
    ["prose", "Dear reader, this is a letter.", "--kind"],
    ["another program's settings", '{"name": "app", "version": "1"}', "--kind"],
    ["UTF-16", Buffer.from("server = true", "utf16le"), "save it as UTF-8"],
    ["cut gzip", gzipSync("#!/bin/sh\n").subarray(0, 14), "damaged gzip"],
    ["broken HCL", `server = true\nencrypt = "${GOSSIP_KEY}\n`, "not valid HCL at line 2"],
    ["broken JSON", `{"encrypt": ${GOSSIP_KEY}}`, "not valid JSON"],
    ["JSON with a comment", '// note\n{"server": true}', "not valid JSON"],
    ["broken YAML", `global:\n  token: "${TOKEN}\n x: [`, "not valid YAML"],
    ["a large file", big, "10 MB"],
    ["a large file in gzip", gzipSync(big), "10 MB"],
    [
      "a large file within cloud-config",
      `#cloud-config\n${yaml({ write_files: [{ path: "/a", encoding: "gz+b64", content: gzipSync(big).toString("base64") }] })}`,
      "10 MB",
    ],
    ["a script that doubles its text", `#!/bin/sh\na=x\n${"a=$a$a\n".repeat(40)}`, "10 MB"],
    ["deep HCL", "a {".repeat(101) + "}".repeat(101), "100 deep"],
    ["deep JSON", '{"a":'.repeat(5000) + "1" + "}".repeat(5000), "100 deep"],
    ["deep YAML", `a: ${"[".repeat(1_000_000)}`, "100 deep"],
    ["deep shell", `#!/bin/sh\n${"{ ".repeat(101)}true${"; }".repeat(101)}`, "100 deep"],
    ["very deep shell", `#!/bin/sh\necho ${"$(".repeat(50_000)}${")".repeat(50_000)}`, "100 deep"],
    [
      "deep settings in a ConfigMap",
      yaml(configMap({ "a.hcl": "acl {".repeat(101) }), statefulSet("consul")),
      "100 deep",
    ],
    ["YAML that contains itself", "a: &a [*a]", "100 deep"],
    ["YAML that doubles itself", `a0: &a0 [x]\n${doubling}`, "alias"],
  ])("%s", async (_, input, words) => {
    const result = await report(input);
    expect([exitCode(result), result.errors[0]?.message]).toEqual([2, expect.stringContaining(words)]);
    expect(JSON.stringify(result)).not.toMatch(new RegExp(`${GOSSIP_KEY.slice(0, 8)}|${TOKEN.slice(0, 8)}`));
  });

  test("nesting up to the limit is read", async () => {
    const texts = [
      `server = true\n${"a {".repeat(99)}${"}".repeat(99)}`,
      `cluster.name: a\nb: ${"[".repeat(99)}${"]".repeat(99)}`,
      `#!/bin/sh\n${"{ ".repeat(100)}true${"; }".repeat(100)}`,
    ];
    for (const text of texts) expect((await report(text)).errors).toEqual([]);
  });
});

test("the page of rules is current", () => {
  expect(readFileSync(join(ROOT, "docs/policy-rules.md"), "utf8"), "run npm run docs:policy").toBe(
    built("scripts/policy-docs").rulesPage(),
  );
});

/** Labelled samples from outside the project are judged too, where they lie beside it. */
const SAMPLES = join(ROOT, "../shared/cases");
const REASONS = {
  "acl-default-allow": "acl-default-deny",
  "bootstrap-expect-on-client": "bootstrap-expect",
  "bootstrap-on-every-server": "bootstrap-mode",
  "budget-allows-quorum-loss": "disruption-budget",
  "even-voters": "voter-count",
  "expect-above-replicas": "bootstrap-expect",
  "hostname-unverified": "tls-server-name",
  "joiner-founds-cluster": "joiner-founds-cluster",
  "literal-gossip-key": "secrets-in-user-data",
  "masters-on-emptydir": "ephemeral-storage",
  "partition-mismatch": "partition-mismatch",
  "partition-on-server": "partition-on-server",
  "partition-without-enterprise": "partition-support",
  "script-checks": "remote-script-checks",
  "single-node-with-founders": "search-discovery",
} as Record<string, string>;

const LABELS = join(SAMPLES, "expected.json");

test.each(existsSync(LABELS) ? Object.keys(JSON.parse(readFileSync(LABELS, "utf8"))) : [])(
  "the sample %s",
  async (name) => {
    const [, verdict, what = "", kind] = /^(\w+)-([\w-]*)\.(\w+)\./.exec(name)!;
    // The name gives the kind away, so the text is checked under another.
    const { files, findings, errors } = await report(readFileSync(join(SAMPLES, name)));
    expect([files[0]?.kind ?? "other", errors]).toEqual([kind, []]);
    expect(rulesOf(findings)).toEqual(
      verdict === "safe" ? [] : expect.arrayContaining([REASONS[what] ?? expect.any(String)]),
    );
  },
);
