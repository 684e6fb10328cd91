/** The programs that this suite needs beyond conda-forge's Consul 1.7, which predates JWT auth methods. */
import { execFile } from "node:child_process";
import { chmodSync, copyFileSync, mkdirSync, readFileSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { promisify } from "node:util";
import { built } from "../support/stack";

/** The last line that can be built from its Go module. */
export const CONSUL = "1.14.11";

/** Builds it into the cache where the `local` platform looks for it. */
export function buildConsul(): Promise<string> {
  const build = (prefix: string) =>
    promisify(execFile)(
      "go",
      [
        "build",
        "-C",
        join(__dirname, "tools"),
        "-buildvcs=false",
        "-ldflags=-s -w",
        "-o",
        join(prefix, "bin/consul"),
        "github.com/hashicorp/consul",
      ],
      { env: { ...process.env, CGO_ENABLED: "0" } },
    );
  return built("components/platforms/local/programs").install("consul", CONSUL, [build]);
}

/** The environment in which the engine finds the stand-in for the plugin of @pulumi/consul. */
export async function consulPlugin() {
  const { install, fromCondaForge } = built("components/platforms/local/programs");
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
