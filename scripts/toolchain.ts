/** The programs and the environment that running Pulumi here takes. */
import { mkdir, rm, symlink, writeFile } from "node:fs/promises";
import { join } from "node:path";
import execa from "execa";
import { quote } from "shlex";
import which from "which";
import { downloadChecked, installFromHashiCorp } from "../components/platforms/local/download";
import { fromCondaForge, install, type Installer } from "../components/platforms/local/programs";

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

/** The engine looks for these on PATH. A build of the engine alone comes without them. */
const LAUNCHERS = {
  "pulumi-resource-pulumi-nodejs": "@pulumi/pulumi/cmd/dynamic-provider",
  "pulumi-analyzer-policy": "@pulumi/pulumi/cmd/run-policy-pack",
};

/** Fills `bin` with whichever of these programs, and of the engine's launchers, PATH lacks. */
export async function provideTools(bin: string, names: (keyof typeof INSTALLERS)[]): Promise<void> {
  await mkdir(bin, { recursive: true });
  const path = (process.env.PATH ?? "")
    .split(":")
    .filter((entry) => entry !== bin)
    .join(":");
  const missing = async (name: string): Promise<boolean> => {
    await rm(join(bin, name), { force: true });
    return (await which(name, { path, nothrow: true })) === null;
  };
  for (const name of names) {
    if (await missing(name)) await symlink(await install(name, "default", INSTALLERS[name]), join(bin, name));
  }
  for (const [name, entry] of Object.entries(LAUNCHERS)) {
    const script = `#!/bin/sh\nexec ${quote(process.execPath)} ${quote(require.resolve(entry))} "$@"\n`;
    if (await missing(name)) await writeFile(join(bin, name), script, { mode: 0o755 });
  }
}

/** Pulumi with its state in `home`, no account, and no calls to the outside. */
export function pulumiEnvironment(home: string): Record<string, string> {
  return {
    PULUMI_BACKEND_URL: `file://${encodeURI(join(home, "state"))}`,
    PULUMI_HOME: join(home, "pulumi"),
    PULUMI_CONFIG_PASSPHRASE_FILE: join(home, "passphrase"),
    PULUMI_SKIP_UPDATE_CHECK: "true",
    CHECKPOINT_DISABLE: "1",
  };
}
