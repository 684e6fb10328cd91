/** Reads a systemd unit, with the drop-ins and environment files that lie beside it. */
import { basename, dirname, join } from "node:path";
import type { Resource } from "../model/resource";
import type { Subject } from "../model/subjects";
import { Machine } from "./machine";
import type { Neighbours } from "./reading";
import { MENTIONS_CLUSTER } from "./recognize";
import { startServices } from "./services";
import { Shell } from "./shell";
import { agentsOn } from "./user-data";

const UNIT = "/etc/systemd/system/agent.service";

export function looksLikeUnit(text: string): boolean {
  const first = /^[ \t]{0,80}[^#;\s].*/m.exec(text)?.[0].trim() ?? "";
  return /^\[(Unit|Service|Install)\]$/.test(first);
}

export async function readUnit(resource: Resource, text: string, neighbours: Neighbours): Promise<Subject[]> {
  const machine = new Machine(resource);
  const dropIns = neighbours(`${resource.id}.d`).filter(([path]) => path.endsWith(".conf"));
  const whole = [text, ...dropIns.map(([, each]) => each)].join("\n");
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
