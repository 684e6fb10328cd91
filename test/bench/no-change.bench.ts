/** An update that changes nothing, beside an empty program and the least that any dynamic resource costs. */
import { loadavg } from "node:os";
import { join } from "node:path";
import { expect, test } from "vitest";
import { Project } from "../support/project";
import { ROOT, TestStack } from "../support/stack";
import { repeat, summary } from "./rollouts";

const RUNS = 7;

const cluster = (type: string, version: string) => (basePort: number) => `
  const { ${type} } = require("pulumi-quorum");
  const { local } = require("pulumi-quorum/local");
  new ${type}("servers", { platform: local({ basePort: ${basePort} }), version: "${version}" });`;

const PROGRAMS: Record<string, (basePort: number) => string> = {
  empty: () => "",
  "one bare dynamic resource": () => `
    const __provider = 'exports.handler = () => ({ create: async () => ({ id: "1" }), diff: async () => ({ changes: false }) })';
    new (class extends pulumi.CustomResource {})("pulumi-nodejs:dynamic:Resource", "bare", { __provider });`,
  "three Consul servers": cluster("ConsulCluster", "1.7.3"),
  "three Nomad servers": cluster("NomadCluster", "1.11.3"),
};

async function timed(work: () => Promise<unknown>) {
  const start = performance.now();
  await work();
  return performance.now() - start;
}

test.for(["Automation API", "pulumi up, JavaScript", "pulumi up, TypeScript"])("%s", async (way, context) => {
  const updates: (() => Promise<number>)[] = [];
  for (const body of Object.values(PROGRAMS)) {
    const typescript = way.endsWith("TypeScript");
    const project = await Project.create(context, {
      "Pulumi.yaml": `name: test\nruntime: { name: nodejs, options: { typescript: ${typescript} } }\n`,
    });
    project.link(ROOT);
    const text = body(project.basePort);
    if (way === "Automation API") {
      const program = `const pulumi = require("@pulumi/pulumi");\nmodule.exports = () => { ${text} };`;
      project.write({ "inline.cjs": program });
      const stack = await TestStack.create(join(project.directory, "inline.cjs"));
      context.onTestFinished(() => stack.dispose(), 120_000);
      updates.push(async () => (await stack.up({})).elapsedMs!);
    } else {
      const header = typescript
        ? 'import * as pulumi from "@pulumi/pulumi";\ndeclare const require: any;\npulumi.getStack();'
        : 'const pulumi = require("@pulumi/pulumi");';
      project.write({ [`index.${typescript ? "ts" : "js"}`]: `${header}\n${text}` });
      updates.push(() => timed(() => project.run("pulumi up --yes")));
    }
    await updates.at(-1)!();
  }
  const rounds = await repeat(async () => {
    const times: number[] = [];
    for (const update of updates) times.push(await update());
    return times;
  }, RUNS);
  expect(rounds).toHaveLength(RUNS);
  for (const [index, name] of Object.keys(PROGRAMS).entries()) {
    const ratio = summary(
      rounds.map((times) => times[index]! / times[0]!),
      2,
    );
    const ms = summary(rounds.map((times) => times[index]!));
    console.log(`| ${way} | ${name} | ${ms} ms | ${ratio} times | load ${loadavg()[0]!.toFixed(1)} |`);
  }
});
