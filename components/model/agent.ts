/** A client agent, as its system describes it to a platform. */
import type { Port } from "./profile";

/** Where one agent runs. A platform that learns a value only at start may pass a marker and fill it in. */
export interface AgentPlacement {
  name: string;
  /** Where other machines reach it. */
  bindAddress: string;
  /** Where only its own machine's programs call it. */
  apiAddress: string;
  advertiseAddress: string;
  /** The port numbers of every agent on this machine, by program and port name. */
  ports: Record<string, Record<string, number>>;
  dataDir: string;
  /** The directory that holds `AgentSet.secretFiles`. */
  secretsDir: string;
  /** Set where it shares a developer's machine, without privileges: the ports that its workloads may take. */
  guestPorts?: [first: number, last: number];
  /** Set where its machine may be taken away. It then gets SIGINT, and has this long to hand its work over. */
  noticeSec?: number;
}

/** A client agent, without its credentials. */
export interface Agent {
  /** The name of its program and of its release archives. */
  program: string;
  version: string;
  image: string;
  args(configDirs: string[]): string[];
  /** `SystemProfile.validateArgs`. */
  validateArgs?(configDirs: string[], version: string): string[] | undefined;
  env: Record<string, string>;
  ports: Port[];
  /** The ports that its workloads take by default, if it runs any. Such an agent needs root to isolate them. */
  workloadPorts?: [first: number, last: number];
  /** Why it could not hand its work over on `AgentPlacement.noticeSec`, if it could not. */
  noticeProblem?: string;
  /** Absent when its API is plain HTTP. */
  tlsName?: string;
  /** An API path that needs no credential and answers 2xx once it has reached its servers. */
  joinedPath: string;
  /** What its servers' platform asks of machines that connect to them. */
  network: Record<string, string>;
  /** Renders `PLACEMENT_FILE`. It holds no secret. */
  place(placement: AgentPlacement): string;
}

/** Each agent's customary port numbers, for a machine that it has to itself. */
export function customaryPorts(agents: Agent[]): AgentPlacement["ports"] {
  return Object.fromEntries(
    agents.map(({ program, ports }) => [
      program,
      Object.fromEntries(ports.map(({ name, number }) => [name, number])),
    ]),
  );
}
