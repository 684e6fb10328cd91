/** Reads a systemd unit, with the drop-ins and environment files beside it, and the other files that start a service. */
import { basename, dirname, join } from "node:path";
import { UNKNOWN } from "../../model/fact";
import type { Resource } from "../../model/resource";
import type { Subject } from "../../model/subjects";
import { programOf } from "../builds";
import { Machine } from "../machine";
import type { Neighbours } from "./reading";
import { MENTIONS_CLUSTER } from "../recognize";
import { startServices } from "../script/services";
import { Shell } from "../script/shell";
import { agentsOn } from "../script/user-data";

const UNIT = "/etc/systemd/system/agent.service";

export function looksLikeUnit(text: string): boolean {
  const first = /^[ \t]{0,80}[^#;\s].*/m.exec(text)?.[0].trim() ?? "";
  return /^\[(Unit|Service|Install)\]$/.test(first) || asUnit(text) !== undefined;
}

const FLAGS_VARIABLE = /^(?:export )?((CONSUL|NOMAD)_(?:FLAGS|OPTS|OPTIONS|ARGS))=/m;

/** A file with nothing but `NAME=value` lines. */
export function isEnvironmentFile(text: string): boolean {
  return (
    /^(export )?([A-Z_]+|[a-z]+\.[\w.]+)=/m.test(text) &&
    !/^(?!#|(export )?[\w.]+=)[ \t]{0,80}[^#\s]/m.test(text)
  );
}

/** The unit that does what an Upstart job, a Supervisor program, a Dockerfile or a file of an agent's flags does. */
function asUnit(written: string): string | undefined {
  const text = written.slice(0, 100_000).replace(/\\\n/g, " ");
  const all = (pattern: RegExp): string[] => Array.from(text.matchAll(pattern), ([, found = ""]) => found);
  const unit = (variables: string[], commands: string[]): string =>
    [...variables.map((each) => `Environment=${each}`), ...commands.map((each) => `ExecStart=${each}`)].join(
      "\n",
    );
  if (/^(#!|#cloud|write_files:|runcmd:)/m.test(text)) return undefined;
  if (/^start on /m.test(text)) return unit(all(/^env (.*)/gm), all(/^[ \t]{0,80}exec (.*)/gm));
  if (/^\[program:/m.test(text)) return unit([], all(/^command *= *(.*)/gm));
  if (/^FROM \S/m.test(text)) {
    const words = (verb: string): string =>
      (all(new RegExp(`^${verb} (.*)`, "gm")).at(-1) ?? "").replace(/^\s*\[|\]\s*$|(?<="),/g, " ");
    const program = programOf(all(/^FROM (\S+)/gm).at(-1) ?? "") ?? "";
    return unit(
      all(/^ENV (\w+=.*)/gm),
      words("CMD") || words("ENTRYPOINT") ? [`${words("ENTRYPOINT") || program} ${words("CMD")}`] : [],
    );
  }
  const [, name, program = ""] = (isEnvironmentFile(text) && FLAGS_VARIABLE.exec(text)) || [];
  const flags = all(new RegExp(`^(?:export )?(${name}=.*)`, "gm"));
  return name && unit(flags, [`${program.toLowerCase()} agent ${UNKNOWN} $${name}`]);
}

export async function readUnit(resource: Resource, text: string, neighbours: Neighbours): Promise<Subject[]> {
  const machine = new Machine(resource);
  const dropIns = neighbours(`${resource.id}.d`).filter(([path]) => path.endsWith(".conf"));
  const whole = [asUnit(text) ?? text, ...dropIns.map(([, each]) => each)].join("\n");
  machine.write(UNIT, { text: whole });
  for (const [, path = ""] of whole.matchAll(/^EnvironmentFile *= *-?(\S+)/gm)) {
    const found = neighbours(join(dirname(resource.id), basename(path))).find(
      ([name]) => basename(name) === basename(path),
    );
    if (found) machine.write(path, { text: found[1] });
    else machine.obscure(path, `${path} is not shown`);
  }
  startServices(await Shell.open(machine, { values: new Map() }), "the unit");
  const agents = agentsOn(machine, "is not shown");
  // The other steps of a build may add settings.
  if (/^FROM \S/m.test(text))
    for (const { settings } of agents) settings.hidden.push("the image's files are not shown");
  if (agents.length > 0) return agents;
  // A unit that only waits for an agent, or talks to one, is some other service's.
  const commands = whole.match(/^ExecStart *=.*/gm) ?? [];
  const named = (commands.length > 0 ? commands.map((line) => line.split(/\s+-/)[0]) : [resource.id]).join(
    " ",
  );
  const likely =
    MENTIONS_CLUSTER.test(named) ||
    /(^|\/)(consul|nomad|elasticsearch|opensearch)\.service/.test(resource.id);
  return likely &&
    !/(consul|nomad|search)[-_](template|exporter|esm|autoscaler|dashboards)|consul (connect|watch|lock)/.test(
      named,
    )
    ? [
        {
          kind: "gap",
          resource,
          cause: "the unit does not show the command line or the settings of its agent",
        },
      ]
    : [];
}
