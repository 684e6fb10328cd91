/** Reads a Compose file: each service as a container, and all of them as one cluster. */
import { basename, dirname, join, posix } from "node:path";
import { split } from "shlex";
import { isObject } from "../../../components/model/agent-config";
import { dig, entries, isUnknown, items, scalar, UNKNOWN } from "../../model/fact";
import type { Resource } from "../../model/resource";
import { dataDirectory, joinAddresses, linkSiblings } from "../../model/roles";
import { type Agent, type Gap, type Group, isAgent, type Subject } from "../../model/subjects";
import { addJoin, joinsByHand } from "../agent";
import { programOf } from "../builds";
import { agentsInside, programInside } from "../kubernetes/container";
import { isWithin, Machine, splitAssignment, type Variables } from "../machine";
import { fileResource, type Neighbours } from "./reading";
import { NAMES_SERVER, STARTS_AGENT } from "../recognize";
import { readVariables } from "../script/services";
import { MAX_INPUT_BYTES, orUnparsed, tooLarge, tooMany } from "../text";
import { readYaml } from "../yaml";

const MAX_SERVICES = 200;

export function looksLikeCompose(value: unknown): boolean {
  const services = entries(servicesOf(value)).map(([, service]) => service);
  const keys = ["image", "build", "extends", "command", "environment", "env_file", "volumes", "deploy"];
  return services.some((service) => isObject(service) && keys.some((key) => key in service));
}

/** The first format had its services at the top. */
function servicesOf(value: unknown): unknown {
  const isService = ([, each]: [string, unknown]): boolean =>
    isObject(each) && typeof (each.image ?? each.build) === "string";
  const first =
    entries(value).every(isService) &&
    entries(value).some(([, each]) => dig(each, "command") ?? dig(each, "ports"));
  return first ? value : dig(value, "services");
}

interface Project {
  resource: Resource;
  value: unknown;
  /** The programs whose agents some service joins by a command. */
  joined: string[];
  /** A file or directory, by its path from the Compose file. */
  open: Neighbours;
}

export async function readCompose(
  resource: Resource,
  written: unknown,
  neighbours: Neighbours,
): Promise<Subject[]> {
  const open: Neighbours = (path) => (/^[/~]/.test(path) ? [] : neighbours(join(dirname(resource.id), path)));
  const outer: Variables = { values: new Map() };
  for (const [path, text] of open(".env")) readVariables(path, text, outer);
  const own = entries(servicesOf(written));
  const value = interpolate(laidOver(baseOf(resource, own, open), written), outer, {
    bytes: MAX_INPUT_BYTES,
  });
  const joined = ["consul", "nomad"].filter((program) => joinsByHand(program, [JSON.stringify(value)]));
  const project = { resource, open, value, joined };
  const services = entries(servicesOf(project.value));
  if (services.length > MAX_SERVICES) throw tooMany(MAX_SERVICES, "services");
  const hosts = services.flatMap(([name, service]) => [name, ...namesOf(service)]);
  const found = new Map<string, Subject[]>();
  for (const [name, service] of services)
    found.set(name, await readService(project, name, extended(project, service, 0), new Set(hosts)));
  linkSiblings([...found.values()].flat().filter(isAgent));
  // The services that only its base has are judged there.
  const subjects = own.flatMap(([name]) => found.get(name) ?? []);
  if (dig(project.value, "include") !== undefined || services.some(([name]) => name === UNKNOWN))
    subjects.push({ kind: "gap", resource, cause: "some of its services are declared elsewhere" });
  return subjects;
}

/** An override is named as one, or has a service that could not start by itself. */
function baseOf({ id }: Resource, services: [string, unknown][], open: Neighbours): unknown {
  const stem = /^((?:docker-)?compose)[._-].+\.ya?ml/.exec(basename(id))?.[1];
  const isPartial = ([, service]: [string, unknown]): boolean =>
    ["image", "build", "extends"].every((key) => dig(service, key) === undefined);
  if (!stem || !(basename(id).includes(".override.") || services.some(isPartial))) return undefined;
  const [found] = [`${stem}.yaml`, `${stem}.yml`].flatMap(open);
  return (
    found &&
    orUnparsed(
      () => readYaml(found[1]),
      () => undefined,
    )
  );
}

function laidOver(base: unknown, override: unknown): unknown {
  if (!isObject(base)) return override;
  const services = new Map(entries(servicesOf(base)));
  for (const [name, service] of entries(servicesOf(override)))
    services.set(name, mergedService(services.get(name), service));
  return { ...base, ...Object(override), services: Object.fromEntries(services) };
}

