/** `check .` on a repository: what it opens, what it merges, and what it says of the rest. */
import { spawnSync } from "node:child_process";
import { mkdirSync, readFileSync, symlinkSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, test } from "vitest";
import { ROOT } from "../support/stack";
import { budget, configMap, edit, hcl, save, SETTINGS, statefulSet, TOKEN, VALUES, yaml } from "./support";

const env = {
  ...process.env,
  XDG_CACHE_HOME: save({}),
  GITHUB_WORKSPACE: undefined,
  NODE_EXTRA_CA_CERTS: undefined,
};
const cli = (cwd: string, args: string[]) =>
  spawnSync(process.execPath, [join(ROOT, "dist/policy/cli.js"), ...args], { cwd, env, encoding: "utf8" });

const SAFE = hcl(SETTINGS.consul);
const consul = (changes: Record<string, unknown>) => hcl(edit(SETTINGS.consul, changes));
const UNSAFE = consul({ enable_script_checks: true });
const JOB = 'job "web" {\n  group "web" {\n    count = var.count\n  }\n}\n';

function run(files: Record<string, string | Buffer> | string, ...args: string[]) {
  const directory = typeof files === "string" ? files : save(files);
  const { status, stdout } = cli(directory, ["check", "--format=json", ...(args.length > 0 ? args : ["."])]);
  const report = JSON.parse(stdout);
  const blocking = report.findings
    .filter((each: any) => each.level === "mandatory" && !each.suppressed && !each.baseline)
    .map(({ file, line, rule }: any) => `${file}:${line} ${rule}`);
  return { ...report, status, blocking, judged: report.files.map(({ file }: any) => file) };
}

const lineOf = (text: string, words: string) =>
  text.split("\n").findIndex((line) => line.includes(words)) + 1;
const SCRIPT_CHECKS = `${lineOf(UNSAFE, "script_checks")} remote-script-checks`;

describe("a walk", () => {
  test("goes down, honours ignore files, and accounts for everything", () => {
    const result = run({
      ".gitignore": "build/\n*.local.hcl\n",
      ".pulumi-quorumignore": "/demo\n",
      "README.md": "bootstrap_expect = 2",
      "a/b/.gitignore": "!kept.local.hcl\n",
      "a/b/kept.local.hcl": UNSAFE,
      "a/mine.local.hcl": UNSAFE,
      "build/consul.hcl": UNSAFE,
      "demo/consul.hcl": UNSAFE,
      "node_modules/x/consul.hcl": UNSAFE,
      "redis/values.yaml": "replica: { replicaCount: 2 }",
      "web/broken.json": "{ nope",
      "web/job.hcl": JOB,
      "web/test.sh": "#!/bin/sh\nELASTIC_PASSWORD=test-password\ncurl http://elasticsearch:9200\n",
      "web/logo": Buffer.from([0, 1, 2]),
    });
    expect(result).toMatchObject({
      status: 1,
      errors: [],
      blocking: [`a/b/kept.local.hcl:${SCRIPT_CHECKS}`],
    });
    expect(result.skipped.map(({ file }: any) => file).sort()).toEqual(
      "README.md a/mine.local.hcl build demo node_modules redis/values.yaml web/broken.json web/job.hcl web/logo web/test.sh".split(
        " ",
      ),
    );
    expect(result.skipped.filter(({ unread }: any) => unread)).toEqual([]);
  });

  test("of a subdirectory obeys the repository's .gitignore, unless that lists the directory itself", () => {
    const directory = save({
      ".git/HEAD": "",
      ".gitignore": "old.hcl\nout/",
      "a/old.hcl": UNSAFE,
      "a/new.hcl": SAFE,
      "out/a.hcl": SAFE,
    });
    expect([run(directory, "a").judged, run(directory, "out").judged]).toEqual([
      ["a/new.hcl"],
      ["out/a.hcl"],
    ]);
  });

  test("fails on a broken file of ours, and on a directory with nothing of ours", () => {
    const broken = run({ "a.hcl": SAFE, "consul.d/acl.hcl": "acl {\n  enabled = \n}" });
    expect(broken).toMatchObject({ status: 2, judged: ["a.hcl"], errors: [{ file: "consul.d/acl.hcl" }] });
    expect(run({ "README.md": "" })).toMatchObject({ status: 2, errors: [{ file: "." }] });
  });

  test("a bad path costs the others nothing", () => {
    const directory = save({ "ok.hcl": UNSAFE });
    symlinkSync("loop.hcl", join(directory, "loop.hcl"));
    symlinkSync(".", join(directory, "self"));
    const named = run(directory, "loop.hcl", "ok.hcl/x", "ok.hcl");
    expect([named.status, named.errors.length, named.blocking]).toEqual([2, 2, [`ok.hcl:${SCRIPT_CHECKS}`]]);
    expect(run(directory)).toMatchObject({ status: 1, judged: ["ok.hcl"] });
  });

  test("a file that is named twice is judged once", () => {
    expect(run({ "a.hcl": UNSAFE }, ".", "./a.hcl", "a.hcl").blocking).toEqual([`a.hcl:${SCRIPT_CHECKS}`]);
  });

  test("one environment's manifests do not reach another's, and a Kustomize patch is no workload", () => {
    const files = (name: string, maxUnavailable: number) => ({
      [`${name}/set.yaml`]: yaml(statefulSet("consul")),
      [`${name}/rest.yaml`]: yaml(configMap({ "a.hcl": SAFE }), budget({ maxUnavailable })),
    });
    const result = run({
      ...files("dev", 3),
      ...files("prod", 1),
      "small/kustomization.yaml": "resources: [../prod]\npatches: [{ path: set.yaml }]",
      "small/set.yaml": yaml(statefulSet("consul", { "spec.volumeClaimTemplates": undefined })),
    });
    expect(result.blocking).toEqual([expect.stringMatching(/^dev\/rest.yaml:\d+ disruption-budget$/)]);
    expect(result.skipped).toContainEqual({
      file: "small/set.yaml",
      reason: expect.stringContaining("kustomize build"),
      unread: true,
    });
  });
});

