/** The version that a program states. Asking takes a tenth of a second, so the answer is kept. */
import { execFile } from "node:child_process";
import { mkdir, readFile, realpath, stat, writeFile } from "node:fs/promises";
import { basename, join } from "node:path";
import { promisify } from "node:util";
import { digest } from "../../../model/digest";

/** Below this size, a file may be a script or a version manager's shim, and stand for another program tomorrow. */
const WHOLE_PROGRAM_BYTES = 20 * 2 ** 20;

const answers = new Map<string, Promise<string | undefined>>();

/** A program is asked once in a process and, with a note in the folder `memory`, once until its file changes. */
export function statedVersion(path: string, memory: string): Promise<string | undefined> {
  const answer = answers.get(path) ?? recallOrAsk(path, memory);
  answers.set(path, answer);
  answer.catch(() => answers.delete(path));
  return answer;
}

async function recallOrAsk(path: string, memory: string): Promise<string | undefined> {
  const file = await realpath(path);
  const { size, ino, mtimeMs, ctimeMs } = await stat(file);
  if (size < WHOLE_PROGRAM_BYTES || basename(file) !== basename(path)) return ask(path);
  const note = join(memory, digest([file, size, ino, mtimeMs, ctimeMs]));
  // The note only saves time, so a cache that cannot be read or written is no error.
  const known = await readFile(note, "utf8").catch(() => "");
  if (known.endsWith("\n")) return known.trim();
  const version = await ask(path);
  if (version) {
    await mkdir(memory, { recursive: true })
      .then(() => writeFile(note, `${version}\n`))
      .catch(() => undefined);
  }
  return version;
}

async function ask(path: string): Promise<string | undefined> {
  const options = { env: { ...process.env, CHECKPOINT_DISABLE: "1" }, timeout: 60_000 };
  const { stdout } = await promisify(execFile)(path, ["version"], options);
  return /v\d+\.\d+\.\d+\S*/.exec(stdout)?.[0];
}
