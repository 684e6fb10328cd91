/** Server processes. They are found by their command line, so a lost or stale PID file cannot mislead. */
import { type ChildProcess, execFile, execFileSync, spawn } from "node:child_process";
import { once } from "node:events";
import { closeSync, openSync, readdirSync, readFileSync } from "node:fs";
import { setTimeout as sleep } from "node:timers/promises";
import { promisify } from "node:util";
import type { Account } from "./account";

const GRACE_MS = 20_000;

/** A process that has ended, or is ending, has none. */
function commandLine(pid: number): string {
  try {
    if (process.platform === "linux")
      return readFileSync(`/proc/${pid}/cmdline`, "utf8").replaceAll("\0", " ");
    return execFileSync("ps", ["-ww", "-o", "args=", "-p", String(pid)], { encoding: "utf8" });
  } catch {
    return "";
  }
}

/** The command line of every process, by its ID. */
export function allProcesses(): Map<number, string> {
  if (process.platform === "linux") {
    const pids = readdirSync("/proc").map(Number).filter(Number.isInteger);
    return new Map(pids.map((pid) => [pid, commandLine(pid)]));
  }
  const lines = execFileSync("ps", ["-A", "-ww", "-o", "pid=,args="], {
    encoding: "utf8",
    maxBuffer: 2 ** 26,
  });
  return new Map(
    lines
      .trim()
      .split("\n")
      .map((line) => [Number.parseInt(line), line]),
  );
}

export function runsWith(line: string, args: string[]): boolean {
  return `${line.trimEnd()} `.includes(` ${args.join(" ")} `);
}

export function isRunning(pid: number, args: string[]): boolean {
  return runsWith(commandLine(pid), args);
}

/** The process gets a session of its own, so that it outlives Pulumi and its terminal. */
export async function launch(
  program: string,
  args: string[],
  options: { cwd: string; env: Record<string, string>; log: string; user?: Account },
): Promise<ChildProcess> {
  const log = openSync(options.log, "a", 0o600);
  try {
    const env = { PATH: process.env.PATH, HOME: process.env.HOME, ...options.env };
    const child = spawn(program, args, {
      cwd: options.cwd,
      env,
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

export async function terminate(pid: number, args: string[]): Promise<void> {
  const signal = (name: NodeJS.Signals): void => {
    try {
      if (isRunning(pid, args)) process.kill(pid, name);
    } catch (error) {
      if ((error as NodeJS.ErrnoException).code !== "ESRCH") throw error;
    }
  };
  const deadline = Date.now() + GRACE_MS;
  signal("SIGTERM");
  while (isRunning(pid, args)) {
    if (Date.now() > deadline) signal("SIGKILL");
    await sleep(3);
  }
}

/** Kills the processes that have this `NAME=value` in their environment, where the system shows that. */
export function killMarked(mark: string): void {
  for (const pid of process.platform === "linux" ? allProcesses().keys() : []) {
    try {
      if (readFileSync(`/proc/${pid}/environ`, "utf8").split("\0").includes(mark))
        process.kill(pid, "SIGKILL");
    } catch {
      // It has ended, or it is another user's.
    }
  }
}
