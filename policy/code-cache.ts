/**
 * Keeps V8's compiled code between runs. It is saved at exit, so it holds the functions that ran, and not
 * only the top level. From Node 22.1, `module.enableCompileCache` does the same.
 */
import { isAscii } from "node:buffer";
import { mkdirSync, readFileSync, renameSync, writeFileSync } from "node:fs";
import { basename, dirname, join } from "node:path";
import { Script } from "node:vm";

const OPENING = Buffer.from("(function (exports, require, module) {");
const CLOSING = Buffer.from("\n})");

/** Runs a CommonJS file, and caches its code and that of each bundle beside it that it loads. */
export function runCached(file: string): unknown {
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

  const loaded = new Map<string, unknown>();
  const load = (name: string): unknown => {
    if (!name.endsWith(".bundle.js")) return require(name);
    if (!loaded.has(name)) loaded.set(name, runCached(join(dirname(file), name)));
    return loaded.get(name);
  };
  const unit = { exports: {} };
  script.runInThisContext().call(unit.exports, unit.exports, load, unit);
  return unit.exports;
}

function cacheOf(file: string): string | undefined {
  const { HOME, XDG_CACHE_HOME, NODE_DISABLE_COMPILE_CACHE } = process.env;
  const root = XDG_CACHE_HOME || (HOME && join(HOME, ".cache"));
  if (!root || NODE_DISABLE_COMPILE_CACHE) return undefined;
  return join(root, "pulumi-quorum", "code", `${basename(file)}-${process.version}-${process.arch}`);
}

/** Another run may be reading it. A library for that would add a tenth to a first run. */
function save(cache: string, parts: Buffer[]): void {
  mkdirSync(dirname(cache), { recursive: true, mode: 0o700 });
  writeFileSync(`${cache}.${process.pid}`, Buffer.concat(parts));
  renameSync(`${cache}.${process.pid}`, cache);
}

/** A cache that cannot be read or written costs only time. */
function quietly<Value>(attempt: () => Value): Value | undefined {
  try {
    return attempt();
  } catch {
    return undefined;
  }
}
