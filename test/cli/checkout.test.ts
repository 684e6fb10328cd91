/** A fresh clone, as the README leads through it. The cases share its clusters, and run in order. */
import { mkdtempSync, readdirSync, readFileSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { afterAll, beforeAll, expect, test } from "vitest";
import { Api } from "../support/api";
import { reservePorts } from "../support/ports";
import { processesBelow, Shell } from "../support/shell";
import { commitWorkingTree } from "../support/source";

const scratch = mkdtempSync(join(tmpdir(), "quorum checkout "));
const clone = new Shell(join(scratch, "clone"));
const home = join(clone.directory, ".quorum");
const cleanUps: (() => unknown)[] = [];
let basePort: number;

const use = async (command: string) => (await clone.run(`. .quorum/env && ${command}`)).stdout;
const config = () => readFileSync(join(home, "Pulumi.local.yaml"), "utf8");
const servers = () => processesBelow(home);
const locks = () =>
  readdirSync(join(home, "state"), { recursive: true, encoding: "utf8" }).filter((file) =>
    /locks\/.*\.json$/.test(file),
  );

async function expectVoters(count: number) {
  expect((await use("consul operator raft list-peers")).match(/true/g)).toHaveLength(count);
  expect((await use("nomad operator raft list-peers")).match(/true/g)).toHaveLength(count);
  expect(Object.keys(servers())).toHaveLength(2 * count);
}

beforeAll(async () => {
  await commitWorkingTree(join(scratch, "source"));
  await new Shell(scratch).run("git clone -q source clone");
  basePort = await reservePorts({ onTestFinished: (cleanUp: any) => void cleanUps.push(cleanUp) });
});

afterAll(() => {
  for (const pid of Object.values(servers())) process.kill(pid, "SIGKILL");
  for (const cleanUp of cleanUps) cleanUp();
  rmSync(scratch, { recursive: true, force: true, maxRetries: 10 });
});

test("npm start founds both clusters, and shows each plan once", async () => {
  const { text } = await clone.run(`npm start -- basePort=${basePort}`);
  expect(text.match(/Previewing update/g)).toHaveLength(1);
  // conda-forge's Consul is old, and `consulVersion` picks another.
  expect(text.match(/warn.*/gi)?.filter((line) => !/CVE-|warnings?(;.*|\s*)$/.test(line)) ?? []).toEqual([]);
  expect((await use("consul members")).match(/alive/g)).toHaveLength(3);
  expect((await use("nomad server members")).match(/alive/g)).toHaveLength(3);
  const outputs = JSON.parse(await use("pulumi stack output --json --show-secrets"));
  for (const system of ["consul", "nomad"] as const) {
    expect(await new Api(system, outputs[system]).peers(outputs[system].members[2].address)).toHaveLength(3);
  }
});

test("a setting that is refused does not stay", async () => {
  const before = config();
  expect(await clone.attempt("npm start -- servers=4")).toMatchObject({
    code: 1,
    stdout: expect.stringContaining("use 3 or 5"),
    text: expect.stringContaining("no setting was kept"),
  });
  expect(await clone.attempt("npm start -- server=5")).toMatchObject({
    code: 1,
    text: expect.stringContaining("is not a setting"),
  });
  expect(config()).toBe(before);
});

test("Ctrl-C ends npm start after the current step, and a second run meanwhile is refused", async () => {
  const before = servers();
  const first = clone.start("exec npm start -- logLevel=DEBUG");
  await first.shows(/Previewing update/);
  const second = await clone.attempt("npm start -- servers=7");
  expect(second).toMatchObject({ code: 1, text: expect.stringContaining("Another npm start") });

  await first.shows(/Updating \(local\)[^]*\brestart (consul|nomad)-\d/);
  first.ctrlC();
  const { code, text } = await first.finished;
  expect([code === 0, text]).toEqual([false, expect.stringContaining("to go on, run: npm start")]);
  expect(locks()).toEqual([]);
  await expectVoters(3);
  for (const system of ["consul", "nomad"]) {
    const untouched = Object.entries(servers()).filter(
      ([name, pid]) => name.startsWith(system) && before[name] === pid,
    );
    expect(untouched.length, text).toBeGreaterThan(0);
  }
  expect(config()).toContain("logLevel: DEBUG");
  expect(config()).not.toContain("servers");
});

test("plain pulumi up grows both clusters, and npm start does not slip a setting past it", async () => {
  const up = clone.start(". .quorum/env && pulumi config set servers 5 && pulumi up --yes");
  await up.shows(/Previewing update/);
  const before = config();
  const locked = await clone.attempt("npm start -- servers=7");
  expect(locked).toMatchObject({ code: 1, text: expect.stringContaining("Another update holds the stack") });
  expect(config()).toBe(before);

  const { code, text } = await up.finished;
  expect(code, text).toBe(0);
  expect(text).not.toMatch(/\$PATH|pending operation/);
  await expectVoters(5);
  expect(await use("nomad operator api /v1/agent/self </dev/null")).toContain('"LogLevel":"debug"');
});

test("after a refresh, a preview with the policy pack finds nothing to do", async () => {
  await use("pulumi refresh --yes --skip-preview");
  expect(await use("pulumi preview --expect-no-changes --policy-pack policy")).toContain("pulumi-quorum@v");
});

test("npm stop ends every server, and leaves the clone clean", async () => {
  const { consul } = JSON.parse(await use("pulumi stack output --json --show-secrets"));
  await clone.run("npm stop");
  await expect(new Api("consul", consul).peers(consul.address)).rejects.toThrow("ECONNREFUSED");
  expect(servers()).toEqual({});
  expect((await clone.run("git status --porcelain")).stdout).toBe("");
});
