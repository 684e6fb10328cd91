/** Tells which of the agent files in one directory make one agent. A folder may also hold those of several. */
import { basename, dirname, resolve } from "node:path";
import { append } from "../model/inventory";
import { flatten } from "../model/settings";

export interface AgentFile {
  file: string;
  settings: unknown;
}

type Role = "server" | "client";

interface Part<File> {
  of: File;
  keys: Map<string, unknown>;
  role?: Role;
  /** The role in its name, for a fragment that states none. */
  leaning?: Role;
}

const HOST_KEYS = ["node_name", "name", "node_id", "advertise_addr", "bind_addr", "advertise.rpc"];
const PLACE_KEYS = ["datacenter", "retry_join", "client.servers"];

/** An agent is given a directory such as `consul.d` whole, so it takes more to set its files apart. */
export function isLoadedWhole(file: string): boolean {
  return resolve(dirname(file)).endsWith(".d");
}

/** Each agent's files, in the order given. `main` answers for the settings that none of them has. */
export function agentsOf<File extends AgentFile>(files: File[]): { main: File; files: File[] }[] {
  const loadedWhole = isLoadedWhole(files[0]?.file ?? "");
  const parts = files.map((file) => partOf(file, loadedWhole));
  dropOverridden(parts);
  const hosts = hostsAmong(parts, loadedWhole);
  const hosted = new Set(hosts.flat());
  const shared = parts.filter((part) => !hosted.has(part));
  const roles = [...new Set(shared.flatMap(({ role }) => role ?? []))];
  const agents = hosts.flatMap((own) => {
    const role = own.find((part) => part.role)?.role;
    return (role || roles.length === 0 ? [role] : roles).map((each) => ({ own, role: each }));
  });
  for (const role of roles) if (!agents.some((agent) => agent.role === role)) agents.push({ own: [], role });
  if (agents.length === 0) agents.push({ own: [], role: undefined });

  const present = new Set(agents.map(({ role }) => role));
  const order = new Map(parts.map((part, index) => [part, index]));
  return agents.map(({ own, role }) => {
    const fits = (part: Part<File>): boolean =>
      part.role ? part.role === role : !part.leaning || part.leaning === role || !present.has(part.leaning);
    const all = [...shared.filter(fits), ...own].sort((a, b) => Number(order.get(a)) - Number(order.get(b)));
    const main =
      own[0] ?? all.find((part) => part.role) ?? all.find(({ keys }) => keys.has("data_dir")) ?? all[0];
    return { main: main?.of as File, files: all.map(({ of }) => of) };
  });
}

function partOf<File extends AgentFile>(of: File, loadedWhole: boolean): Part<File> {
  const keys = new Map(flatten(of.settings, ""));
  const named = /(?<![a-z])(server|client)s?(?![a-z])/.exec(basename(of.file).toLowerCase())?.[1] as
    Role | undefined;
  const server = String(keys.get("server") ?? keys.get("server.enabled"));
  if (server === "true" || server === "false")
    return { of, keys, role: server === "true" ? "server" : "client", leaning: named };
  // One Nomad agent may be both.
  if (loadedWhole) return { of, keys, leaning: named };
  if (String(keys.get("client.enabled")) === "true") return { of, keys, role: "client", leaning: named };
  const standsAlone = ["data_dir", ...PLACE_KEYS].some((key) => keys.has(key));
  return { of, keys, role: standsAlone ? named : undefined, leaning: named };
}

/** A fragment after the one file that could start an agent overrides that file's role, and is no second agent. */
function dropOverridden(parts: Part<AgentFile>[]): void {
  const [base, another] = parts.filter(({ keys }) => keys.has("data_dir"));
  if (!base || another || base.leaning) return;
  const later = parts.slice(parts.indexOf(base) + 1).filter(({ role }) => role);
  if (later.some(({ leaning, role }) => role !== base.role && leaning !== "client")) base.role = undefined;
}

/** The files that only one agent can have: they name different hosts, or each says all over again what the agent is. */
function hostsAmong<File extends AgentFile>(parts: Part<File>[], loadedWhole: boolean): Part<File>[][] {
  const claims = new Map<string, [string, Part<File>][]>();
  for (const part of parts) {
    const { keys, role, of } = part;
    const claim = (slot: string, value: unknown = of.file): void =>
      append(claims, slot, [String(value), part]);
    // Every host may bind to all of its addresses, so a file that does tells none apart.
    for (const key of loadedWhole ? HOST_KEYS.slice(0, 3) : HOST_KEYS)
      if (keys.has(key) && !/^(0\.0\.0\.0|127\.0\.0\.1)$/.test(String(keys.get(key))))
        claim(key, keys.get(key));
    const placed = PLACE_KEYS.some((key) => keys.has(key));
    if (keys.has("data_dir") && (role || (placed && !loadedWhole))) claim("data_dir");
    if (role && keys.size >= 5 && !loadedWhole) claim(role);
  }
  const contested = [...claims].filter(([, list]) => new Set(list.map(([value]) => value)).size > 1);
  const claimants = (pick: (slot: string) => boolean): Set<Part<File>> =>
    new Set(contested.flatMap(([slot, list]) => (pick(slot) ? list.map(([, part]) => part) : [])));
  const [apart, whole] = [claimants(() => true), claimants((slot) => !HOST_KEYS.includes(slot))];
  const hosts = new Map<unknown, Part<File>[]>();
  for (const part of parts.filter((each) => apart.has(each))) {
    const name = whole.has(part) ? undefined : (part.keys.get("node_name") ?? part.keys.get("name"));
    append(hosts, name ?? part, part);
  }
  return [...hosts.values()];
}
