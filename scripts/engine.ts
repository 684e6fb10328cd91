/** Runs Pulumi's command line on the `local` stack. */
import { spawn } from "node:child_process";
import { once } from "node:events";
import { existsSync } from "node:fs";
import { mkdir, readdir, readFile, rm, writeFile } from "node:fs/promises";
import { join } from "node:path";
import execa from "execa";
import { lock } from "proper-lockfile";
import { CONFIG_FILE, HOME, prepare, ROOT, STACK } from "./workspace";

const LOCKS = join(HOME, "state/.pulumi/locks/organization/quorum", STACK);

/** Gives what a command prints, and shows nothing. It is out of the reach of Ctrl-C. */
export async function ask(args: string[], input?: string): Promise<string> {
  const { failed, stdout, stderr } = await execa("pulumi", [...args, "--stack", STACK], {
    cwd: ROOT,
    input,
    reject: false,
    detached: true,
  });
  if (failed) throw new Error(stderr || `pulumi ${args[0]} failed`);
  return stdout;
}

async function engineLocks(): Promise<string[]> {
  const files = await readdir(LOCKS).catch(() => []);
  return files.filter((name) => name.endsWith(".json")).map((name) => join(LOCKS, name));
}

/** A Ctrl-C kills an engine that has locked the stack but does not yet listen for it. */
async function removeLocksOf(pid: number | undefined): Promise<void> {
  for (const file of await engineLocks()) {
    const holder: { pid: number } = JSON.parse(await readFile(file, "utf8"));
    if (holder.pid === pid) await rm(file);
  }
}

/**
 * Gives the terminal to an operation, and tells whether it succeeded. The engine hears a Ctrl-C itself, and
 * takes a second one for an order to quit at once, so this process only waits.
 */
export async function operate(args: string[]): Promise<boolean> {
  const flags = ["--yes", "--suppress-outputs", "--suppress-progress", "--stack", STACK];
  const engine = spawn("pulumi", [...args, ...flags], { cwd: ROOT, stdio: "inherit" });
  const cancel = (): boolean => engine.kill("SIGINT");
  process.on("SIGINT", () => undefined).once("SIGTERM", cancel);
  const [code, signal] = await once(engine, "close");
  if (signal === "SIGINT") await removeLocksOf(engine.pid);
  if (code !== 0 && (await engineLocks()).length > 0)
    console.error(
      "Another update holds the stack. If it was killed, run: . .quorum/env && pulumi cancel --yes",
    );
  return code === 0;
}

/** Runs `work` with the stack created and selected, and no other `npm start` or `npm stop` under way. */
export async function withStack(work: () => Promise<void>): Promise<void> {
  await mkdir(HOME, { recursive: true, mode: 0o700 });
  // A laptop that slept wakes to a lock that looks stale. The engine's own lock still guards the stack then.
  const options = { realpath: false, onCompromised: () => undefined };
  const release = await lock(join(HOME, "run"), options).catch((error: NodeJS.ErrnoException) => {
    if (error.code !== "ELOCKED") throw error;
    throw new Error("Another npm start or npm stop is running, so nothing was changed; wait for it to end.");
  });
  try {
    await prepare();
    await ask(["stack", "select", "--create"]);
    if (!existsSync(CONFIG_FILE)) await writeFile(CONFIG_FILE, "{}\n");
    await work();
  } finally {
    await release().catch(() => undefined);
  }
}
