// `npm run test:toolchains -- [oldest|newest] [arguments for vitest]`: the core, in a copy of the working tree
// that has one toolchain's Node, SDK and engine.
const { execFileSync, spawnSync } = require("node:child_process");
const { cpSync, existsSync, mkdirSync, mkdtempSync, rmSync, symlinkSync } = require("node:fs");
const { tmpdir } = require("node:os");
const { join, resolve } = require("node:path");
const { fromCondaForge, install } = require("../../dist/components/platforms/local/runtime/programs");
const { buildEngine } = require("./engine/build.cjs");

const ROOT = resolve(__dirname, "../..");

const TOOLCHAINS = {
  oldest: {
    node: "20",
    sdk: "3.248.0",
    engine: () => install("pulumi", "3.125.0", [fromCondaForge("pulumi-core==3.125.0")]),
  },
  // The engine's version is in engine/go.mod.
  newest: { node: "26", sdk: "3.280.0", engine: buildEngine },
};

/** The unit tests declare resources through the SDK. The other file has a cluster's life under the command line. */
const CORE = ["--project", "unit", "--project", "cli", "test/unit", "test/cli/project.test.ts"];

/** They touch neither the SDK nor the engine. */
const MODELS = "**/*-model.test.ts";

function copyWorkingTree(copy) {
  const files = execFileSync("git", ["ls-files", "-z", "--cached", "--others", "--exclude-standard"], {
    cwd: ROOT,
    encoding: "utf8",
  });
  for (const file of files.split("\0").filter((name) => name && existsSync(join(ROOT, name))))
    cpSync(join(ROOT, file), join(copy, file));
}

async function passes(name, extra) {
  const { node, sdk, engine } = TOOLCHAINS[name];
  const programs = {
    node: await install("node", node, [fromCondaForge(`nodejs=${node}`)]),
    pulumi: await engine(),
  };
  const scratch = mkdtempSync(join(tmpdir(), `quorum-${name}-`));
  const [bin, copy] = [join(scratch, "bin"), join(scratch, "copy")];
  try {
    mkdirSync(bin);
    for (const [program, path] of Object.entries(programs)) symlinkSync(path, join(bin, program));
    copyWorkingTree(copy);
    const script = `
      git init -q
      npm install --no-save --ignore-scripts --include=dev --no-audit --no-fund --prefer-offline @pulumi/pulumi@${sdk}
      sh scripts/setup.sh
      echo "${name}: Node $(node --version), SDK $(node -p 'require("@pulumi/pulumi/package.json").version'), engine $(pulumi version)"
      exec node_modules/.bin/vitest run "$@"`;
    const env = {
      ...process.env,
      PATH: `${bin}:${process.env.PATH}`,
      PULUMI_SKIP_UPDATE_CHECK: "true",
      QUORUM_SUITE: "toolchain",
    };
    const options = { cwd: copy, env, stdio: "inherit" };
    return (
      spawnSync("sh", ["-ec", script, "sh", ...CORE, "--exclude", MODELS, ...extra], options).status === 0
    );
  } finally {
    rmSync(scratch, { recursive: true, force: true });
  }
}

async function main(args) {
  const named = args.filter((word) => Object.hasOwn(TOOLCHAINS, word));
  const extra = args.filter((word) => !named.includes(word));
  // In CI, every other suite runs on the oldest.
  const usual = process.env.QUORUM_SUITE === "core" ? ["newest"] : Object.keys(TOOLCHAINS);
  for (const name of named.length > 0 ? named : usual) {
    if (!(await passes(name, extra))) process.exitCode = 1;
  }
}

main(process.argv.slice(2)).catch((error) => {
  console.error(error.message);
  process.exitCode = 1;
});