describe("the summary", () => {
  const files = {
    "a/consul.hcl": SAFE,
    "b/acl.hcl": 'acl { default_policy = "deny" }',
    "notes.md": "",
    "c/main.tf": 'resource "helm_release" "consul" {\n  name = var.name\n}\n',
  };

  test("names what was judged, judged in part and skipped, in every format", () => {
    const directory = save(files);
    for (const format of ["text", "sarif", "github"]) {
      const { status, stdout } = cli(directory, ["check", "--format", format, "."]);
      expect(status).toBe(0);
      expect(stdout).toMatch(
        /Judged in full \(1\).*a\/consul.hcl.*Judged in part \(1\).*b\/acl.hcl: this is only a part.*c\/main.tf: .*terraform show.*notes.md: is prose/s,
      );
    }
  });

  test("--strict fails on a part or an unread file, until that is accepted", () => {
    const { "b/acl.hcl": part, "c/main.tf": code, ...rest } = files;
    const accepted = JSON.stringify({
      "not-checked": { suppress: [{ resource: "b", reason: "The rest is in the image." }] },
    });
    const statuses = [
      rest,
      { ...rest, "b/acl.hcl": part },
      { ...rest, "c/main.tf": code },
      { ...rest, "b/acl.hcl": part, ".pulumi-quorum.json": '{ "not-checked": "disabled" }' },
      { ...rest, "b/acl.hcl": part, ".pulumi-quorum.json": accepted },
    ].map((each) => run(each, "--strict", ".").status);
    expect(statuses).toEqual([0, 1, 1, 1, 0]);
  });

  test("an object of a kind that is not read does not pass for judged", () => {
    const command = ["consul", "agent", "-server"];
    const rollout = statefulSet("consul", {
      kind: "Rollout",
      "spec.template.spec.containers.0.command": command,
    });
    expect(run({ "a.yaml": yaml(rollout) }).partial).toMatchObject([{ file: "a.yaml" }]);
  });

  test("another program's file in a glob is skipped", () => {
    const directory = save({
      "consul.hcl": SAFE,
      "job.hcl": JOB,
      "redis.yaml": "replica: { replicaCount: 2 }",
    });
    const names = ["consul.hcl", "job.hcl", "redis.yaml"];
    expect(run(directory, ...names)).toMatchObject({
      status: 0,
      skipped: [{ file: "job.hcl" }, { file: "redis.yaml" }],
    });
    expect(run(directory, "--strict", ...names).status).toBe(1);
  });

  test("a name from a file makes no link in SARIF, and no workflow command", () => {
    const name = "[x](url)\n::stop-commands::a";
    const directory = save({
      "a,b.yaml": yaml(
        statefulSet("consul", { "metadata.name": name, "spec.replicas": 2 }),
        configMap({ "a.hcl": SAFE }),
      ),
    });
    const [{ results }] = JSON.parse(cli(directory, ["check", "--format=sarif", "."]).stdout).runs;
    expect(results[0].message.text).toContain(String.raw`StatefulSet/\[x\](url)`);
    const lines = cli(directory, ["check", "--format=github", "."]).stdout.trimEnd().split("\n");
    expect(
      lines.filter((line) => !/^::(error|warning) file=a%2Cb.yaml,line=\d+,title=|^::notice /.test(line)),
    ).toEqual([]);
  });
});

