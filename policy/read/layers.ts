/** Turns an agent's files and variables into its settings. */
import { type ConfigObject, readAgentConfig } from "../../components/model/agent-config";
import { type Fact, isUnknown, UNKNOWN } from "../model/fact";
import { type Origin, Settings } from "../model/settings";
import { type File, type Variables } from "./machine";
import { mendSettings } from "./template/mend";
import { render } from "./template/render";
import { checkSize, MAX_INPUT_BYTES, orUnparsed } from "./text";
import { readYaml } from "./yaml";

/** The lines and items of one agent's file. */
export const MAX_SETTINGS = 100_000;
const MAX_MENDED_LENGTH = 512 * 1024;

/** Lays one configuration file over the settings. What cannot be read of it is noted, not thrown. */
export function loadFile(settings: Settings, file: File, env?: Variables): void {
  const { owner, source, conditional } = file;
  if (file.pending) settings.reset(String(file.hidden));
  else if (file.hidden) settings.hidden.push(file.hidden);
  if (file.text.trim() === "") return;
  const name = source ?? "the text";
  orUnparsed(
    () => {
      // A script may write a template out, for a program that fills it in later.
      const { renderings } = /\{\{|\{%|<%/.test(file.text) ? render(".ctmpl", file.text) : { renderings: [] };
      if (renderings.length > 1) return void settings.hidden.push(`${name} is a template with conditions`);
      const text = renderings[0]?.text ?? file.text;
      const parsed = settings.system === "search" ? readSearchSettings(text, env) : readSettings(text, false);
      settings.load(parsed, { owner, source, conditional });
    },
    (message) => void settings.hidden.push(`${name} ${message}`),
  );
}

/** A Consul or Nomad agent's settings, from text that may have unknown values and placeholders in it. */
export function readSettings(text: string, templated: boolean): ConfigObject {
  checkSize(text, MAX_SETTINGS);
  const read = (source: string): ConfigObject => readAgentConfig(source, MAX_INPUT_BYTES).settings;
  if (text.length > MAX_MENDED_LENGTH) return read(text);
  const { text: mended, open } = mendSettings(text, templated);
  return open ? { ...read(mended), [UNKNOWN]: UNKNOWN } : read(mended);
}

function readSearchSettings(text: string, env: Variables | undefined): unknown {
  const settings = readYaml(fillPlaceholders(text, env));
  return isUnknown(settings) ? { [UNKNOWN]: UNKNOWN } : settings;
}

/** Fills in the `${NAME}` and `${NAME:default}` that a search node reads from its environment. */
export function fillPlaceholders(text: string, env: Variables | undefined): string {
  return text.replace(/\$\{([\w.]+)(?::([^}\n]*))?\}/g, (_, name: string, fallback?: string) => {
    const value = env?.values.get(name) ?? (env && !env.hidden ? fallback : undefined);
    return value === undefined || value.length > 4096 ? UNKNOWN : value;
  });
}

export function lookUp({ values, hidden }: Variables, origin: Origin): (name: string) => Fact {
  return (name) => {
    const value = values.get(name);
    if (value !== undefined) return { ...origin, name, value };
    return { owner: origin.owner, name, absent: true, value: hidden ? UNKNOWN : undefined, cause: hidden };
  };
}
