/** The `local` platform's own logic, with a shell script for a server. test/faults runs it with real ones. */
import { execFileSync, spawn, spawnSync } from "node:child_process";
import { once } from "node:events";
import {
  existsSync,
  mkdirSync,
  mkdtempSync,
  readFileSync,
  rmSync,
  truncateSync,
  writeFileSync,
} from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import fc from "fast-check";
import { expect, onTestFinished, test, vi } from "vitest";
import { clusterScript, FOREIGN_DATA } from "../../../../components/model/cluster-mark";
import { BlindError } from "../../../../components/model/errors";
import { BLOCKS, firstWorkerPort } from "../../../../components/platforms/local/pool-layout";
import { isFree } from "../../../../components/platforms/local/runtime/ports";
import { terminate } from "../../../../components/platforms/local/runtime/processes";
import { connect } from "../../../../components/platforms/local/runtime/servers";
import { hideValues } from "../../../../components/platforms/local/runtime/trial";
import { reservePorts } from "../../../support/ports";
import { ROOT } from "../../../support/stack";

const access = { secrets: { token: "", recoveryToken: "" } };
const sealed = { format: 1, phase: "sealed", ledVersion: "1.0.0", revision: "a" };

/** It crashes for as long as `crashes` in its configuration exceeds its starts. Then it holds a file of its state open. */
const SERVER = `#!/bin/sh
[ "$1" != version ] || exec echo v1.0.0
echo start >>starts
[ "$(wc -l <starts)" -gt "$(cat config/crashes)" ] || { echo "it crashed"; exit 2; }
mkdir -p data/raft
exec 3>>data/raft/log
while :; do sleep 0.05; done
`;

function folder() {
  const path = mkdtempSync(join(tmpdir(), "quorum-unit-"));
  onTestFinished(() => rmSync(path, { recursive: true, force: true }));
  return path;
}

async function cluster() {
  const bin = folder();
  writeFileSync(join(bin, "server"), SERVER, { mode: 0o755 });
  vi.stubEnv("PATH", `${bin}:${process.env.PATH}`);
  const directory = folder();
  const firstPort = await reservePorts({ onTestFinished });
  const location = {
    id: "0123abcd",
    directory,
    label: "c",
    program: "server",
    args: ["-config={member}/config"],
    stateDir: "raft",
    firstPort,
    ports: [{ name: "api" }],
  };
  const open = (revision = "a", crashes = 0, more = {}) => {
    const files = { crashes: String(crashes) };
    const template = {
      revision,
      version: "1.0.0",
      files,
      secretFiles: {},
      placements: [],
      extraArgs: [],
      env: {},
    };
    return connect({ location, access, template: { ...template, ...more } });
  };
  const home = join(directory, "c-0123abcd");
  await (await open().lease()).release();
  onTestFinished(() => open().halt([]));
  const member = (...path: string[]) => join(home, "c-0", ...path);
  const machine = async (backend = open()) => (await backend.list())[0];
  const started = () => vi.waitFor(() => expect(existsSync(member("data/raft/log"))).toBe(true), 20_000);
  const starts = () => readFileSync(member("starts"), "utf8").split("\n").length - 1;
  const found = async () => {
    const backend = open();
    await backend.add();
    await started();
    await backend.writeRecord(sealed);
    await backend.close();
  };
  return { open, location, home, member, machine, started, starts, found };
}

test("the record is written only over the one that was read", async () => {
  const backend = (await cluster()).open();
  await backend.writeRecord(sealed, { phase: "missing" });
  const read = await backend.readRecord();
  await backend.writeRecord({ ...sealed, epoch: "successor" }, read);
  await expect(backend.writeRecord({ ...sealed, stale: [] }, read)).rejects.toThrow("has changed");
  await expect(backend.writeRecord(sealed, { phase: "missing" })).rejects.toThrow("has changed");
  expect(await backend.readRecord()).toEqual({ ...sealed, epoch: "successor" });
});

test.for(["genesis.json", "c-0/launch.json", "c-0/data/cluster-id"])(
  "%s that cannot be read is not taken for lost",
  async (file) => {
    const { open, home } = await cluster();
    mkdirSync(join(home, file), { recursive: true });
    await expect(open().list()).rejects.toThrow(BlindError);
  },
);

