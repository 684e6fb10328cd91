/** Works out an agent's settings from its command line and files, in the order that the agent does. */
import { posix } from "node:path";
import { readAgentConfig } from "../../components/rules/agent-config";
import { DEFAULT_PARTITION } from "../../components/rules/partition";
import { asFlag, type Fact, isSet, UNKNOWN } from "../model/fact";
import type { Resource } from "../model/resource";
import { isServer, joinAddresses } from "../model/roles";
import { type Origin, Settings } from "../model/settings";
import type { Agent, Build, Partition } from "../model/subjects";
import { splitAssignment } from "./commands";
import { type File, isWithin, type Launch, type Machine, type Variables } from "./machine";
import { MAX_INPUT_BYTES, orUnparsed, readYaml } from "./text";

/** The flags that rules care about, and the keys that they set. */
const FLAGS: Record<Launch["program"], Record<string, string>> = {
  consul: {
    server: "server",
    bootstrap: "bootstrap",
    "bootstrap-expect": "bootstrap_expect",
    "data-dir": "data_dir",
    datacenter: "datacenter",
    encrypt: "encrypt",
    "enable-script-checks": "enable_script_checks",
    join: "start_join",
    "retry-join": "retry_join",
    "read-replica": "read_replica",
    "non-voting-server": "read_replica",
    segment: "segment",
    dev: "-dev",
  },
  nomad: {
    server: "server.enabled",
    client: "client.enabled",
    "bootstrap-expect": "server.bootstrap_expect",
    "data-dir": "data_dir",
    region: "region",
    encrypt: "server.encrypt",
    join: "server.server_join.start_join",
    "retry-join": "server.server_join.retry_join",
    "acl-enabled": "acl.enabled",
    "acl-replication-token": "acl.replication_token",
    "consul-token": "consul.token",
    "consul-verify-ssl": "consul.verify_ssl",
    dev: "-dev",
  },
};

/** Flags that take their value only after `=`. Consul's `-client` is an address, and Nomad's a switch. */
const SWITCHES =
  /^(server|bootstrap|dev(-\w+)?|ui|rejoin|syslog|log-json|read-replica|non-voting-server|auto-reload-config|(en|dis)able-.*|.*-enabled|consul-(verify-)?ssl)$/;

interface Flag {
  name: string;
  value: string;
}

function parseFlags({ program, args }: Launch): Flag[] {
  const flags: Flag[] = [];
  for (let index = 0; index < args.length; index++) {
    const [, name, inline] = /^--?([\w-]+)(?:=([^]*))?$/.exec(String(args[index])) ?? [];
    if (!name) {
      if (args[index]?.includes(UNKNOWN)) flags.push({ name: UNKNOWN, value: "" });
      continue;
    }
    const isSwitch = SWITCHES.test(name) || (program === "nomad" && name === "client");
    const bare = isSwitch || /^-[a-z-]/.test(args[index + 1] ?? "-a");
    flags.push({ name, value: inline ?? (bare ? "true" : String(args[++index])) });
  }
  return flags;
}

/** The Consul or Nomad agent that a command line starts. `unseen` says why a path has no files, if it may have some. */
export function launchedAgent(
  machine: Machine,
  launch: Launch,
  build: Build,
  unseen: (path: string) => string | undefined,
): Agent {
  const { program, owner, source, conditional } = launch;
  const origin = { owner, source, conditional };
  const settings = new Settings(program, machine.owner);
  const flags = parseFlags(launch);
  const values = (pattern: RegExp): string[] =>
    flags.filter(({ name }) => pattern.test(name)).map(({ value }) => value);
  const paths = values(/^config(-dir|-file)?$/).map((path) => posix.resolve("/", path));
  if (launch.entrypoint && program === "consul") {
    flags.unshift({ name: "data-dir", value: "/consul/data" });
    paths.unshift("/consul/config");
  }
  const local = launch.entrypoint ? launch.env.values.get("CONSUL_LOCAL_CONFIG") : undefined;
  const anyName = values(/^config-format$/).length > 0;
  for (const inside of new Set(paths)) {
    const [bound, outside] = launch.binds?.find(([directory]) => isWithin(inside, directory)) ?? [];
    const path = bound && outside ? outside + inside.slice(bound.length) : inside;
    const files = machine.list(path).filter(([name]) => anyName || /\.(hcl|json)$/.test(name));
    if (local && inside === "/consul/config") {
      files.push([`${path}/local.json`, { ...origin, source: "CONSUL_LOCAL_CONFIG", text: local }]);
      files.sort(([a], [b]) => (a < b ? -1 : 1));
    }
    const itself = machine.files.get(path);
    if (itself) files.push([path, itself]);
    const cause = files.length === 0 ? unseen(path) : undefined;
    if (cause) settings.hidden.push(cause);
    for (const [, file] of files) loadFile(settings, file);
  }
  for (const { name, value } of flags) {
    if (name.includes(UNKNOWN))
      settings.hidden.push("some of the agent's arguments are known only when it starts");
    if (!Object.hasOwn(FLAGS[program], name)) continue;
    const key = String(FLAGS[program][name]);
    const fact = { ...origin, name: `-${name}`, value: key.endsWith("_join") ? [value] : value };
    settings.written.set(key, fact);
    settings.set(key, fact);
    if (key === "-dev") settings.set(String(FLAGS[program].server), fact);
  }
  for (const text of values(/^hcl$/)) loadFile(settings, { ...origin, source: "-hcl", text });
  settings.hidden.push(...machine.gaps);
  return { ...build, kind: program, resource: machine.owner, settings, env: lookUp(launch.env, origin) };
}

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

/** A search node's settings: its file, then its environment as the makers' images read it, then `-E`. */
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

/** The admin partition that a Consul agent asks for, if it asks for one. */
export function partitionOf(agent: Agent): Partition[] {
  const { settings, env, resource, version, enterprise } = agent;
  const name = agent.kind === "consul" ? settings.find("partition") : undefined;
  if (!name || name.value === "" || name.value === DEFAULT_PARTITION) return [];
  const licensed = (): boolean => {
    // A client with a token of its own fetches the licence from the servers that it joins.
    const fetches = settings.find("acl.tokens.agent") && joinAddresses(agent).length > 0;
    if (fetches && !isServer(agent)) return true;
    const sources = [settings.get("license_path"), env("CONSUL_LICENSE"), env("CONSUL_LICENSE_PATH")];
    if (sources.some((fact) => !fact.absent && fact.value !== "")) return true;
    return sources.some(isSet) || asFlag(settings.get("auto_config.enabled", false));
  };
  return [
    { kind: "partition", resource, name, version, enterprise, licensed, server: () => isServer(agent) },
  ];
}
