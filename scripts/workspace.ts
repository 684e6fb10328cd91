/** The `local` stack of this checkout, as `npm start` and `npm stop` share it. */
import { randomBytes } from "node:crypto";
import { existsSync } from "node:fs";
import { mkdir, writeFile } from "node:fs/promises";
import { join, resolve } from "node:path";
import { quote } from "shlex";
import writeFileAtomic from "write-file-atomic";
import { provideTools, pulumiEnvironment } from "./toolchain";

export const ROOT = resolve(__dirname, "../..");
export const HOME = join(ROOT, ".quorum");
export const STACK = "local";
export const CONFIG_FILE = join(HOME, `Pulumi.${STACK}.yaml`);
const BIN = join(HOME, "bin");

interface ClusterOutputs {
  address: string;
  members: { version: string }[];
  token: string;
  caCertificate: string;
}

export type Outputs = Record<string, ClusterOutputs | undefined>;

/** Installs what is missing, and points this process at the checkout's own state. */
export async function prepare(): Promise<void> {
  await mkdir(join(HOME, "state"), { recursive: true, mode: 0o700 });
  const passphrase = join(HOME, "passphrase");
  if (!existsSync(passphrase)) await writeFile(passphrase, randomBytes(24).toString("hex"), { mode: 0o600 });
  await provideTools(BIN, ["pulumi", "consul", "nomad"]);
  delete process.env.PULUMI_CONFIG_PASSPHRASE;
  Object.assign(process.env, pulumiEnvironment(HOME), { PATH: `${BIN}:${process.env.PATH}` });
  if (!existsSync(join(HOME, "env"))) await writeEnvFile({});
}

/** Writes `.quorum/env`, with the address and credentials of each cluster among these outputs. */
export async function writeEnvFile(outputs: Outputs): Promise<void> {
  const variables = pulumiEnvironment(HOME);
  for (const [system, addressKey, tokenKey] of [
    ["consul", "CONSUL_HTTP_ADDR", "CONSUL_HTTP_TOKEN"],
    ["nomad", "NOMAD_ADDR", "NOMAD_TOKEN"],
  ] as const) {
    const cluster = outputs[system];
    if (!cluster?.address) continue;
    const caFile = join(HOME, `${system}-ca.pem`);
    await writeFile(caFile, cluster.caCertificate);
    variables[addressKey] = cluster.address;
    variables[tokenKey] = cluster.token;
    variables[`${system.toUpperCase()}_CACERT`] = caFile;
  }
  const lines = [
    `export PATH=${quote(BIN)}:"$PATH"`,
    "unset PULUMI_CONFIG_PASSPHRASE",
    ...Object.entries(variables).map(([key, value]) => `export ${key}=${quote(value)}`),
  ];
  await writeFileAtomic(join(HOME, "env"), `${lines.join("\n")}\n`, { mode: 0o600 });
}

export function run(main: () => Promise<void>): void {
  main().catch((error: Error) => {
    process.exitCode = 1;
    console.error(error.message);
  });
}