test("without file descriptors, no call gives an answer", async () => {
  const { found, location } = await cluster();
  await found();
  const script = `
    const { BlindError } = require("./dist/components/model/errors");
    const fleet = require("./dist/components/platforms/local/runtime/servers").connect(${JSON.stringify({ location, access })});
    (async () => {
      const [machine] = await fleet.list();
      const ask = () => fleet.request(machine, { method: "GET", path: "/", headers: {}, timeoutMs: 5000 });
      const calls = [fleet.readRecord, fleet.list, () => fleet.listFiles(machine, "raft"), ask];
      const outcome = (call) => call().then(() => "answer", (error) => (error instanceof BlindError ? "blind" : "silent"));
      const before = await Promise.all(calls.map(outcome));
      await new Promise((resolve) => setTimeout(resolve, 100));
      try { for (;;) require("fs").openSync("/dev/null"); } catch {}
      require("fs").writeSync(1, JSON.stringify([before, await Promise.all(calls.map(outcome))]));
    })();`;
  const words = ["-c", 'ulimit -n 128 && exec "$0" -e "$1"', process.execPath, script];
  expect(JSON.parse(execFileSync("sh", words, { cwd: ROOT, encoding: "utf8" }))).toEqual([
    ["answer", "answer", "answer", "silent"],
    ["blind", "blind", "blind", "blind"],
  ]);
});

test("a member that crashes twice at its start comes up, and never shows as failed", async () => {
  const { open, machine, member, starts } = await cluster();
  const backend = open("a", 2);
  await backend.add();
  while (!existsSync(member("data/raft/log"))) {
    expect((await machine(backend)).state).toBe("running");
    await new Promise((resolve) => setTimeout(resolve, 5));
  }
  expect(starts()).toBe(3);
  await backend.close();
});

test("a member that cannot stay up fails after three starts, and can be put back", async () => {
  const { open, found, machine, member, starts } = await cluster();
  await found();
  const backend = open("b", 99);
  await backend.restart(await machine(), { fresh: false });
  await vi.waitFor(async () => expect((await machine(backend)).state).toBe("failed"), 20_000);
  expect(starts()).toBe(1 + 3);
  expect(await backend.logs(await machine())).toContain("it crashed");

  expect(await backend.rollBack(await machine(), "never run")).toBe(false);
  expect(await backend.rollBack(await machine(), "a")).toBe(true);
  expect(await machine(backend)).toMatchObject({ state: "running", revision: "a" });
  expect(readFileSync(member("config/crashes"), "utf8")).toBe("0");
  await backend.close();
});

test("a member is not put back on another version", async () => {
  const { open, found, machine, member } = await cluster();
  await found();
  const backend = open("b");
  await backend.restart(await machine(), { fresh: false });
  const good = JSON.parse(readFileSync(member("launch.good.json"), "utf8"));
  writeFileSync(member("launch.good.json"), JSON.stringify({ ...good, version: "0.9.0" }));
  expect(await backend.rollBack(await machine(), "a")).toBe(false);
  expect((await machine()).revision).toBe("b");
  await backend.close();
});

test("an agent that cannot stay up beside a member ends the rollout, with its log", async () => {
  const { open } = await cluster();
  const files = { crashes: "99" };
  const agent = { program: "server", version: "1.0.0", args: ["-config={member}/config"], env: {}, files };
  const backend = open("a", 0, { companions: [agent] });
  await backend.add();
  await expect(backend.tidy()).rejects.toThrow(/the agent beside c-0 cannot start[^]*it crashed/);
  await backend.close();
});

test.for(["another mark", "no mark"])("data with %s is not started on, and not touched", async (kind) => {
  const { open, found, machine, member, starts } = await cluster();
  await found();
  await open().halt([]);
  if (kind === "no mark") rmSync(member("data/cluster-id"));
  else writeFileSync(member("data/cluster-id"), "ffffffff\n");
  expect(await machine()).toMatchObject({
    blank: false,
    dataFault: { kind: "foreign", place: member("data") },
  });
  await expect(open().start(await machine())).rejects.toThrow("holds another cluster's data");
  expect([starts(), existsSync(member("data/raft/log"))]).toEqual([1, true]);

  rmSync(member("data"), { recursive: true });
  expect(await machine()).toMatchObject({ blank: true });
  expect((await machine()).dataFault).toBeUndefined();
});

test.for(["running", "stopped"])(
  "data from before marks opens, and gets one, on a %s member",
  async (state) => {
    const { open, found, machine, member, starts } = await cluster();
    await found();
    if (state === "stopped") await open().halt([]);
    for (const file of ["data/cluster-id", "data-marked"]) rmSync(member(file));
    expect((await machine()).dataFault).toBeUndefined();
    const backend = open();
    for (const repair of await backend.repairs()) await repair.run();
    if (state === "stopped") await backend.start(await machine());
    else expect(starts()).toBe(1);
    expect(readFileSync(member("data/cluster-id"), "utf8")).toBe("0123abcd\n");
    expect(await backend.repairs()).toEqual([]);
    await backend.close();
  },
);

