/** The programs and the environment that running Pulumi here takes. */
import { mkdir, rename, rm, symlink } from "node:fs/promises";
import { dirname, join } from "node:path";
import execa from "execa";
import { quote } from "shlex";
import which from "which";
import writeFileAtomic from "write-file-atomic";
import { downloadChecked, installFromHashiCorp } from "../components/platforms/local/runtime/download";
import { fromCondaForge, install, type Installer } from "../components/platforms/local/runtime/programs";

const PULUMI_VERSION = "3.248.0";

async function installFromPulumi(prefix: string): Promise<void> {
  const base = `https://github.com/pulumi/pulumi/releases/download/v${PULUMI_VERSION}`;
  const file = `pulumi-v${PULUMI_VERSION}-${process.platform}-${process.arch}.tar.gz`;
  const input = await downloadChecked(base, file, `pulumi-${PULUMI_VERSION}-checksums.txt`);
  await mkdir(join(prefix, "bin"), { recursive: true });
  await execa("tar", ["-xzf", "-", "--strip-components=1", "-C", join(prefix, "bin")], { input });
}

/** Where each program comes from when PATH lacks it. */
const INSTALLERS = {
  pulumi: [fromCondaForge("pulumi-core"), installFromPulumi],
  consul: [fromCondaForge("consul"), (prefix) => installFromHashiCorp("consul", "1.21.4", prefix)],
  nomad: [fromCondaForge("nomad"), (prefix) => installFromHashiCorp("nomad", "1.11.3", prefix)],
} satisfies Record<string, Installer[]>;

const NODE = quote(process.execPath);

/** Starts a module of the SDK that the project has installed, or else of this checkout's. */
function sdkLauncher(entry: string): string {
  const paths = JSON.stringify([".", __dirname]);
  const lookUp = `require.resolve("@pulumi/pulumi/cmd/${entry}", { paths: ${paths} })`;
  return `exec ${NODE} "$(${NODE} -p ${quote(lookUp)})" "$@"`;
}

/** The plugins that come with a normal install of Pulumi, and not with a build of the engine alone. */
const STAND_INS = {
  "language-nodejs": `exec ${NODE} ${quote(join(__dirname, "language-host.js"))} "$@"`,
  "resource-pulumi-nodejs": sdkLauncher("dynamic-provider"),
  "analyzer-policy": sdkLauncher("run-policy-pack"),
};

/** The engine looks in its cache of plugins last, so a stand-in runs only where the real plugin is absent. */
async function provideStandIns(bin: string): Promise<void> {
  for (const [name, script] of Object.entries(STAND_INS)) {
    const folder = join(pulumiHome(dirname(bin)), "plugins", `${name}-v0.0.0`);
    await mkdir(folder, { recursive: true });
    await writeFileAtomic(join(folder, `pulumi-${name}`), `#!/bin/sh\n${script}\n`, {
      mode: 0o755,
      fsync: false,
    });
    // Release 0.1.0 left launchers here, and the engine warns of any plugin that it finds on PATH.
    await rm(join(bin, `pulumi-${name}`), { force: true });
  }
}

/** Links into `bin`, a folder of the `home` of `pulumiEnvironment`, whichever of these programs PATH lacks. */
export async function provideTools(bin: string, names: (keyof typeof INSTALLERS)[]): Promise<void> {
  await mkdir(bin, { recursive: true });
  const path = (process.env.PATH ?? "")
    .split(":")
    .filter((entry) => entry !== bin)
    .join(":");
  const provide = async (name: keyof typeof INSTALLERS): Promise<void> => {
    const link = join(bin, name);
    if (await which(name, { path, nothrow: true })) return rm(link, { force: true });
    // Another run may be using the link, so it is replaced in one step.
    await symlink(await install(name, "default", INSTALLERS[name]), `${link}.${process.pid}`);
    await rename(`${link}.${process.pid}`, link);
  };
  await Promise.all(names.map(provide));
  if (names.includes("pulumi")) await provideStandIns(bin);
}

function pulumiHome(home: string): string {
  return join(home, "pulumi");
}

/** Pulumi with its state in `home`, no account, and no calls to the outside. */
export function pulumiEnvironment(home: string): Record<string, string> {
  return {
    PULUMI_BACKEND_URL: `file://${encodeURI(join(home, "state"))}`,
    PULUMI_HOME: pulumiHome(home),
    PULUMI_CONFIG_PASSPHRASE_FILE: join(home, "passphrase"),
    PULUMI_SKIP_UPDATE_CHECK: "true",
    CHECKPOINT_DISABLE: "1",
  };
}
