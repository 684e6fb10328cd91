/** The programs that this suite needs beyond Consul and Nomad from conda-forge. */
import { chmodSync, copyFileSync, mkdirSync, readFileSync, writeFileSync } from "node:fs";
import { createRequire } from "node:module";
import { dirname, join } from "node:path";
import { fromCondaForge, install } from "../../components/platforms/local/runtime/programs";

export const { CONSUL, buildConsul } = createRequire(__filename)("./tools/consul.cjs");

/** The environment in which the engine finds the stand-in for the plugin of @pulumi/consul. */
export async function consulPlugin() {
  const tofu = await install("tofu", "with-consul", [
    fromCondaForge("opentofu", "terraform-provider-consul=2.23.0"),
  ]);
  return {
    QUORUM_TOFU_PREFIX: dirname(dirname(tofu)),
    PATH: `${join(__dirname, "stand-in")}:${process.env.PATH}`,
  };
}

/** Puts the stand-in for Consul Enterprise first on a stack's PATH, and gives the folder that holds its state. */
export async function installEnterprise(stackDirectory: string) {
  const settings = { real: join(stackDirectory, "community"), folder: join(stackDirectory, "enterprise") };
  copyFileSync(await buildConsul(), settings.real);
  mkdirSync(settings.folder);
  // Workers run as another user than their servers.
  chmodSync(settings.folder, 0o777);
  const source = readFileSync(join(__dirname, "stand-in/consul.cjs"), "utf8");
  const script = `#!${process.execPath}\nconst SETTINGS = ${JSON.stringify(settings)};\n${source}`;
  writeFileSync(join(stackDirectory, "bin/consul"), script, { mode: 0o755 });
  return settings.folder;
}
