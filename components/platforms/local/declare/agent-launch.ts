/** What it takes to start client agents on this machine. */
import { join } from "node:path";
import type { Agent, AgentPlacement } from "../../../model/agent";
import { type Files, PLACEMENT_FILE } from "../../../model/files";
import { type AgentLaunch, HOME_MARKER, HOST } from "../layout";

/** Numbers the ports of these agents in a row. */
export function portsFrom(first: number, agents: Agent[]): AgentPlacement["ports"] {
  let next = first;
  return Object.fromEntries(
    agents.map(({ program, ports }) => [
      program,
      Object.fromEntries(ports.map(({ name }) => [name, next++])),
    ]),
  );
}

export function agentLaunch(
  agent: Agent,
  files: Record<string, Files>,
  home: string,
  place: Pick<AgentPlacement, "name" | "ports" | "guestPorts">,
): AgentLaunch {
  const { program, version, env } = agent;
  const placement = agent.place({
    ...place,
    bindAddress: HOST,
    apiAddress: HOST,
    advertiseAddress: HOST,
    // Nomad also makes a folder beside its data directory.
    dataDir: join(home, "data", program),
    secretsDir: join(home, "config"),
  });
  const args = agent.args([`${HOME_MARKER}/config`]);
  const validate = agent.validateArgs?.([`${HOME_MARKER}/config`], version);
  return { program, version, args, validate, env, files: { ...files[program], [PLACEMENT_FILE]: placement } };
}
