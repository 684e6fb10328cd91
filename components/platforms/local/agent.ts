/** One client agent's folder and process. */
import type { ChildProcess } from "node:child_process";
import { mkdir } from "node:fs/promises";
import { join } from "node:path";
import type { Account } from "./account";
import { writeConfig } from "./config-folder";
import { type AgentLaunch, HOME_MARKER } from "./layout";
import { logTail, startLog } from "./logs";
import { isRunning, launch, terminate } from "./processes";

export class LocalAgent {
  /** Each of its processes, with the argument that names its configuration and so tells it from any other. */
  private found: { pid: number; args: string[] }[] = [];
  /** The process, if this run launched it. */
  private child?: ChildProcess;
  private readonly config: string;

  constructor(private readonly home: string) {
    this.config = join(home, "config");
  }

  findProcess(processes: Map<number, string>): void {
    this.found = [...processes].flatMap(([pid, line]) => {
      const end = `${line.trimEnd()} `.indexOf(`=${this.config} `);
      const flag = end < 0 ? undefined : / (-[\w-]+)$/.exec(line.slice(0, end))?.[1];
      return flag ? [{ pid, args: [`${flag}=${this.config}`] }] : [];
    });
  }

  get running(): boolean {
    const ownChild = this.child?.exitCode === null && this.child.signalCode === null;
    return ownChild || this.found.some(({ pid, args }) => isRunning(pid, args));
  }

  async start(program: string, { args, env, files }: AgentLaunch, user?: Account): Promise<void> {
    await mkdir(this.home, { recursive: true, mode: user ? 0o711 : 0o700 });
    await mkdir(join(this.home, "data"), { recursive: true, mode: 0o700 });
    await writeConfig(this.home, files, user);
    const words = args.map((word) => word.replace(HOME_MARKER, () => this.home));
    this.child = await launch(program, words, {
      cwd: this.home,
      env,
      log: await startLog(this.home, "agent"),
      user,
    });
    this.found = this.child.pid === undefined ? [] : [{ pid: this.child.pid, args: words }];
  }

  async stop(): Promise<void> {
    await Promise.all(this.found.map(({ pid, args }) => terminate(pid, args)));
    this.child = undefined;
  }

  logTail(): Promise<string> {
    return logTail(this.home, "agent");
  }
}