describe("one agent's files", () => {
  const { acl, tls, server, bootstrap_expect, ...base } = SETTINGS.consul;
  const parts = {
    "00-base.hcl": hcl(base),
    "acl.json": JSON.stringify({ acl }),
    "server.hcl": hcl({ server, bootstrap_expect }),
    "tls.hcl": hcl({ tls }),
    "log.hcl": 'log_level = "warn"',
  };

  test("are merged when a glob names them too, and the last one wins, at its own line", () => {
    expect(run(parts, ...Object.keys(parts))).toMatchObject({
      findings: [],
      skipped: [],
      merged: [Object.keys(parts).sort()],
    });
    const late = "# For now.\nui_config {\n  enabled = false\n}\nacl {\n  enabled = false\n}\n";
    expect(run({ ...parts, "zz.hcl": late }).blocking).toEqual(["zz.hcl:6 acls-enabled"]);
    expect(run(parts, "--merge=none", ".").blocking).not.toEqual([]);
  });

  test("a later fragment may make the agent a server", () => {
    expect(
      run({
        ...parts,
        "00-base.hcl": hcl({ ...base, server: false, acl, tls }),
        "acl.json": "{}",
        "tls.hcl": "",
      }).blocking,
    ).toEqual([]);
  });

  test("a fragment that either agent could have goes with its neighbours", () => {
    const { acl: own, ...rest } = SETTINGS.nomad;
    const result = run({ "a.hcl": hcl(rest), "acl.hcl": hcl({ acl: own }) });
    expect([result.blocking, result.merged]).toEqual([[], [["a.hcl", "acl.hcl"]]]);
  });

  test("a fragment that looks like another program's file is judged in the agent's directory", () => {
    const vault = 'vault {\n  address = "https://vault:8200"\n  tls_skip_verify = true\n}\n';
    const result = run({ "nomad.d/nomad.hcl": hcl(SETTINGS.nomad), "nomad.d/vault.hcl": vault });
    expect([result.blocking, result.partial]).toEqual([["nomad.d/vault.hcl:3 tls-server-name"], []]);
  });

  const open = { acl: undefined };
  const client = { server: undefined, bootstrap_expect: undefined };
  test.each<[string, string, string]>([
    ["two environments", consul(open), SAFE],
    ["two hosts", consul({ ...open, node_name: "a" }), consul({ node_name: "b" })],
    ["two hosts with no data_dir", consul({ ...open, data_dir: undefined }), consul({ data_dir: undefined })],
    ["a client and a server", consul({ ...open, ...client }), SAFE],
    [
      "Nomad's client and server",
      hcl(edit(SETTINGS.nomad, { ...open, server: undefined, client: { enabled: true } })),
      hcl(SETTINGS.nomad),
    ],
  ])("%s that share a folder do not hide each other's faults", (_, first, second) => {
    expect(run({ "a.hcl": first, "b.hcl": second })).toMatchObject({
      merged: [],
      blocking: ["a.hcl:1 acls-enabled"],
    });
  });

  test("each host gets the shared files, whose faults count once", () => {
    const result = run({
      "common.hcl": UNSAFE,
      "one.hcl": 'node_name = "one"',
      "two.hcl": 'node_name = "two"',
    });
    expect(result.merged).toEqual([
      ["common.hcl", "one.hcl"],
      ["common.hcl", "two.hcl"],
    ]);
    expect(result.blocking).toEqual([`common.hcl:${SCRIPT_CHECKS}`]);
  });
});

describe("Helm overlays", () => {
  const base = yaml(VALUES);
  const files = {
    "values.yaml": base,
    "values-prod.yaml": "server:\n  replicas: 5\n",
    "values-dev.yaml": "ui:\n  enabled: true\nglobal:\n  acls:\n    manageSystemACLs: false\n",
  };

  test.each([[["."]], [Object.keys(files)], [Object.keys(files).sort()]])(
    "each lies on the base alone, given %j",
    (paths) => {
      expect(run(files, ...paths).blocking).toEqual(["values-dev.yaml:5 acls-enabled"]);
    },
  );

  test("null removes a key, and an overlay may correct its base", () => {
    const even = yaml(edit(VALUES, { "server.replicas": 4 }));
    expect(run({ "values.yaml": even, "envs/prod/values.yaml": files["values-prod.yaml"] }).blocking).toEqual(
      [],
    );
    expect(run({ "values.yaml": base, "values-x.yaml": "global:\n  acls: null\n" }).blocking).toEqual([
      expect.stringContaining("acls-enabled"),
    ]);
  });

  test("another chart's values are no overlay, and --merge all takes the order given", () => {
    const directory = save({
      "values.yaml": base,
      "values-redis.yaml": "replica: { replicaCount: 2 }",
      "x.yaml": base,
      "y.yaml": "server: { replicas: 4 }",
    });
    expect(run(directory, "values.yaml", "values-redis.yaml").merged).toEqual([]);
    expect(run(directory, "--merge=all", "x.yaml", "y.yaml").blocking).toEqual(["y.yaml:1 voter-count"]);
    expect(run(directory, "--merge=all", "y.yaml", "x.yaml").blocking).toEqual([]);
  });
});

