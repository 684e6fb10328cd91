/** Finds the files to check below a directory. */
import { type Dirent, readdirSync } from "node:fs";
import { basename, join, resolve } from "node:path";
import type { Ignore } from "ignore";
import { pathFrom, readTexts, statOf, upToRoot } from "../files";

const IGNORE_FILES = [".gitignore", ".pulumi-quorumignore"];

/** What tools fetch or generate, whether or not a `.gitignore` says so. */
const FETCHED = /^(node_modules|\.terraform|\.terragrunt-cache|\.venv|\.quorum)$/;
const OWN_FILES = /^(\.git|\.gitignore|\.pulumi-quorum.*)$/;

/** Prose, programs and binary data. Any other file is opened, since configuration goes by all sorts of names. */
const NO_CONFIGURATION =
  /\.(mdx?|rst|adoc|html?|s?css|[cm]?[jt]sx?|map|snap|go|py|pyc|rb|java|kt|scala|groovy|cs|rs|php|[ch]|[ch]pp|swift|vue|sql|proto|csv|sarif|tsv|ndjson|log|lock|sum|patch|diff|bak|backup|orig|swp|tfstate|svg|png|jpe?g|gif|ico|webp|pdf|woff2?|ttf|eot|mp[34]|zip|tgz|tar|tar\.\w+|jar|so|dll|exe|bin|pem|crt|key|p12|jks)$|^(readme|license|changelog|package(-lock)?\.json$|pnpm-lock\.yaml$|\.terraform\.lock\.hcl$)/i;

export interface Entry {
  path: string;
  /** Why it is not opened. */
  skipped?: string;
  /** Why a directory could not be listed. */
  error?: unknown;
}

interface Rules {
  directory: string;
  name: string;
  patterns: Ignore;
}

/** A directory's files in the order of their names, and then those of each directory in it. */
export function* walk(root: string): Generator<Entry> {
  const above = upToRoot(root).slice(1).reverse().flatMap(rulesIn);
  // A directory that is named is checked even where the repository ignores it, as a build's output is.
  yield* descend(root, ignoredBy(above, root, true) ? [] : above);
}

function* descend(directory: string, inherited: Rules[]): Generator<Entry> {
  let entries: Dirent[];
  try {
    entries = readdirSync(directory, { withFileTypes: true }).sort((a, b) => (a.name < b.name ? -1 : 1));
  } catch (error) {
    return yield { path: directory, error };
  }
  const hasRules = entries.some(({ name }) => IGNORE_FILES.includes(name));
  const rules = hasRules ? [...inherited, ...rulesIn(directory)] : inherited;
  const below: string[] = [];
  for (const entry of entries.filter(({ name }) => !OWN_FILES.test(name))) {
    const path = join(directory, entry.name);
    const ignorer = ignoredBy(rules, path, entry.isDirectory());
    const skipped = ignorer ? `is listed in ${ignorer}` : whyNotOpened(entry, path);
    if (entry.isDirectory() && !skipped) below.push(path);
    else yield { path, skipped };
  }
  for (const path of below) yield* descend(path, rules);
}

function whyNotOpened(entry: Dirent, path: string): string | undefined {
  if (entry.isDirectory()) return FETCHED.test(entry.name) ? "holds what a tool fetched or made" : undefined;
  if (NO_CONFIGURATION.test(entry.name)) return "is prose, code or data, by its name";
  if (entry.isFile() || statOf(path)?.isFile()) return undefined;
  return statOf(path)?.isDirectory()
    ? "is a link to a directory; name it to check it"
    : "leads to no regular file";
}

function rulesIn(directory: string): Rules[] {
  return IGNORE_FILES.flatMap((name) => readTexts(join(directory, name))).map(([file, text]) => {
    const ignore: typeof import("ignore") = require("ignore");
    const patterns = ignore({ ignorecase: false, allowRelativePaths: true }).add(text);
    return { directory: resolve(directory), name: basename(file), patterns };
  });
}

/** As in Git, the nearest file that says anything about a path decides. */
function ignoredBy(rules: Rules[], path: string, isDirectory: boolean): string | undefined {
  for (const { directory, name, patterns } of [...rules].reverse()) {
    const { ignored, unignored } = patterns.test(pathFrom(directory, path) + (isDirectory ? "/" : ""));
    if (ignored || unignored) return ignored ? name : undefined;
  }
  return undefined;
}
