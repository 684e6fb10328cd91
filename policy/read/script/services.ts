/** Starts, in the model, the services that a boot script leaves behind. */
import { posix } from "node:path";
import { UNKNOWN } from "../../model/fact";
import { append } from "../../model/inventory";
import { splitAssignment, type Variables } from "../machine";
import type { Shell } from "./shell";

const UNIT = /\/systemd\/system\/([^/]+)\.service(\.d\/[^/]+\.conf)?$/;
/** Scripts that the machine runs by itself: runit's, cloud-init's and `rc.local`. */
const BOOT_SCRIPT =
  /^\/etc\/((sv|service)\/[^/]+\/run|(rc\.d\/)?rc\.local)$|^\/var\/lib\/cloud\/scripts\/per-/;
/** The jobs of Supervisor and Upstart. */
const JOB = /^\/etc\/(supervisor[^/]*|init)\//;
/** Files that show where an agent's configuration lies, the most telling first. */
const CONFIG_FILES = [
  /\/(consul|nomad)(\.d)?(\/(config|conf|etc)(\.d)?)?\/[^/]+\.(hcl|json|env)$/,
  /\/(consul|nomad)\.(hcl|json)$/,
  /\/(?:default|sysconfig|system)\/(consul|nomad)(\.service\.d\/.*)?$/,
];

/** `source` is what messages call a unit, in place of its name. */
export function startServices(shell: Shell, source?: string): void {
  for (const [path, { text }] of new Map(shell.machine.files)) {
    if (BOOT_SCRIPT.test(path)) shell.script(text);
    if (!JOB.test(path)) continue;
    const commands = text.replace(/\\\n/g, " ").matchAll(/^[ \t]*(?:command *=|exec )(.*)$/gm);
    for (const [, command = ""] of commands) shell.script(command);
  }
  startUnits(shell, source);
}

function startUnits(shell: Shell, called: string | undefined): void {
  const { machine } = shell;
  const units = new Map<string, string[]>();
  const paths = [...machine.files.keys()].sort();
  // An agent that is configured and not started is started by its package's unit.
  const found = CONFIG_FILES.flatMap((pattern) =>
    paths.map((path) => ({ path, program: pattern.exec(path)?.[1] })),
  );
  for (const { path, program } of found) {
    if (!program || units.has(program) || machine.launches.some((launch) => launch.program === program))
      continue;
    const usual = `/etc/${program}.d`;
    const directory =
      /\.(hcl|json)$/.test(path) && machine.list(usual).length === 0 ? posix.dirname(path) : usual;
    const flag = program === "consul" ? "-config-dir" : "-config";
    const environment = [
      `${directory}/${program}.env`,
      `/etc/default/${program}`,
      `/etc/sysconfig/${program}`,
    ];
    units.set(program, [
      ...environment.map((file) => `EnvironmentFile=-${file}`),
      `ExecStart=${program} agent ${flag} ${directory}`,
    ]);
  }
  for (const path of paths) {
    const [, name, dropIn] = UNIT.exec(path) ?? [];
    if (!name) continue;
    if (!dropIn) units.delete(name);
    append(units, name, machine.files.get(path)?.text ?? "");
  }
  const started = machine.launches.length;
  for (const [name, texts] of units) {
    // A comment may stand within a continued line.
    const code = texts.join("\n").replace(/^[ \t]*[#;].*\n/gm, "");
    const lines = code.replace(/\\\n/g, " ").split("\n");
    const directives = lines.map((line) => splitAssignment(line.trim()).map((half) => half.trim()));
    const values = (key: string): string[] => {
      const all = directives.filter(([directive]) => directive === key).map(([, value]) => value ?? "");
      return all.slice(all.lastIndexOf("") + 1);
    };
    shell.source = `${name}.service`;
    shell.env = { values: new Map() };
    for (const assignments of values("Environment")) shell.script(`export ${assignments}`);
    for (const file of values("EnvironmentFile")) readEnvironmentFile(shell, file, shell.env);
    for (const command of [...values("ExecStartPre"), ...values("ExecStart"), ...values("ExecStartPost")])
      shell.script(command.replace(/^[-@+!:]+/, "").replace(/%[a-zA-Z]\b/g, UNKNOWN));
  }
  // A unit under another name replaces the package's.
  const own = machine.launches
    .slice(started)
    .filter(({ program, source }) => source !== `${program}.service`);
  machine.launches = machine.launches.filter(
    ({ program, source }) =>
      source !== `${program}.service` || !own.some((launch) => launch.program === program),
  );
  if (called) machine.launches = machine.launches.map((launch) => ({ ...launch, source: called }));
}

function readEnvironmentFile({ machine }: Shell, name: string, env: Variables): void {
  const path = name.replace(/^-/, "");
  const file = machine.files.get(path);
  if (file ? file.hidden : path === name) env.hidden = `${path} is not shown`;
  readVariables(path, file?.text ?? "", env);
}

/** Adds the `NAME=value` lines of a file. */
export function readVariables(path: string, text: string, env: Variables): void {
  for (const line of text.split("\n")) {
    if (line.trim() === UNKNOWN) env.hidden = `${path} is not known in full yet`;
    const [, key, value = ""] = /^(?:export +)?([\w.]+) *=(.*)$/.exec(line.trim()) ?? [];
    if (key) env.values.set(key, value.trim().replace(/^(["'])(.*)\1$/, "$2"));
  }
}
