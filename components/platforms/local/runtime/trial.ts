/** Has a program check its configuration, in a temporary folder. */
import { execFile } from "node:child_process";
import { mkdir, mkdtemp, rm, writeFile } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join, sep } from "node:path";
import { promisify } from "node:util";
import { digest } from "../../../model/digest";
import { BlindError } from "../../../model/errors";
import { type AgentLaunch, HOME_MARKER } from "../layout";
import { environment } from "./processes";

export interface Trial extends Omit<AgentLaunch, "args"> {
  /** What the files are, for a message. */
  subject: string;
  /** The argument in which the user can correct them. */
  argument?: string;
}

const TIMEOUT_MS = 60_000;

/** A shorter value would be found by chance in the words of a message. */
const SHORTEST_HIDDEN = 6;

/** A preview and its rollout run in one process, and ask the same. */
const verdicts = new Map<string, string[]>();

/** What the programs reject. */
export async function rejections(trials: Trial[]): Promise<string[]> {
  const key = digest(trials);
  const found = verdicts.get(key) ?? (await Promise.all(trials.map(verdict))).flat();
  verdicts.set(key, found);
  return found;
}

async function verdict(trial: Trial): Promise<string[]> {
  const { program, version, files, env, validate, subject, argument } = trial;
  if (!validate) return [];
  const path = await (await import("./programs.js")).obtainProgram(program, version);
  const settings = Object.entries(files).filter(([name]) => /\.(json|hcl)$/.test(name));
  const home = await mkdtemp(join(tmpdir(), "quorum-trial-"));
  const config = join(home, "config");
  try {
    await mkdir(config);
    await Promise.all(settings.map(([name, text]) => writeFile(join(config, name), text, { mode: 0o600 })));
    const args = validate.map((word) => word.replace(HOME_MARKER, () => home));
    const output = await complaint(path, args, home, env);
    if (output === undefined) return [];
    const said = oneLine(output.replaceAll(config + sep, "").replaceAll(` from ${config}`, ""));
    const safe = hideValues(said, [...settings.map(([, text]) => text), JSON.stringify(env)]);
    return [`${program} ${version} rejects ${subject}: ${safe}${argument ? `; correct ${argument}` : ""}`];
  } finally {
    await rm(home, { recursive: true, force: true });
  }
}

/** What the program printed, if it ended with an error. */
async function complaint(
  path: string,
  args: string[],
  cwd: string,
  env: Record<string, string>,
): Promise<string | undefined> {
  return promisify(execFile)(path, args, { cwd, env: environment(env), timeout: TIMEOUT_MS }).then(
    () => undefined,
    ({ code, signal, stdout, stderr }) => {
      if (typeof code === "number") return `${stderr}\n${stdout}`;
      throw new BlindError(`${path} could not be run to check the configuration (${code ?? signal})`);
    },
  );
}

function oneLine(output: string): string {
  const lines = output.split("\n").filter((line) => !line.startsWith("WARNING"));
  return lines.join(" ").replaceAll(/\s+/g, " ").replaceAll("1 error occurred: * ", "").trim();
}

/** Any value may be a secret, and a message names the key as well. A key is followed by `:`, `=` or `{`. */
export function hideValues(message: string, texts: string[]): string {
  const values = texts
    .flatMap((text) => [...text.matchAll(/"((?:[^"\\\n]|\\.)*)"(\s*[:={])?/g)])
    .flatMap(([, value = "", afterKey]) => (afterKey ? [] : [value, value.replaceAll(/\\(["\\])/g, "$1")]))
    .map((value) => value.replaceAll(/\s+/g, " ").trim())
    .filter((value) => value.length >= SHORTEST_HIDDEN)
    .toSorted((a, b) => b.length - a.length);
  return values.reduce(hide, message);
}

/** Not where it is only a part of a longer word, such as a key. */
function hide(message: string, value: string): string {
  const isInWord = (at: number): boolean => /\w\w/.test(message.slice(Math.max(at - 1, 0), at + 1));
  return message.replaceAll(value, (_, at: number) =>
    isInWord(at) || isInWord(at + value.length) ? value : "[hidden]",
  );
}
