/** The process that takes a local cluster's scheduled snapshots. Like the servers, it outlives Pulumi. */
import { mkdir, rm, writeFile } from "node:fs/promises";
import { join } from "node:path";
import type { Files } from "../../../model/files";
import { homeOf, type Location } from "../layout";
import { isPresent } from "./disk";
import { isRunning, launch, runsWith, signal } from "./processes";

export const TIMER_FILE = "timer.sh";

export class LocalTimer {
  readonly folder: string;
  private readonly script: string;
  private pids: number[] = [];

  constructor(private readonly location: Location) {
    this.folder = join(homeOf(location), "schedule");
    this.script = join(this.folder, TIMER_FILE);
  }

  findProcess(processes: Map<number, string>): void {
    this.pids = [...processes].filter(([, line]) => runsWith(line, ["-e", this.script])).map(([pid]) => pid);
  }

  /** It is installed but does not run, as after a reboot. */
  get idle(): boolean {
    return isPresent(this.script) && this.live().length === 0;
  }

  async install(files: Files): Promise<void> {
    await this.remove();
    await mkdir(this.folder, { mode: 0o700 });
    for (const [name, text] of Object.entries(files))
      await writeFile(join(this.folder, name), text, { mode: 0o600 });
    await this.start();
  }

  async start(): Promise<void> {
    const home = homeOf(this.location);
    const { pid } = await launch("sh", ["-e", this.script], {
      cwd: home,
      env: {},
      log: join(home, "snapshots.log"),
    });
    this.pids = pid === undefined ? [] : [pid];
  }

  /** It leads a process group, which holds its `sleep` or its job. */
  async remove(): Promise<void> {
    // A subshell has the same command line, and leads no group.
    for (const pid of this.live()) signal(-pid, "SIGKILL");
    await rm(this.folder, { recursive: true, force: true });
  }

  private live(): number[] {
    return this.pids.filter((pid) => isRunning(pid, ["-e", this.script]));
  }
}