describe("suppressions", () => {
  const suppress = (...list: object[]) =>
    JSON.stringify({
      "remote-script-checks": { suppress: list.map((each) => ({ reason: "Only for the lab.", ...each })) },
    });
  const repository = (...list: object[]) =>
    save({ ".git/HEAD": "", "lab/consul.d/a.hcl": UNSAFE, ".pulumi-quorum.json": suppress(...list) });

  test.each([
    "lab/consul.d",
    "./lab/consul.d/",
    "lab/consul.d/a.hcl",
    "lab/*/*.hcl",
    "**/consul.d",
    "*.hcl",
    "{lab,dev}/**",
  ])("%s matches, from any directory", (resource) => {
    const directory = repository({ resource });
    expect(run(directory)).toMatchObject({ status: 0, notices: [] });
    expect(run(join(directory, "lab/consul.d"), "a.hcl").status).toBe(0);
  });

  test("one that is unused or expired is reported, and suppresses nothing", () => {
    const directory = repository(
      { resource: "lab/consul" },
      { resource: "lab/*.hcl" },
      { resource: "lab", expires: "2020-02-29" },
    );
    expect(run(directory)).toMatchObject({
      status: 1,
      notices: [
        expect.stringContaining("lab/consul is unused"),
        expect.stringContaining("unused"),
        expect.stringContaining("expired on 2020-02-29"),
      ],
    });
    expect(run(repository({ expires: "2999-01-01" })).status).toBe(0);
    expect(cli(repository({ expires: "2999-02-30" }), ["check", "."])).toMatchObject({
      status: 2,
      stderr: expect.stringContaining("needs a date"),
    });
  });
});

test("a baseline survives moved lines, and lets a new finding fail", () => {
  const directory = save({ ".git/HEAD": "", "a/consul.hcl": UNSAFE, "b/consul.hcl": UNSAFE });
  const write = (name: string, text: string) => writeFileSync(join(directory, name), text);
  const entries = () =>
    JSON.parse(readFileSync(join(directory, ".pulumi-quorum-baseline.json"), "utf8")).findings;
  expect(run(directory, "--update-baseline", ".").status).toBe(0);
  write("a/consul.hcl", `# Moved.\n\n${UNSAFE}`);
  expect([run(directory).status, run(join(directory, "a")).status]).toEqual([0, 0]);

  mkdirSync(join(directory, "c"));
  write("c/consul.hcl", UNSAFE);
  write("b/consul.hcl", SAFE);
  expect(run(directory)).toMatchObject({
    blocking: [`c/consul.hcl:${SCRIPT_CHECKS}`],
    notices: [expect.stringContaining("lists 1 finding")],
  });
  run(directory, "--update-baseline", "b");
  expect(entries()).toEqual([
    { file: "a/consul.hcl", rule: "remote-script-checks", setting: "enable_script_checks", count: 1 },
  ]);
});

test("--version prints the package's", () => {
  const { version } = JSON.parse(readFileSync(join(ROOT, "package.json"), "utf8"));
  expect(cli(".", ["--version"])).toMatchObject({ status: 0, stdout: `${version}\n` });
});

test("a broken fragment beside an agent's files is not taken for another program's", () => {
  const files = (directory: string) => ({
    [`${directory}/main.hcl`]: SAFE,
    [`${directory}/a.hcl`]: "ports {",
  });
  const reason = expect.stringContaining("not valid HCL");
  expect(run(files("agent.d"))).toMatchObject({ status: 2, errors: [{ message: reason }] });
  expect(run(files("etc")).skipped).toEqual([{ file: "etc/a.hcl", reason, unread: true }]);
});

test("a script that only talks to a cluster is searched for secrets if it is named", () => {
  const files = {
    "a.hcl": SAFE,
    "setup.sh": `#!/bin/sh\nexport CONSUL_HTTP_TOKEN=${TOKEN}\nconsul members\n`,
  };
  expect(run(files, "setup.sh").blocking).toEqual(["setup.sh:2 secrets-in-user-data"]);
  expect(run(files).blocking).toEqual([]);
});
