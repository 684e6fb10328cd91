/** Reads the files that a command line names. */
import { createReadStream, readdirSync, readFileSync, type Stats, statSync } from "node:fs";
import { join } from "node:path";
import { ConfigError } from "../components/rules/agent-config";
import { MAX_INPUT_BYTES, tooLarge } from "./read/text";

export function statOf(path: string): Stats | undefined {
  return path === "-" ? undefined : statSync(path, { throwIfNoEntry: false });
}

export function filesOf(path: string): string[] {
  if (!statOf(path)?.isDirectory()) return [path];
  const names = readdirSync(path).filter((name) => /\.(hcl|json|ya?ml|sh)$/.test(name));
  return names.sort().map((name) => join(path, name));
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

/** The words that follow a file's name. Any other error is a fault of this program, and is thrown. */
export function explain(error: unknown): string {
  if (error instanceof ConfigError) return error.message;
  const { code, syscall } = error as NodeJS.ErrnoException;
  if (!syscall) throw error;
  return code === "ENOENT"
    ? "does not exist; check the path"
    : `cannot be read (${code}); check the path and its permissions`;
}
