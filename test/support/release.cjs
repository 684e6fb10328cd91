// The release that every later version must go on from. It comes from this repository's history.
// Run as a program, it builds that release, for a sandbox that has no way to the registry.
const { mkdirSync } = require("node:fs");
const { dirname, resolve } = require("node:path");
const execa = require("execa");
const { install } = require("../../dist/components/platforms/local/runtime/programs");

const RELEASE = "81b18e011be34b07758acddac124e28c9cc24a9f";

/** Puts the files of a commit in `directory`. */
async function checkOut(commit, directory) {
  const inRepository = { cwd: resolve(__dirname, "../..") };
  await execa("git", ["cat-file", "-e", `${commit}^{commit}`], inRepository).catch(() => {
    throw new Error(
      `this needs commit ${commit}, which is not here; work in a git clone, and if it is shallow, run: git fetch --unshallow`,
    );
  });
  mkdirSync(directory, { recursive: true });
  await execa(
    "bash",
    ["-c", 'set -o pipefail; git archive "$1" | tar -x -C "$2"', "-", commit, directory],
    inRepository,
  );
}

/** Gives the folder of the release, built with its own dependencies. It is kept in the cache of programs. */
async function buildRelease() {
  const build = async (prefix) => {
    await checkOut(RELEASE, prefix);
    // What npm and the test runner set would point the install at this checkout.
    const env = Object.fromEntries(
      Object.entries(process.env).filter(([key]) => !/^(npm_|NODE_ENV$)/.test(key)),
    );
    await execa("sh", ["scripts/setup.sh"], { cwd: prefix, env, extendEnv: false });
  };
  return dirname(dirname(await install("pulumi-quorum", RELEASE.slice(0, 7), [build])));
}

module.exports = { buildRelease, checkOut, RELEASE };
if (require.main === module) void buildRelease();
