/** Works out an agent's settings from its command line and files, in the order that the agent does. */
import { posix } from "node:path";
import { UNKNOWN } from "../model/fact";
import type { Resource } from "../model/resource";
import { Settings } from "../model/settings";
import type { Agent, Build } from "../model/subjects";
import { boundPath } from "./script/docker";
import { loadFile, lookUp } from "./layers";
import { type Launch, type Machine } from "./machine";

/** The flags that rules care about, and the keys that they set. */
const FLAGS: Record<Launch["program"], Record<string, string>> = {
  consul: {
    server: "server",
    bootstrap: "bootstrap",
    "bootstrap-expect": "bootstrap_expect",
    "data-dir": "data_dir",
    datacenter: "datacenter",
    dc: "datacenter",
    bind: "bind_addr",
    advertise: "advertise_addr",
    "advertise-wan": "advertise_addr_wan",
    client: "client_addr",
    node: "node_name",
    "raft-protocol": "raft_protocol",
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
    bind: "bind_addr",
    "consul-address": "consul.address",
    "consul-server-auto-join": "consul.server_auto_join",
    "vault-token": "vault.token",
    "vault-tls-skip-verify": "vault.tls_skip_verify",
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

/** The variables that give Nomad's settings their defaults. */
const NOMAD_VARIABLES: Record<string, string> = {
  CONSUL_HTTP_ADDR: "consul.address",
  CONSUL_HTTP_SSL: "consul.ssl",
  CONSUL_HTTP_SSL_VERIFY: "consul.verify_ssl",
};

/** Where an image's entry point writes the settings that it finds in a variable, and reads its directory. */
const LOCAL_CONFIG = {
  consul: { variable: "CONSUL_LOCAL_CONFIG", directory: "/consul/config" },
  nomad: { variable: "NOMAD_LOCAL_CONFIG", directory: "/etc/nomad" },
};

/** Flags that take their value only after `=`. Consul's `-client` is an address, and Nomad's a switch. */
const SWITCHES =
  /^(server|bootstrap|dev(-\w+)?|ui|rejoin|syslog|log-json|read-replica|non-voting-server|auto-reload-config|(en|dis)able-.*|.*-enabled|consul-(verify-)?ssl|.*-auto-(join|advertise)|vault-tls-skip-verify)$/;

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

/** Whether any of these texts runs the command that joins a running agent to its peers. */
export function joinsByHand(program: string, texts: string[]): boolean {
  const command = program === "consul" ? /\bconsul["', ]+join\b/ : /\bnomad["', ]+server["', -]+join\b/;
  return texts.some((text) => command.test(text) || text.includes("/v1/agent/join"));
}

export function addJoin(settings: Settings, owner: Resource): void {
  const key = settings.system === "consul" ? "start_join" : "server.server_join.start_join";
  settings.set(key, { owner, name: "the join command", value: [UNKNOWN] });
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
  const { variable, directory } = LOCAL_CONFIG[program];
  // HashiCorp's Nomad image adds nothing. Those of others follow its Consul image.
  const ignored = program === "nomad" && /^(docker\.io\/)?hashicorp\//.test(launch.image ?? "");
  const local = launch.entrypoint && !ignored ? launch.env.values.get(variable) : undefined;
  if (launch.entrypoint && (program === "consul" || local)) {
    flags.unshift({ name: "data-dir", value: `/${program}/data` });
    paths.unshift(directory);
    if (launch.env.values.get("CONSUL_BIND_INTERFACE")) flags.unshift({ name: "bind", value: UNKNOWN });
    if (launch.env.hidden && !local) settings.hidden.push(launch.env.hidden);
  }
  for (const [name, key] of program === "nomad" ? Object.entries(NOMAD_VARIABLES) : []) {
    const value = launch.env.values.get(name);
    if (value) settings.set(key, { ...origin, name, value });
  }
  const anyName = values(/^config-format$/).length > 0;
  for (const inside of new Set(paths)) {
    const path = boundPath(launch.binds ?? [], inside) ?? inside;
    const files = machine.list(path).filter(([name]) => anyName || /\.(hcl|json)$/.test(name));
    if (local && inside === directory) {
      files.push([`${path}/local.json`, { ...origin, source: variable, text: local }]);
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
    const fact = {
      ...origin,
      name: `-${name}`,
      absent: launch.implied,
      value: key.endsWith("_join") ? [value] : value,
    };
    settings.written.set(key, fact);
    settings.set(key, fact);
    if (key === "-dev") settings.set(String(FLAGS[program].server), fact);
  }
  for (const text of values(/^hcl$/)) loadFile(settings, { ...origin, source: "-hcl", text });
  if (
    joinsByHand(
      program,
      machine.commands.map((argv) => argv.join(" ")),
    )
  )
    addJoin(settings, launch.owner);
  settings.hidden.push(...machine.gaps);
  return { ...build, kind: program, resource: machine.owner, settings, env: lookUp(launch.env, origin) };
}
