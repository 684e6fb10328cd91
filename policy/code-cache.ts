/**
 * Keeps V8's compiled code between runs. It is saved at exit, so it holds the functions that ran, and not
 * only the top level. From Node 22.1, `module.enableCompileCache` does the same.
 */
import { isAscii } from "node:buffer";
import { mkdirSync, readFileSync } from "node:fs";
import { createRequire } from "node:module";
import { basename, dirname, join } from "node:path";
import { Script } from "node:vm";

const OPENING = Buffer.from("(function (exports, require, module) {");
const CLOSING = Buffer.from("\n})");

/** Runs a CommonJS file, and caches its code. */
export function runCached(file: string): void {
  const source = readFileSync(file);
  const cache = cacheOf(file);
  const saved = cache ? quietly(() => readFileSync(cache)) : undefined;
  // V8 compares only the source's length, so the cache begins with the whole source.
  const cachedData = saved?.subarray(0, source.length).equals(source)
    ? saved.subarray(source.length)
    : undefined;
  const code = Buffer.concat([OPENING, source, CLOSING]);
  const script = new Script(code.toString(isAscii(code) ? "latin1" : "utf8"), { filename: file, cachedData });
  if (cache && (!cachedData || script.cachedDataRejected))
    process.once("exit", () => quietly(() => save(cache, [source, script.createCachedData()])));

  const unit = { exports: {} };
  script.runInThisContext().call(unit.exports, unit.exports, createRequire(file), unit);
}

function cacheOf(file: string): string | undefined {
  const { HOME, XDG_CACHE_HOME, NODE_DISABLE_COMPILE_CACHE } = process.env;
  const root = XDG_CACHE_HOME || (HOME && join(HOME, ".cache"));
  if (!root || NODE_DISABLE_COMPILE_CACHE) return undefined;
  return join(root, "pulumi-quorum", "code", `${basename(file)}-${process.version}-${process.arch}`);
}

function save(cache: string, parts: Buffer[]): void {
  const write: typeof import("write-file-atomic") = require("write-file-atomic");
  mkdirSync(dirname(cache), { recursive: true, mode: 0o700 });
  write.sync(cache, Buffer.concat(parts));
}

/** A cache that cannot be read or written costs only time. */
function quietly<Value>(attempt: () => Value): Value | undefined {
  try {
    return attempt();
  } catch {
    return undefined;
  }
}
