/** `npm start -- [key=value ...]`: updates the `local` stack with these settings, and keeps them. */
import { randomUUID } from "node:crypto";
import { copyFile, rename, rm } from "node:fs/promises";
import { join } from "node:path";
import { LOCAL_KEYS } from "../stacks/keys";
import { ask, operate, withStack } from "./engine";
import { CONFIG_FILE, HOME, type Outputs, run, writeEnvFile } from "./workspace";

type Setting = [key: string, value: string];

/** Settings wait here until an update has begun with them, so that no other run reads one that is refused. */
const DRAFT = join(HOME, "draft.yaml");

/** An empty value removes the key. */
function readSetting(word: string): Setting {
  const [, typed, value = ""] = /^(?:--)?([^=]+)=(.*)$/s.exec(word) ?? [];
  const key = LOCAL_KEYS.find((candidate) => candidate.toLowerCase() === typed?.trim().toLowerCase());
  if (!key)
    throw new Error(
      `"${typed ?? word}" is not a setting; write key=value with one of ${LOCAL_KEYS.join(", ")}`,
    );
  return [key, value];
}

async function writeDraft(settings: Setting[]): Promise<void> {
  await copyFile(CONFIG_FILE, DRAFT);
  for (const [key, value] of settings) {
    const set = ["set", key.endsWith("Config") ? "--secret" : "--plaintext"];
    await ask(["config", ...(value === "" ? ["rm"] : set), key, "--config-file", DRAFT], `${value}\n`);
  }
}

/** Whether the update with this message got past its preview. */
async function hasBegun(message: string): Promise<boolean> {
  const updates: { message: string }[] = JSON.parse(
    await ask(["stack", "history", "--json", "--page-size=5"]),
  );
  return updates.some((update) => update.message === message);
}

async function update(settings: Setting[]): Promise<void> {
  await writeDraft(settings);
  const message = `npm start ${randomUUID()}`;
  const finished = await operate(["up", "--config-file", DRAFT, "--message", message]);
  if (!finished && !(await hasBegun(message)))
    throw new Error("The update did not begin, so nothing was changed and no setting was kept.");
  if (settings.length > 0) await rename(DRAFT, CONFIG_FILE);
  if (!finished)
    throw new Error("The update did not finish. Its settings are kept; to go on, run: npm start");
}

async function start(settings: Setting[]): Promise<void> {
  await update(settings).finally(() => rm(DRAFT, { force: true }));
  const outputs: Outputs = JSON.parse(await ask(["stack", "output", "--json", "--show-secrets"]));
  await writeEnvFile(outputs);
  for (const name of ["consul", "nomad"]) {
    const { address, members = [] } = outputs[name] ?? {};
    console.log(`${name}: ${members.length} x ${members[0]?.version} at ${address}`);
  }
  console.log("To use them, run: . .quorum/env");
}

run(async () => {
  const settings = process.argv.slice(2).map(readSetting);
  await withStack(() => start(settings));
});
