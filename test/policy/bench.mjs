// Measures how the pack and the check scale with the number of resources, and how fast the check starts.
// An argument picks one part: scaling, files, memory or start.
// Times are CPU time, which other work on the machine disturbs less than it does the clock. Linux only.
import { spawn, spawnSync } from "node:child_process";
import { once } from "node:events";
import { mkdirSync, mkdtempSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { createRequire } from "node:module";
import { tmpdir } from "node:os";
import { dirname, join, resolve } from "node:path";
import { promisify } from "node:util";

const require = createRequire(import.meta.url);
const grpc = require("@grpc/grpc-js");
const { Struct } = require("google-protobuf/google/protobuf/struct_pb");
const { AnalyzerClient } = require("@pulumi/pulumi/proto/analyzer_grpc_pb");
const proto = require("@pulumi/pulumi/proto/analyzer_pb");
const { parse, stringify } = require("yaml");

const root = resolve(import.meta.dirname, "../..");
const cli = join(root, "dist/policy/cli.js");
const fixture = (name) => join(import.meta.dirname, "fixtures", name);
const scratch = mkdtempSync(join(tmpdir(), "quorum-bench-"));
// Extra CA certificates slow Node's own start, which would flatter the ratios.
const env = { ...process.env, NODE_EXTRA_CA_CERTS: undefined, XDG_CACHE_HOME: join(scratch, "cache") };
const SIZE = Number(process.env.QUORUM_BENCH_SIZE ?? 10_000);
const verdict = (met) => (met ? "met" : "MISSED");

/** Every hundred objects hold one cluster with a fault: a StatefulSet, its ConfigMap and its budget. */
function objects(count) {
  const settings = readFileSync(fixture("consul.hcl"), "utf8");
  const workload = parse(readFileSync(fixture("manifest.yaml"), "utf8"));
  return Array.from({ length: count }, (_, index) => {
    const cluster = `cluster-${Math.floor(index / 100)}`;
    const labels = { app: cluster };
    const object = (apiVersion, kind, name, rest) => ({ apiVersion, kind, metadata: { name }, ...rest });
    if (index % 100 === 0) return object("v1", "ConfigMap", cluster, { data: { "agent.hcl": settings } });
    if (index % 100 === 1)
      return object("policy/v1", "PodDisruptionBudget", cluster, {
        spec: { maxUnavailable: 2, selector: { matchLabels: labels } },
      });
    if (index % 100 === 2) {
      const spec = structuredClone(workload.spec);
      spec.template.metadata = { labels };
      spec.template.spec.volumes[1] = { name: "settings", configMap: { name: cluster } };
      return object("apps/v1", "StatefulSet", cluster, { spec });
    }
    const name = `app-${index}`;
    return [
      object("v1", "ConfigMap", name, { data: { mode: "production" } }),
      object("v1", "Service", name, { spec: { selector: { app: name }, ports: [{ port: 80 }] } }),
      object("apps/v1", "Deployment", name, {
        spec: { template: { spec: { containers: [{ name, image: "nginx:1.27" }] } } },
      }),
      object("v1", "ServiceAccount", name),
    ][index % 4];
  });
}

/** Talks to a pack's process as the engine does: each resource, and then the stack. */
async function runPack(directory, count) {
  const launcher = require.resolve("@pulumi/pulumi/cmd/run-policy-pack");
  const child = spawn(process.execPath, [launcher, "127.0.0.1:0", "."], {
    cwd: directory,
    env,
    stdio: ["ignore", "pipe", "inherit"],
  });
  const [port] = await once(child.stdout, "data");
  const client = new AnalyzerClient(`127.0.0.1:${Number(port)}`, grpc.credentials.createInsecure());
  const fill = (message, object) => {
    const type = `kubernetes:${object.apiVersion.replace(/^v1/, "core/v1")}:${object.kind}`;
    const { name } = object.metadata;
    message.setType(type).setName(name).setUrn(`urn:pulumi:bench::bench::${type}::${name}`);
    return message
      .setProperties(Struct.fromJavaScript(object))
      .setOptions(new proto.AnalyzerResourceOptions());
  };
  const ask = async (method, request) =>
    (await promisify(client[method]).call(client, request)).getDiagnosticsList().length;
  const all = objects(count);
  let findings = 0;
  for (const object of all) findings += await ask("analyze", fill(new proto.AnalyzeRequest(), object));
  const stack = all.map((object) => fill(new proto.AnalyzerResource(), object));
  findings += await ask("analyzeStack", new proto.AnalyzeStackRequest().setResourcesList(stack));
  const [user, system] = readFileSync(`/proc/${child.pid}/stat`, "utf8").split(" ").slice(13, 15).map(Number);
  const kilobytes = Number(/VmHWM:\s*(\d+)/.exec(readFileSync(`/proc/${child.pid}/status`, "utf8"))[1]);
  client.close();
  child.kill();
  return { ms: (user + system) * 10, mb: kilobytes / 1024, findings };
}

const probe = join(scratch, "probe.cjs");
writeFileSync(
  probe,
  'process.on("exit", () => require("fs").writeSync(3, JSON.stringify(process.resourceUsage())));',
);

function runNode(args) {
  const { output, status, stderr } = spawnSync(process.execPath, ["--require", probe, ...args], {
    env,
    stdio: ["ignore", "pipe", "pipe", "pipe"],
    maxBuffer: 2 ** 28,
  });
  if (status === null) throw new Error(`node ${args.join(" ")} was aborted: ${stderr}`);
  const usage = JSON.parse(output[3]);
  return {
    ms: (usage.userCPUTime + usage.systemCPUTime) / 1000,
    mb: usage.maxRSS / 1024,
    findings: String(output[1]).match(/^\S+:\d+: /gm)?.length ?? 0,
    status,
  };
}

function runCheck(count) {
  const file = join(scratch, "objects.yaml");
  writeFileSync(
    file,
    objects(count)
      .map((object) => stringify(object))
      .join("---\n"),
  );
  return runNode([cli, "check", file]);
}

/** A repository of ten files to a service. One service in ten has a cluster's files, split and overlaid. */
function runWalk(count) {
  const repository = mkdtempSync(join(scratch, "repository-"));
  const text = (name) => readFileSync(fixture(name), "utf8");
  const ours = {
    "consul.d/consul.hcl": text("consul.hcl"),
    "consul.d/log.hcl": 'log_level = "warn"\n',
    "chart/values.yaml": text("values.yaml"),
    "chart/values-prod.yaml": "server:\n  replicas: 5\n",
    ...Object.fromEntries(
      ["nomad.json", "opensearch.yml", "manifest.yaml", "user-data.sh"].map((name) => [name, text(name)]),
    ),
  };
  const manifests = objects(100).slice(3, 11);
  const others = Object.fromEntries(
    manifests.map((object, index) => [`k8s/${index}.yaml`, stringify(object)]),
  );
  for (let service = 0; service < count / 10; service++) {
    const files = {
      "README.md": "# A service\n",
      "app.json": '{ "port": 80 }',
      ...(service % 10 ? others : ours),
    };
    for (const [name, content] of Object.entries(files)) {
      const file = join(repository, `service-${service}`, name);
      mkdirSync(dirname(file), { recursive: true });
      writeFileSync(file, content);
    }
  }
  return runNode([cli, "check", repository]);
}

/** Inputs just under the limit on size, each as costly to parse as its format allows. */
function largeInputs() {
  const fill = (start, piece, end = "") => start + piece.repeat(9_000_000 / piece.length) + end;
  const pod = { apiVersion: "v1", kind: "Pod", spec: { containers: [{ image: "consul:1.7.3" }] } };
  const named = (object, count) =>
    Array.from({ length: count }, (_, index) =>
      stringify({ ...object, metadata: { name: `n${index}` } }),
    ).join("---\n");
  return {
    "list.yaml": fill("cluster.name: a\nb: [", "1,", "1]"),
    "keys.yaml": fill("cluster.name: a\nb:\n", "- a: 1\n"),
    "documents.yaml": named(objects(100)[2], 5000),
    "pods.yaml": named(pod, 49_000),
    "objects.json": fill('{"bootstrap_expect": 3, "a": [', "{},", "{}]}"),
    "blocks.hcl": fill("bootstrap_expect = 3\n", "a{}"),
    "commands.sh": fill("#!/bin/sh\nconsul agent -server\n", "a;"),
    "lines.sh": fill("#!/bin/sh\nconsul agent -server\n", "\n"),
    "branches.hcl.j2": fill("bootstrap_expect = 3\n", "{% if a %}b = {{ c }}{% endif %}\n"),
  };
}

async function scaling(title, run, judged = true) {
  const [small, large] = [await run(SIZE / 10), await run(SIZE)];
  const ratio = large.ms / small.ms;
  const figures = `${small.ms.toFixed(0)} ms for ${SIZE / 10}, ${large.ms.toFixed(0)} ms for ${SIZE}, ${large.findings} findings`;
  const targets = judged ? ` (time ${verdict(ratio <= 12)}, memory ${verdict(large.mb < 300)})` : "";
  console.log(`${title}: ${figures}, ${ratio.toFixed(1)} times, peak ${large.mb.toFixed(0)} MB${targets}`);
}

const empty = join(scratch, "empty");
mkdirSync(empty);
writeFileSync(join(empty, "package.json"), '{ "version": "1.0.0" }');
writeFileSync(
  join(empty, "index.js"),
  `new (require(${JSON.stringify(require.resolve("@pulumi/policy"))}).PolicyPack)("empty", {
    policies: [{ name: "empty", description: "", validateResource() {}, validateStack() {} }],
  });`,
);

const wanted = (part) => [undefined, part].includes(process.argv[2]);
if (wanted("scaling")) {
  await scaling("A pack of one empty policy (baseline)", (count) => runPack(empty, count), false);
  await scaling("The pack", (count) => runPack(join(root, "policy"), count));
  await scaling("check", runCheck);
}
if (wanted("files")) await scaling("check on a repository of files", runWalk);
if (wanted("memory")) {
  for (const [name, text] of Object.entries(largeInputs())) {
    writeFileSync(join(scratch, name), text);
    const { ms, mb, status } = runNode([cli, "check", join(scratch, name)]);
    const outcome = status === 2 ? "refused" : "judged";
    console.log(
      `check ${(text.length / 1e6).toFixed(0)} MB of ${name}: ${outcome} in ${ms.toFixed(0)} ms, ${mb.toFixed(0)} MB (${verdict(mb < 500)})`,
    );
  }
}
if (wanted("start")) {
  const median = (runs) => runs.sort((a, b) => a - b)[4];
  const nothing = join(scratch, "nothing.js");
  writeFileSync(nothing, "");
  for (const name of [
    "nomad.json",
    "opensearch.yml",
    "values.yaml",
    "manifest.yaml",
    "consul.hcl",
    "user-data.sh",
  ]) {
    // Node's own start is measured between the checks, so that both meet the same load.
    const rounds = Array.from({ length: 9 }, () => {
      rmSync(env.XDG_CACHE_HOME, { recursive: true, force: true });
      const check = [cli, "check", fixture(name)];
      return [[nothing], check, check].map((args) => runNode(args).ms);
    });
    const [start, first, later] = [0, 1, 2].map((index) => median(rounds.map((round) => round[index])));
    const figures = (ms) =>
      `${ms.toFixed(0)} ms, ${(ms / start).toFixed(1)} times (${verdict(ms / start <= (name.endsWith(".hcl") ? 3 : 5))})`;
    console.log(
      `check ${name}: Node's own start ${start.toFixed(0)} ms; ${figures(later)}; with an empty code cache ${figures(first)}`,
    );
  }
}
rmSync(scratch, { recursive: true });