test.for(["", "data", "data/raft"])("a running member shows that c-0/%s was deleted", async (path) => {
  const { found, machine, member } = await cluster();
  await found();
  expect((await machine()).dataFault).toBeUndefined();
  rmSync(member(path), { recursive: true });
  expect(await machine()).toMatchObject({ state: "running", blank: false, dataFault: { kind: "deleted" } });
});

test("the shell check marks new data, passes its own and stops at any other", () => {
  const data = join(folder(), "a $(b) c");
  const check = (cluster: string) =>
    spawnSync("sh", ["-euc", clusterScript()], { env: { ...process.env, data, cluster }, encoding: "utf8" });
  expect([check("0123abcd").status, check("0123abcd").status]).toEqual([0, 0]);
  expect(check("ffffffff")).toMatchObject({ status: 1, stderr: expect.stringContaining(FOREIGN_DATA) });
  expect(readFileSync(join(data, "cluster-id"), "utf8")).toBe("0123abcd\n");
});

test("git ignores the data folder, and never the user's own files", async () => {
  const { open, location, home } = await cluster();
  const ignore = join(location.directory, ".gitignore");
  expect(readFileSync(ignore, "utf8")).toBe("*\n");
  rmSync(ignore);
  writeFileSync(join(location.directory, "index.ts"), "");
  await (await open().lease()).release();
  expect([existsSync(ignore), existsSync(join(home, ".gitignore"))]).toEqual([false, true]);
});

test("workers' ports follow basePort, stay valid and leave the servers theirs", () => {
  expect(firstWorkerPort(17_000)).toBe(26_000);
  const clear = (basePort: number) => {
    const [first, end] = [firstWorkerPort(basePort), firstWorkerPort(basePort) + BLOCKS.size * BLOCKS.count];
    return first >= 1024 && end <= 65_536 && (end <= basePort || first >= basePort + 300);
  };
  fc.assert(fc.property(fc.integer({ min: 1024, max: 65_000 }), clear), { seed: 1 });
});

test("a program's complaint keeps its keys and loses its values", () => {
  const texts = [
    '{"max_stale": "hunter2\\"x", "tokens": ["s3cret-one"]}',
    'plugin "raw_exec" { key = "s3cret-two" }',
    '{"pool": "default"}',
  ];
  expect(
    hideValues('max_stale: bad "hunter2"x", s3cret-one, raw_exec: s3cret-two, default_policy', texts),
  ).toBe('max_stale: bad "[hidden]", [hidden], raw_exec: [hidden], default_policy');
});

test("a whole program is asked its version once, a small shim by every process, and a changed one again", () => {
  const [bin, cache] = [folder(), folder()];
  const write = (version: string, padding: number) => {
    writeFileSync(join(bin, "nomad"), `#!/bin/sh\necho >>"$0.asked"; echo v${version}; exit\n`, {
      mode: 0o755,
    });
    if (padding) truncateSync(join(bin, "nomad"), padding);
  };
  const script = `const { programOnPath } = require("./dist/components/platforms/local/runtime/programs");
    programOnPath("nomad").then(() => programOnPath("nomad")).then(({ version }) => console.log(version))`;
  const env = { PATH: bin, XDG_CACHE_HOME: cache };
  const look = () => [
    execFileSync(process.execPath, ["-e", script], { cwd: ROOT, env, encoding: "utf8" }).trim(),
    readFileSync(join(bin, "nomad.asked")).length,
  ];
  write("1.0.0", 0);
  expect([...look(), ...look()]).toEqual(["1.0.0", 1, "1.0.0", 2]);
  write("1.0.1", 2 ** 25);
  expect([...look(), ...look()]).toEqual(["1.0.1", 3, "1.0.1", 3]);
  write("1.0.2", 2 ** 25);
  expect(look()).toEqual(["1.0.2", 4]);
});

test("a stop ends only when the last thread is gone, and the port with it", async () => {
  const port = await reservePorts({ onTestFinished });
  // Giving its memory back keeps it busy after its command line has gone.
  const script = `held = Buffer.alloc(2 ** 27, 1); net.createServer().listen(${port}, "127.0.0.1", console.log)`;
  const child = spawn(process.execPath, ["-e", script, "marker"]);
  onTestFinished(() => void child.kill());
  await once(child.stdout, "data");
  await terminate(child.pid, ["marker"]);
  expect(await isFree(port, "tcp")).toBe(true);
});
