/** `npm start -- [key=value ...]`: sets stack config, previews, and updates the `local` stack. */
import { existsSync } from "node:fs";
import { readFile, writeFile } from "node:fs/promises";
import { join } from "node:path";
import { LocalWorkspace } from "@pulumi/pulumi/automation";
import { CONFIG_KEYS, program } from "../stacks/local";
import { HOME, prepare, ROOT, run, show, STACK, writeEnvFile } from "./workspace";

/** An empty value removes the key. */
function readSetting(word: string): [key: string, value: string] {
  const [, typed, value = ""] = /^(?:--)?([^=]+)=(.*)$/s.exec(word) ?? [];
  const key = CONFIG_KEYS.find((candidate) => candidate.toLowerCase() === typed?.trim().toLowerCase());
  if (!key)
    throw new Error(
      `"${typed ?? word}" is not a setting; write key=value with one of ${CONFIG_KEYS.join(", ")}`,
    );
  return [key, value];
}

run(async () => {
  const settings = process.argv.slice(2).map(readSetting);
  await prepare();
  if (!existsSync(join(HOME, "env"))) await writeEnvFile({});
  const inline = { stackName: STACK, projectName: "quorum", program: async () => program() };
  const stack = await LocalWorkspace.createOrSelectStack(inline, { workDir: ROOT });

  const configFile = join(HOME, `Pulumi.${STACK}.yaml`);
  const before = await readFile(configFile);
  try {
    for (const [key, value] of settings) {
      await (value === ""
        ? stack.removeConfig(key)
        : stack.setConfig(key, { value, secret: key.endsWith("Config") }));
    }
    await stack.preview({ onOutput: show, suppressOutputs: true, suppressProgress: true });
  } catch (error) {
    await writeFile(configFile, before);
    console.error("The preview failed, so nothing was changed.");
    throw error;
  }

  const { outputs } = await stack.up({ onOutput: show, suppressOutputs: true, suppressProgress: true });
  await writeEnvFile(outputs);
  for (const name of ["consul", "nomad"]) {
    const { address, members } = outputs[name]?.value ?? {};
    console.log(`${name}: ${members.length} x ${members[0].version} at ${address}`);
  }
  console.log("To use them, run: . .quorum/env");
});
