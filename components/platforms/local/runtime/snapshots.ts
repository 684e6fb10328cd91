/** A local cluster's snapshots, in a directory that only its owner can enter. */
import { createWriteStream } from "node:fs";
import { mkdir, mkdtemp, rename, rm, writeFile } from "node:fs/promises";
import { join } from "node:path";
import { pipeline } from "node:stream/promises";
import { FatalError } from "../../../model/errors";
import type { Machine } from "../../../model/machine";
import type { Access } from "../../../rollout/backend";
import { credentialFiles, directoryStore, jobScript, timerScript } from "../../../rollout/snapshots/jobs";
import type { Job, SnapshotStore, SnapshotTool } from "../../../rollout/snapshots/store";
import { homeOf, type Location, snapshotDir } from "../layout";
import { entriesOf } from "./disk";
import { keepFromGit } from "./gitignore";
import type { LocalMember } from "./member";
import { runShell } from "./processes";
import { type LocalTimer, TIMER_FILE } from "./timer";

export interface LocalStoreOptions {
  location: Location;
  access: Access;
  tool: SnapshotTool;
  timer: LocalTimer;
  /** Every possible member, by ordinal. */
  members: LocalMember[];
  program(version: string): Promise<string>;
}

export function localStore({
  location,
  access,
  tool,
  timer,
  members,
  program,
}: LocalStoreOptions): SnapshotStore {
  const directory = snapshotDir(location);

  async function prepare(): Promise<void> {
    await mkdir(directory, { recursive: true, mode: 0o700 });
    await keepFromGit(directory);
  }

  async function script(job: Job, machines: Machine[], credentials: string): Promise<string> {
    await prepare();
    const { keys } = tool;
    const environment = {
      program: await program(job.version),
      addresses: machines.map(({ address }) => address),
      credentials,
      keys: machines.flatMap(({ ordinal }) => (keys && members[ordinal]?.data.path(keys.directory)) ?? []),
      scratch: directory,
      store: directoryStore(directory),
    };
    return jobScript(tool, access, environment, job);
  }

  return {
    location: directory,
    inert: true,
    list: async () => entriesOf(directory),
    read: (place) =>
      Promise.reject(new FatalError(`${place} cannot be read on local; download it, and give its path`)),
    close: async () => undefined,

    async write(name, content) {
      await prepare();
      const partial = join(directory, ".incoming");
      await pipeline(content, createWriteStream(partial, { mode: 0o600, flush: true }));
      await rename(partial, join(directory, name));
    },

    async run(job, member) {
      const folder = await mkdtemp(join(homeOf(location), ".job-"));
      try {
        for (const [name, text] of Object.entries(credentialFiles(access)))
          await writeFile(join(folder, name), text);
        await runShell(await script(job, [member], folder));
      } finally {
        await rm(folder, { recursive: true });
      }
    },

    async schedule(schedule, machines) {
      if (!schedule) return timer.remove();
      await timer.install({
        ...credentialFiles(access),
        "job.sh": await script(schedule, machines, timer.folder),
        [TIMER_FILE]: timerScript(join(timer.folder, "job.sh"), schedule.everyMinutes),
      });
    },
  };
}
