/** What a local node pool stores, and which ports its workers take. */
import type { AgentLaunch } from "./layout";

/** `PoolSite.location`. */
export interface PoolLocation {
  id: string;
  directory: string;
  label: string;
}

/** `Workers.template`. Each placement file holds the markers below. */
export interface PoolTemplate {
  revision: string;
  agents: (AgentLaunch & { joinedPath: string })[];
  /** Where the workers' ports begin. */
  firstPort: number;
  tls: boolean;
  deleteData: boolean;
}

export const NAME_MARKER = "{worker}";

/** A port is this number plus its place in the worker's block, until the launch picks that block. */
export const PORT_MARKER = 7_000_000;

/** Workers have no address that others must know, so each takes any free block. */
export const BLOCKS = { size: 50, count: 130 };

/** Well above the servers, to leave room for further clusters; or below them, to keep clear of the ephemeral ports. */
export function firstWorkerPort(basePort: number): number {
  return basePort <= 23_000 ? basePort + 9000 : basePort - BLOCKS.size * BLOCKS.count;
}

/** The start of each block is for the agents, the first agent's API first. The rest is for workloads. */
export const AGENT_PORTS = 10;

/** Fills in the markers of a placement file. */
export function fillPlacement(text: string, name: string, firstPort: number): string {
  return JSON.stringify(
    JSON.parse(text, (_, value: unknown) => {
      if (typeof value === "number" && value >= PORT_MARKER) return value - PORT_MARKER + firstPort;
      if (typeof value !== "string") return value;
      const port = (_all: string, marker: string): string => `:${Number(marker) - PORT_MARKER + firstPort}`;
      return value.replaceAll(NAME_MARKER, name).replace(/:(7\d{6})$/, port);
    }),
    undefined,
    2,
  );
}
