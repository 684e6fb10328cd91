/** A server's or an agent's process. While a rollout watches, one that crashes is started again, as systemd would. */
import type { ChildProcess } from "node:child_process";
import { once } from "node:events";
import { setTimeout as sleep } from "node:timers/promises";
import { isRunning, terminate } from "./processes";

const STARTS = 3;
const PAUSE_MS = 250;

/** A process, with the arguments that tell it from any other. */
export interface Found {
  pid: number;
  args: string[];
}

/** A signal is somebody's wish, and a shell or a JVM reports one as a status from 128 up. */
function isCrash(status: number | null): boolean {
  return status !== null && status > 0 && status < 128;
}

export class Supervised {
  found: Found[] = [];
  /** The process, if this run launched it. */
  private child?: ChildProcess;
  /** Set for as long as a crash would lead to another start. */
  private watch?: { ended: Promise<unknown>; control: AbortController };

  get running(): boolean {
    const ownChild = this.child?.exitCode === null && this.child.signalCode === null;
    return ownChild || this.watch !== undefined || this.found.some(({ pid, args }) => isRunning(pid, args));
  }

  /** This run launched it, and it has ended. */
  get failed(): boolean {
    return this.child !== undefined && !this.running;
  }

  async start(args: string[], launch: () => Promise<ChildProcess>): Promise<void> {
    const run = async (): Promise<ChildProcess> => {
      this.child = await launch();
      this.found = this.child.pid === undefined ? [] : [{ pid: this.child.pid, args }];
      return this.child;
    };
    const control = new AbortController();
    const ended = startAgain(await run(), run, control.signal)
      // It was let go, or could not be launched again, which leaves it failed.
      .catch(() => undefined)
      .finally(() => (this.watch = undefined));
    this.watch = { ended, control };
  }

  /** Leaves it to itself. */
  async letGo(): Promise<void> {
    this.watch?.control.abort();
    await this.watch?.ended;
  }

  async stop(): Promise<void> {
    await this.letGo();
    await Promise.all(this.found.map(({ pid, args }) => terminate(pid, args)));
    this.child = undefined;
  }
}

async function startAgain(
  first: ChildProcess,
  run: () => Promise<ChildProcess>,
  signal: AbortSignal,
): Promise<void> {
  for (let child = first, starts = 1; starts < STARTS; starts++) {
    const [status] = await once(child, "exit", { signal });
    if (!isCrash(status)) return;
    await sleep(PAUSE_MS * starts, undefined, { signal });
    child = await run();
  }
}
