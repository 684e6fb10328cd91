/** Server processes. They are found by their command line, so a lost or stale PID file cannot mislead. */
import { type ChildProcess, execFile, spawn, spawnSync } from "node:child_process";
import { once } from "node:events";
import { closeSync, openSync, readdirSync, readFileSync, readlinkSync, realpathSync } from "node:fs";
import { setTimeout as sleep } from "node:timers/promises";
import { promisify } from "node:util";
import type { Account } from "./account";
import { blind, codeOf, entriesOf } from "./disk";

const GRACE_MS = 20_000;
const LINUX = process.platform === "linux";

/** The process is gone, or is another user's and hidden from us. */
const OUT_OF_SIGHT = new Set(["ENOENT", "ESRCH", "EACCES", "EPERM"]);

function inProc<Value>(pid: number, entry: string, read: (path: string) => Value): Value | undefined {
  try {
    return read(`/proc/${pid}/${entry}`);
  } catch (error) {
    if (OUT_OF_SIGHT.has(codeOf(error))) return undefined;
    throw blind(`the state of process ${pid}`, error);
  }
}

function procText(pid: number, entry: string): string {
  return inProc(pid, entry, (path) => readFileSync(path, "utf8")) ?? "";
}

function procEntries(pid: number, entry: string): string[] {
  return inProc(pid, entry, (path) => readdirSync(path)) ?? [];
}

/** It prints nothing, and exits with 1, when no process matches. */
function ps(...args: string[]): string {
  const { stdout, error, signal } = spawnSync("ps", ["-ww", ...args], {
    encoding: "utf8",
    maxBuffer: 2 ** 26,
  });
  if (error || signal) throw blind("the list of processes", error ?? signal);
  return stdout.trim();
}

/** A process that has ended, or is ending, has none. */
function commandLine(pid: number): string {
  return LINUX ? procText(pid, "cmdline").replaceAll("\0", " ") : ps("-o", "args=", "-p", String(pid));
}

/** The command line of every process, by its ID. */
export function allProcesses(): Map<number, string> {
  if (!LINUX) {
    const lines = ps("-A", "-o", "pid=,args=").split("\n");
    return new Map(lines.map((line) => [Number.parseInt(line), line]));
  }
  const pids = entriesOf("/proc").map(Number).filter(Number.isInteger);
  return new Map(pids.map((pid) => [pid, commandLine(pid)]));
}

/** A process loses its command line with its first thread, but keeps its ports and locks until the last is gone. */
function isEnding(pid: number): boolean {
  if (!LINUX) return /^[^Z]\S*E/.test(ps("-o", "stat=", "-p", String(pid)));
  if (commandLine(pid) !== "") return false;
  const status = procText(pid, "status");
  return /^State:\s+[^ZX\s]/m.test(status) || Number(/^Threads:\s+(\d+)/m.exec(status)?.[1]) > 1;
}

/** Whether it has a file open below this folder that has been deleted, where the system shows that. */
export function holdsDeleted(pid: number, folder: string): boolean {
  const target = (fd: string): string => inProc(pid, `fd/${fd}`, (path) => readlinkSync(path)) ?? "";
  const deleted = procEntries(pid, "fd")
    .map(target)
    .filter((path) => path.endsWith(" (deleted)"));
  return deleted.some((path) => path.startsWith(`${realpathSync(folder)}/`));
}

export function runsWith(line: string, args: string[]): boolean {
  return `${line.trimEnd()} `.includes(` ${args.join(" ")} `);
}

export function isRunning(pid: number, args: string[]): boolean {
  return runsWith(commandLine(pid), args);
}

/** A server or an agent inherits only these. */
export function environment(own: Record<string, string>): NodeJS.ProcessEnv {
  return { PATH: process.env.PATH, HOME: process.env.HOME, ...own };
}

/** The process gets a session of its own, so that it outlives Pulumi and its terminal. */
export async function launch(
  program: string,
  args: string[],
  options: { cwd: string; env: Record<string, string>; log: string; user?: Account },
): Promise<ChildProcess> {
  const log = openSync(options.log, "a", 0o600);
  try {
    const child = spawn(program, args, {
      cwd: options.cwd,
      env: environment(options.env),
      ...options.user,
      detached: true,
      stdio: ["ignore", log, log],
    });
    await once(child, "spawn");
    child.unref();
    return child;
  } finally {
    closeSync(log);
  }
}

/** Rejects with what the script wrote to its standard error. */
export async function runShell(script: string, env: Record<string, string> = {}): Promise<void> {
  await promisify(execFile)("sh", ["-c", script], { env: { PATH: process.env.PATH, ...env } }).catch(
    (error: Error & { stderr?: string }) => Promise.reject(new Error(error.stderr?.trim() || error.message)),
  );
}

/** Resolves once its ports and files are free. */
export async function terminate(pid: number, args: string[]): Promise<void> {
  const deadline = Date.now() + GRACE_MS;
  let asked = false;
  for (;;) {
    if (isRunning(pid, args)) {
      if (!asked || Date.now() > deadline) signal(pid, asked ? "SIGKILL" : "SIGTERM");
      asked = true;
    } else if (!isEnding(pid) || Date.now() > deadline + GRACE_MS) return;
    await sleep(3);
  }
}

/** A negative ID names a process group. One that is gone already is no error. */
export function signal(pid: number, name: NodeJS.Signals): void {
  try {
    process.kill(pid, name);
  } catch (error) {
    if (codeOf(error) !== "ESRCH") throw error;
  }
}

/** Kills the processes that have this `NAME=value` in their environment, where the system shows that. */
export function killMarked(mark: string): void {
  for (const pid of LINUX ? allProcesses().keys() : [])
    if (procText(pid, "environ").split("\0").includes(mark)) signal(pid, "SIGKILL");
}
