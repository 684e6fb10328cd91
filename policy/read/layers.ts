/** Turns an agent's files and variables into its settings. */
import { readAgentConfig } from "../../components/rules/agent-config";
import { type Fact, UNKNOWN } from "../model/fact";
import { type Origin, Settings } from "../model/settings";
import { type File, type Variables } from "./machine";
import { MAX_INPUT_BYTES, orUnparsed } from "./text";
import { readYaml } from "./yaml";

/** Lays one configuration file over the settings. What cannot be read of it is noted, not thrown. */
export function loadFile(settings: Settings, file: File, env?: Variables): void {
  const { owner, source, conditional } = file;
  if (file.pending) settings.reset(String(file.hidden));
  else if (file.hidden) settings.hidden.push(file.hidden);
  // A line that is only an unknown value stands for any number of settings.
  const lines = file.text.split("\n");
  const certain = lines.filter((line) => line.trim().replace(/,$/, "") !== UNKNOWN);
  if (certain.length < lines.length) settings.hidden.push(`${source ?? "the text"} is not known in full yet`);
  const text = certain.join("\n");
  if (text.trim() === "") return;
  orUnparsed(
    () => settings.load(parse(settings, text, env), { owner, source, conditional }),
    (message) => void settings.hidden.push(`${source ?? "the text"} ${message}`),
  );
}

function parse({ system }: Settings, text: string, env: Variables | undefined): unknown {
  if (system !== "search") return readAgentConfig(text, MAX_INPUT_BYTES).settings;
  return readYaml(fillPlaceholders(text, env));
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
