/** Reads Ansible's variable files, inventories, playbooks and task lists. */
import { isObject } from "../../../components/model/agent-config";
import { dig, entries, items, scalar, UNKNOWN } from "../../model/fact";
import type { Resource } from "../../model/resource";
import type { Subject } from "../../model/subjects";
import { agentsOfVars, type Vars } from "./ansible-roles";
import { Machine } from "../machine";
import { MENTIONS_CLUSTER } from "../recognize";
import { startServices } from "../script/services";
import { Shell } from "../script/shell";
import { tooMany } from "../text";
import { agentsOn } from "../script/user-data";

const MAX_SCOPES = 1000;
const VARIABLE = /^(consul|nomad|es|elasticsearch|opensearch)_[a-z]/;
const MODULES =
  /^(copy|template|blockinfile|lineinfile|shell|command|(docker|podman)_container|(include|import)_(role|tasks|playbook)|set_fact|block|hosts)$/;

/** A task's keys, without the collection that a module's name may start with. */
function keysOf(task: unknown): Map<string, unknown> {
  return new Map(entries(task).map(([key, value]) => [key.replace(/^.*\./, ""), value]));
}

export function looksLikeAnsible(value: unknown): boolean {
  if (Array.isArray(value))
    return value.some((task) => [...keysOf(task).keys()].some((key) => MODULES.test(key)));
  return entries(value).some(
    ([key, group]) => VARIABLE.test(key) || (isGroup(group) && VARIABLE.test(firstVariable(group))),
  );
}

function isGroup(value: unknown): boolean {
  return isObject(value) && entries(value).every(([key]) => /^(hosts|vars|children)$/.test(key));
}

function firstVariable(group: unknown): string {
  return /"((?:consul|nomad|es|elasticsearch|opensearch)_\w+)":/.exec(JSON.stringify(group))?.[1] ?? "";
}

export async function readAnsible(resource: Resource, value: unknown): Promise<Subject[]> {
  const scopes: Vars[] = [];
  const add = (outer: Vars, ...maps: unknown[]): Vars => {
    if (scopes.length > MAX_SCOPES) throw tooMany(MAX_SCOPES, "plays, roles and hosts");
    return new Map([...outer, ...maps.flatMap(entries).filter(([name]) => VARIABLE.test(name))]);
  };
  const visitGroup = (group: unknown, outer: Vars): void => {
    const vars = add(outer, dig(group, "vars"));
    const [hosts, children] = [entries(dig(group, "hosts")), entries(dig(group, "children"))];
    for (const [, host] of hosts) if (host) scopes.push(add(vars, host));
    if (hosts.some(([, host]) => !host) || hosts.length + children.length === 0) scopes.push(vars);
    for (const [, child] of children) visitGroup(child, vars);
  };
  const subjects: Subject[] = [];
  if (Array.isArray(value)) {
    const plays = value.some((play) => dig(play, "hosts") !== undefined) ? value : [{ tasks: value }];
    for (const play of plays) {
      const tasks = ["pre_tasks", "tasks", "post_tasks"].flatMap((key) => tasksIn(dig(play, key), false));
      const vars = add(
        new Map(),
        ...items(dig(play, "vars")),
        ...tasks.map(({ task }) => task.get("set_fact")),
      );
      const included = tasks.filter(({ task }) => task.has("include_role") || task.has("import_role"));
      const roles = [...items(dig(play, "roles")), ...included.map(({ task }) => Object.fromEntries(task))];
      for (const role of roles.length > 0 ? roles : [{}]) scopes.push(add(vars, role, dig(role, "vars")));
      subjects.push(...(await readTasks(resource, tasks)));
      const names = roles.map((role) =>
        JSON.stringify(isObject(role) ? [role.role, role.name, role.include_role, role.import_role] : role),
      );
      if (names.some((name) => MENTIONS_CLUSTER.test(name)))
        subjects.push({
          kind: "gap",
          resource,
          cause: "the role's defaults and other variables are not shown",
        });
    }
  } else if (entries(value).every(([, group]) => isGroup(group))) visitGroup({ children: value }, new Map());
  else scopes.push(add(new Map(), value));
  return [...scopes.flatMap((vars) => agentsOfVars(resource, vars)), ...subjects];
}

interface Task {
  task: Map<string, unknown>;
  conditional: boolean;
}

function tasksIn(list: unknown, outer: boolean): Task[] {
  return items(list).flatMap((each) => {
    const task = keysOf(each);
    const conditional = outer || task.has("when");
    return task.has("block") ? tasksIn(task.get("block"), conditional) : [{ task, conditional }];
  });
}

/** Follows the tasks that write files or start programs, as it would a script's commands. */
async function readTasks(resource: Resource, tasks: Task[]): Promise<Subject[]> {
  const machine = new Machine(resource);
  const shell = await Shell.open(machine, { values: new Map() });
  for (const { task, conditional } of tasks) {
    shell.conditional = conditional;
    for (const [module, args] of task) follow(shell, module, args);
  }
  shell.conditional = false;
  startServices(shell);
  const agents = agentsOn(machine, "is not shown");
  // A container has only what its task gives it. On a host, other tasks and roles may write more.
  if (!tasks.some(({ task }) => task.has("docker_container") || task.has("podman_container")))
    for (const { settings } of agents) settings.hidden.push("other tasks may write more settings");
  return agents;
}

function follow(shell: Shell, module: string, args: unknown): void {
  const get = (...keys: string[]): unknown =>
    keys
      .map((key) =>
        typeof args === "string" ? new RegExp(`\\b${key}=(\\S+)`).exec(args)?.[1] : dig(args, key),
      )
      .find((each) => each !== undefined);
  const path = shell.path(scalar(get("dest", "path")));
  if (module === "copy" || module === "template") {
    const content = get("content");
    if (content === undefined)
      shell.machine.obscure(path, `${path} is made from a file that is checked by itself`);
    else shell.write(path, isObject(content) ? JSON.stringify(content) : scalar(content), false);
  } else if ((module === "lineinfile" || module === "blockinfile") && get("state") !== "absent") {
    shell.write(path, `${scalar(get("line", "block", "content"))}\n`, true);
  } else if (module === "shell" || module === "command") {
    const argv = items(dig(args, "argv")).map(scalar);
    if (argv.length > 0) shell.command(argv);
    else shell.script(scalar(isObject(args) ? args.cmd : args));
  } else if (/^(docker|podman)_container$/.test(module) && get("state") !== "absent") {
    const variables = entries(get("env")).flatMap(([name, value]) => ["-e", `${name}=${scalar(value)}`]);
    const unseen = get("env_file") ?? (isObject(get("env") ?? {}) ? undefined : UNKNOWN);
    const volumes = items(get("volumes")).flatMap((volume) => ["-v", scalar(volume)]);
    const argv = [
      "docker",
      "run",
      ...variables,
      ...(unseen ? [UNKNOWN] : []),
      ...volumes,
      scalar(get("image")),
    ];
    const command = get("command");
    if (Array.isArray(command)) shell.command([...argv, ...command.map(scalar)]);
    else shell.script(`"$@" ${scalar(command).replaceAll("\n", " ")}`, argv);
  }
}
