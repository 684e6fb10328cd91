/** Reads agent configuration that stands alone: a file, a directory, or a ConfigMap that no known pod mounts. */
import { valuesAt } from "../../components/model/agent-config";
import { append } from "../model/inventory";
import type { Resource } from "../model/resource";
import { Settings, type System } from "../model/settings";
import type { Agent, Subject } from "../model/subjects";
import { fillPlaceholders, lookUp, readSettings } from "./layers";
import { contentsOf } from "./kubernetes/pod";
import type { Layer } from "./file/reading";
import { IDENTITY_KEYS, productOf, systemOf } from "./recognize";
import { orUnparsed } from "./text";
import { readYaml } from "./yaml";

export function standaloneAgent(resource: Resource, system: System, layers: Layer[]): Agent {
  const settings = new Settings(system, resource);
  for (const layer of layers)
    settings.load(layer.settings, { owner: layer.owner ?? resource, source: layer.source });
  if (!settings.mentions(IDENTITY_KEYS))
    settings.hidden.push("this is only a part of an agent's configuration");
  return {
    kind: system,
    resource,
    settings,
    env: lookUp({ values: new Map() }, { owner: resource }),
    standalone: true,
  };
}

/** Merges files that lie together. Where some are a server's and some a client's, they make two agents. */
function mergedAgents(resource: Resource, system: System, layers: Layer[]): Agent[] {
  const roles = layers.map(({ settings }) =>
    valuesAt(settings, system === "nomad" ? "server.enabled" : "server")
      .map(String)
      .at(-1),
  );
  const distinct = [...new Set(roles)].filter((role) => role === "true" || role === "false");
  if (distinct.length < 2) return [standaloneAgent(resource, system, layers)];
  return distinct.map((role) =>
    standaloneAgent(
      resource,
      system,
      layers.filter((_, index) => (roles[index] ?? role) === role),
    ),
  );
}

/** Cheap to test, so that unrelated ConfigMaps load no parser. */
const WORTH_PARSING =
  /bootstrap|retry_join|server_join|verify_|script_checks|default_policy|primary_datacenter|partition|\bacl\b|\btls\b|data_dir/i;

/** Only what a ConfigMap or Secret says outright is judged: the pod that mounts it adds flags and other files. */
export function readConfigMap(resource: Resource, kind: "ConfigMap" | "Secret"): Subject[] {
  const layers = new Map<System, Layer[]>();
  const gaps: Subject[] = [];
  let product: Agent["product"];
  const files = [...(contentsOf(resource, kind).data ?? [])].sort(([a], [b]) => (a < b ? -1 : 1));
  for (const [source, text] of files) {
    const search = productOf("", source);
    const hint = /consul(?![a-z])|nomad/.exec(`${source} ${resource.name}`.toLowerCase())?.[0];
    const likely = WORTH_PARSING.test(text) || (hint !== undefined && source.endsWith(".hcl"));
    if (!search && !(/\.(hcl|json)$/.test(source) && likely)) continue;
    const settings = orUnparsed(
      () => (search ? readYaml(fillPlaceholders(text, undefined)) : readSettings(text, false)),
      (message) => {
        if (search ?? hint) gaps.push({ kind: "gap", resource, cause: `${source} ${message}` });
      },
    );
    const system = search ? "search" : systemOf(settings, ["nomad", "consul"], hint !== undefined);
    product ??= search;
    if (system) append(layers, system, { source, settings });
  }
  const agents = [...layers]
    .flatMap(([system, list]) => mergedAgents(resource, system, list))
    .map((agent) => ({ ...agent, product }));
  for (const { settings } of agents) settings.hidden.unshift("the pod that mounts it is not shown");
  return [...agents, ...gaps];
}