function mergedService(base: unknown, service: unknown): object {
  const both = [base, service];
  const joined = ["volumes", "env_file", "configs", "secrets"].map((key) => [
    key,
    both.flatMap((each) => items(dig(each, key))),
  ]);
  return {
    ...Object(base),
    ...Object(service),
    ...Object.fromEntries(joined),
    deploy: Object.assign({}, ...both.map((each) => dig(each, "deploy"))),
    environment: Object.fromEntries(both.flatMap(variablesOf)),
  };
}

/** The other names and addresses that a service answers to. */
function namesOf(service: unknown): string[] {
  const networks = entries(dig(service, "networks")).map(([, network]) => network);
  const given = networks.flatMap((network) => [
    dig(network, "ipv4_address"),
    ...items(dig(network, "aliases")),
  ]);
  return [dig(service, "container_name"), dig(service, "hostname"), ...given].map(scalar);
}

/** Fills in variables from `.env`, or else their defaults. Any other is unknown. */
function interpolate(value: unknown, env: Variables, budget: { bytes: number }): unknown {
  if (Array.isArray(value)) return value.map((item) => interpolate(item, env, budget));
  if (isObject(value))
    return Object.fromEntries(entries(value).map(([key, item]) => [key, interpolate(item, env, budget)]));
  if (typeof value !== "string") return value;
  if ((budget.bytes -= value.length) < 0) throw tooLarge();
  const reference = /\$(?:\$|([A-Za-z_]\w*)|\{(\w+)(?::?([-+?])([^}]{0,500}))?\})/g;
  return value.replace(
    reference,
    (_, bare?: string, braced?: string, operator?: string, fallback?: string) => {
      if (!bare && !braced) return "$";
      const given = env.values.get(bare ?? braced ?? "") || (operator === "-" ? fallback : undefined);
      if ((budget.bytes -= given?.length ?? 0) < 0) throw tooLarge();
      return given === undefined || operator === "+" || given.includes("$") ? UNKNOWN : given;
    },
  );
}

/** A service with what it takes from another in the same file. One that extends another file keeps `extends`. */
function extended(project: Project, service: unknown, depth: number): unknown {
  const from = dig(service, "extends");
  const name = scalar(isObject(from) ? from.service : from);
  const base = new Map(entries(servicesOf(project.value))).get(name);
  if (!base || dig(from, "file") !== undefined || depth > 10) return service;
  const inherited = extended(project, base, depth + 1);
  return { ...mergedService(inherited, service), extends: dig(inherited, "extends") };
}

function variablesOf(service: unknown): [string, string][] {
  const environment = dig(service, "environment");
  return isObject(environment)
    ? entries(environment).map(([name, value]) => [name, scalar(value ?? UNKNOWN)])
    : items(environment).map((entry) => splitAssignment(scalar(entry)));
}

function environmentOf({ open }: Project, service: unknown): Variables {
  const env: Variables = { values: new Map() };
  for (const entry of items(dig(service, "env_file"))) {
    const [found] = open(scalar(isObject(entry) ? entry.path : entry));
    if (found) readVariables(...found, env);
    else env.hidden = "the variables in env_file are not shown";
  }
  for (const [name, value] of variablesOf(service)) {
    if (isUnknown(name)) env.hidden = "the service's environment is not known in full yet";
    else env.values.set(name, value);
  }
  return env;
}

/** Compose splits a command as a shell does, and expands nothing. */
function wordsOf(command: unknown): string[] {
  if (typeof command !== "string") return items(command).map(scalar);
  try {
    return command.length > 100_000 ? [UNKNOWN] : split(command);
  } catch {
    return [UNKNOWN];
  }
}

