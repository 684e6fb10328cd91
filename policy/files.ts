/** Reads files, within the limit on size. */
import { createReadStream, existsSync, readdirSync, readFileSync, type Stats, statSync } from "node:fs";
import { dirname, isAbsolute, join, relative, resolve, sep } from "node:path";
import { ConfigError } from "../components/model/agent-config";
import { MAX_INPUT_BYTES, tooLarge } from "./read/text";

/** Nothing for a path that leads nowhere: reading it then says why. */
export function statOf(path: string): Stats | undefined {
  try {
    return path === "-" ? undefined : statSync(path);
  } catch {
    return undefined;
  }
}

export async function readBytes(file: string): Promise<Buffer> {
  const stats = statOf(file);
  if (stats?.isFile()) {
    if (stats.size > MAX_INPUT_BYTES) throw tooLarge();
    return readFileSync(file);
  }
  // A pipe has no size to ask for, so its reading stops at the limit.
  const chunks: Buffer[] = [];
  let size = 0;
  for await (const chunk of file === "-" ? process.stdin : createReadStream(file)) {
    if ((size += chunk.length) > MAX_INPUT_BYTES) throw tooLarge();
    chunks.push(chunk);
  }
  return Buffer.concat(chunks);
}

/** The text of a file, or of each file directly in a directory. Nothing unless all of it can be read. */
export function readTexts(path: string): [string, string][] {
  try {
    const names = statOf(path)?.isDirectory() ? readdirSync(path).sort() : [""];
    const files = names.map((name) => join(path, name)).filter((file) => statOf(file)?.isFile());
    if (files.reduce((sum, file) => sum + statSync(file).size, 0) > MAX_INPUT_BYTES) return [];
    return files.map((file) => [file, textOf(readFileSync(file))]);
  } catch (error) {
    explain(error);
    return [];
  }
}

/** A key store beside an agent's files is no reason to leave those unread. */
function textOf(bytes: Buffer): string {
  return new TextDecoder().decode(bytes).replace(/\r\n?/g, "\n");
}

export function isInside(path: string, directory: string): boolean {
  const way = relative(directory, path);
  return way.split(sep)[0] !== ".." && !isAbsolute(way);
}

/** A path from a directory, with the slashes that patterns and baselines use. */
export function pathFrom(directory: string, path: string): string {
  return relative(directory, path).split(sep).join("/");
}

/** A directory and those above it, up to the root of its Git repository. Outside one, only itself. */
export function upToRoot(directory: string): string[] {
  const chain = [resolve(directory)];
  for (let last = resolve(directory); !existsSync(join(last, ".git")); chain.push(last)) {
    if (last === dirname(last)) return chain.slice(0, 1);
    last = dirname(last);
  }
  return chain;
}

/** The directory that a path is, or lies in. */
export function directoryOf(path: string): string {
  return statOf(path)?.isDirectory() ? path : dirname(path);
}

/** The words that follow a file's name. Any other error is a fault of this program, and is thrown. */
export function explain(error: unknown): string {
  if (error instanceof ConfigError) return error.message;
  const { code, syscall } = error as NodeJS.ErrnoException;
  if (!syscall) throw error;
  return code === "ENOENT"
    ? "does not exist; check the path"
    : `cannot be read (${code}); check the path and its permissions`;
}
