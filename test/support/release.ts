/** The release that every later version must go on from. It comes from this repository's history. */
import { mkdirSync } from "node:fs";
import { dirname } from "node:path";
import { install } from "../../components/platforms/local/runtime/programs";
import { Shell } from "./shell";
import { ROOT } from "./stack";

export const RELEASE = "81b18e011be34b07758acddac124e28c9cc24a9f";

/** Puts the files of a commit in `directory`. */
export async function checkOut(commit: string, directory: string) {
  const repository = new Shell(ROOT);
  if ((await repository.attempt('git cat-file -e "$1^{commit}"', commit)).code !== 0) {
    throw new Error(
      `this needs commit ${commit}, which is not here; work in a git clone, and if it is shallow, run: git fetch --unshallow`,
    );
  }
  mkdirSync(directory, { recursive: true });
  await repository.run('set -o pipefail; git archive "$1" | tar -x -C "$2"', commit, directory);
}

/** Gives the folder of the release, built with its own dependencies. It is kept in the cache of programs. */
export async function buildRelease(): Promise<string> {
  const build = async (prefix: string) => {
    await checkOut(RELEASE, prefix);
    await new Shell(prefix).run("sh scripts/setup.sh");
  };
  return dirname(dirname(await install("pulumi-quorum", RELEASE.slice(0, 7), [build])));
}
