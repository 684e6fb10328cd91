/** Works out a search node's settings: its file, then its environment as the makers' images read it, then `-E`. */
import type { Resource } from "../model/resource";
import { Settings } from "../model/settings";
import type { Agent, Build } from "../model/subjects";
import { fillPlaceholders, loadFile, lookUp } from "./layers";
import { type File, splitAssignment, type Variables } from "./machine";

export function searchNode(
  owner: Resource,
  build: Build,
  file: File | undefined,
  env: Variables,
  args: string[],
  source?: string,
): Agent {
  const settings = new Settings("search", owner);
  if (file) loadFile(settings, file, env);
  // With no file of the user's, a container has the image's.
  else settings.set("network.host", { owner, name: "network.host", value: "0.0.0.0", absent: true });
  if (env.hidden) settings.hidden.push(env.hidden);
  const options = args.flatMap((arg, index) =>
    arg === "-E" ? [args[index + 1] ?? ""] : arg.startsWith("-E") ? [arg.slice(2)] : [],
  );
  for (const [name, value] of [...env.values, ...options.map(splitAssignment)]) {
    const key = name.startsWith("ES_SETTING_")
      ? name.slice("ES_SETTING_".length).replace(/__?/g, (bars) => (bars === "_" ? "." : "_"))
      : name;
    if (key.includes(".")) settings.load({ [key]: fillPlaceholders(value, env) }, { owner, source });
  }
  return { ...build, kind: "search", resource: owner, settings, env: lookUp(env, { owner, source }) };
}
