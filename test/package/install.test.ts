/** The package as a user gets it: from a clone, from `npm pack` and from a git URL. */
import { execFile } from "node:child_process";
import { cpSync, mkdtempSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { promisify } from "node:util";
import { afterAll, beforeAll, expect, test } from "vitest";
import { Api } from "../support/api";
import { ROOT, TestStack } from "../support/stack";

const scratch = mkdtempSync(join(tmpdir(), "quorum package "));
const source = join(scratch, "source");

/** A shell as a user has it, without the variables of the npm script that runs these tests. */
async function sh(cwd: string, script: string, ...args: string[]) {
  const env = Object.fromEntries(
    Object.entries(process.env).filter(([key]) => !/^(npm_|NODE_ENV$|VITEST)/.test(key)),
  );
  env.PATH = env
    .PATH!.split(":")
    .filter((entry) => !entry.includes("node_modules"))
    .join(":");
  const options = { cwd, env: { ...env, npm_config_prefer_offline: "true" }, maxBuffer: 2 ** 26 };
  return (await promisify(execFile)("sh", ["-ec", script, "sh", ...args], options)).stdout;
}

beforeAll(async () => {
  const files = await sh(ROOT, "git ls-files -z --cached --others --exclude-standard");
  for (const file of files.split("\0").filter(Boolean)) cpSync(join(ROOT, file), join(source, file));
  await sh(
    source,
    "git init -q && git add -A && git -c user.name=test -c user.email=test@example.com commit -qm source",
  );
});

afterAll(() => rmSync(scratch, { recursive: true, force: true }));

test("a fresh clone starts, changes and stops", async ({ onTestFinished }) => {
  const clone = join(scratch, "clone");
  await sh(scratch, "git clone -q source clone");
  onTestFinished(async () => void (await sh(clone, "npm stop")), 120_000);
  await sh(clone, "npm start -- basePort=16000");

  const use = (command: string) => sh(clone, `. .quorum/env; ${command}`);
  expect((await use("consul members")).match(/alive/g)).toHaveLength(3);
  expect((await use("nomad server members")).match(/alive/g)).toHaveLength(3);
  const outputs = JSON.parse(await use("pulumi stack output --json --show-secrets"));
  for (const system of ["consul", "nomad"] as const) {
    expect(await new Api(system, outputs[system]).peers(outputs[system].members[2].address)).toHaveLength(3);
  }

  const config = () => readFileSync(join(clone, ".quorum/Pulumi.local.yaml"), "utf8");
  const before = config();
  await expect(sh(clone, "npm start -- servers=4")).rejects.toMatchObject({
    stdout: expect.stringContaining("use 3 or 5"),
  });
  await expect(sh(clone, "npm start -- server=5")).rejects.toThrow("is not a setting");
  expect(config()).toBe(before);

  await sh(clone, "npm start -- servers=5 logLevel=DEBUG");
  expect((await use("consul operator raft list-peers")).match(/true/g)).toHaveLength(5);
  expect(await use("nomad operator api /v1/agent/self </dev/null")).toContain('"LogLevel":"debug"');

  await sh(clone, "npm stop");
  await expect(new Api("consul", outputs.consul).peers(outputs.consul.address)).rejects.toThrow(
    "ECONNREFUSED",
  );
  expect(await sh(clone, "git status --porcelain")).toBe("");
});

test.for(["pack", "git"])("installed from %s, it forms a cluster", async (kind, { onTestFinished }) => {
  const packed = () => sh(ROOT, 'npm pack --silent --pack-destination "$1"', scratch);
  const spec =
    kind === "git"
      ? `git+file://${encodeURI(source)}`
      : join(scratch, (await packed()).trim().split("\n").at(-1)!);
  const stack = await TestStack.create("./index.js", {}, { standalone: true });
  onTestFinished(() => stack.dispose(), 120_000);
  writeFileSync(join(stack.directory, "package.json"), '{ "name": "user", "private": true }');
  await sh(stack.directory, 'npm install --no-audit --no-fund "$1" @pulumi/pulumi@3.248.0', spec);

  // Pulumi's TypeScript template still uses the classic module resolution, which ignores `exports`.
  writeFileSync(
    join(stack.directory, "index.ts"),
    `import { NomadCluster } from "pulumi-quorum";
     import { local } from "pulumi-quorum/local";
     export = () => {
       const { members, token, caCertificate } = new NomadCluster("nomad", { platform: local({ basePort: 16400 }), version: "1.11.3" });
       return { members, token, caCertificate };
     };`,
  );
  const flags = "--strict --skipLibCheck --target es2020 --module commonjs --moduleResolution node10";
  await sh(stack.directory, `"$1" ${flags} index.ts`, join(ROOT, "node_modules/.bin/tsc"));

  const { outputs } = await stack.up({});
  expect(await new Api("nomad", outputs as any).peers(outputs.members[0].address)).toMatchObject(
    Array.from({ length: 3 }, () => ({ Voter: true })),
  );
});