async function readService(
  project: Project,
  name: string,
  service: unknown,
  hosts: Set<string>,
): Promise<Subject[]> {
  const { resource } = project;
  const source = `service ${name}`;
  const gap = (cause: string): Gap[] => [{ kind: "gap", resource, cause: `${source} ${cause}` }];
  const [command, args] = [wordsOf(dig(service, "entrypoint")), wordsOf(dig(service, "command"))];
  const line = [...command, ...args].join(" ");
  const built = dig(service, "build");
  const image = built === undefined ? scalar(dig(service, "image")) : "";
  const names = [image, name, scalar(dig(built, "context") ?? built)];
  const variables = variablesOf(service).map(([variable]) => variable);
  // An image that is built here, or is not known, is told by the names around it.
  const named = image && !isUnknown(image) ? undefined : names.map((each) => programOf(each)).find(Boolean);
  const program = programOf(image) ?? programInside(names, variables, line) ?? named;
  if (!program && !STARTS_AGENT.test(line)) {
    const likely = NAMES_SERVER.test(image && !isUnknown(image) ? posix.basename(image) : names.join(" "));
    return likely || variables.some((variable) => /^(discovery\.seed_|cluster\.initial_)/.test(variable))
      ? gap("runs an image whose start is not understood")
      : [];
  }
  if (!programOf(image) && /^(consul|nomad)$/.test(program ?? "") && line === "")
    return gap("starts with a command that is not shown");
  const env = environmentOf(project, service);
  const machine = new Machine(resource);
  if (dig(service, "extends") !== undefined) machine.gaps.push(`${source} extends a service of another file`);
  const mounts = mountAll(project, service, machine);
  const found = await agentsInside(machine, program, { image, source, command, args, env, mounts });
  return found.map((each) => {
    if (each.kind === "gap") return each;
    each.settings.source = source;
    const temporary = items(dig(service, "tmpfs")).map((path) => scalar(path).replace(/:.*/, ""));
    for (const volume of items(dig(service, "volumes")))
      if (dig(volume, "type") === "tmpfs") temporary.push(scalar(dig(volume, "target")));
    const volatile = (directory: string): boolean => temporary.some((path) => isWithin(directory, path));
    const directory = scalar(dataDirectory(each).value);
    const kept = !volatile(directory) && mounts.some((mount) => isWithin(directory, mount));
    const isolated = each.kind === "nomad" && dig(service, "network_mode") === undefined;
    if (each.kind !== "search" && project.joined.includes(each.kind)) addJoin(each.settings, resource);
    return { ...each, volatile, isolated, group: groupOf(each, source, service, hosts, kept) };
  });
}

function groupOf(agent: Agent, source: string, service: unknown, hosts: Set<string>, kept: boolean): Group {
  const replicas =
    dig(service, "deploy.mode") === "global"
      ? UNKNOWN
      : (dig(service, "deploy.replicas") ?? dig(service, "scale"));
  const name = replicas === undefined ? "the number of containers" : "replicas";
  const peers = joinAddresses(agent).map((address) => address.trim().replace(/:\d+$/, ""));
  return {
    size: { owner: agent.resource, source, name, value: replicas ?? 1 },
    scope: agent.resource.id,
    // Where a service joins hosts that are not in this file, or may do so, a short count of voters proves nothing.
    templated: replicas !== undefined || (peers.length > 0 && peers.every((peer) => hosts.has(peer))),
    spot: [],
    ephemeral: kept ? () => undefined : undefined,
  };
}

/** Puts the service's volumes, configs and secrets in its machine, and returns their paths there. */
function mountAll(project: Project, service: unknown, machine: Machine): string[] {
  const volumes = items(dig(service, "volumes")).map((volume) => {
    const [from = "", to] = isObject(volume)
      ? [scalar(volume.source), scalar(volume.target)]
      : scalar(volume).split(":");
    return to === undefined ? { from: "", to: from } : { from, to };
  });
  const texts = (["configs", "secrets"] as const).flatMap((section) =>
    items(dig(service, section)).map((entry) => {
      const name = scalar(isObject(entry) ? entry.source : entry);
      const declared = new Map(entries(dig(project.value, section))).get(name);
      const to = posix.resolve(
        section === "secrets" ? "/run/secrets" : "/",
        scalar(dig(entry, "target")) || name,
      );
      return { from: `./${scalar(dig(declared, "file") ?? UNKNOWN)}`, to, content: dig(declared, "content") };
    }),
  );
  return [...volumes, ...texts].map((mount) => {
    const path = posix.resolve("/", mount.to);
    if (isUnknown(path)) machine.gaps.push("the service's volumes are not known in full yet");
    else if ("content" in mount && mount.content !== undefined)
      machine.write(path, { text: scalar(mount.content) });
    else if (!/\/(data|logs?|certs?)$|\.(pem|crt|key|p12|sock)$/.test(path))
      bind(project, mount.from, path, machine);
    return path;
  });
}

function bind({ open }: Project, from: string, path: string, machine: Machine): void {
  const found = from.startsWith(".") && !isUnknown(from) ? open(from) : [];
  if (found.length === 0) machine.obscure(path, `what is mounted at ${path} is not shown`);
  const isFile = found.length === 1 && posix.basename(String(found[0]?.[0])) === posix.basename(from);
  for (const [file, text] of found)
    machine.files.set(isFile ? path : posix.join(path, posix.basename(file)), {
      owner: fileResource(file),
      text,
    });
}
