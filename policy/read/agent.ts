/** Works out an agent's settings from its command line and files, in the order that the agent does. */
import { posix } from "node:path";
import { UNKNOWN } from "../model/fact";
import { Settings } from "../model/settings";
import type { Agent, Build } from "../model/subjects";
import { boundPath } from "./docker";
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
    const path = boundPath(launch.binds ?? [], inside) ?? inside;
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
