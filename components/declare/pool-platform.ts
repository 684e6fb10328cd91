/** The contract between client agents and the platforms that run them, in the user's Pulumi program. */
import type * as pulumi from "@pulumi/pulumi";
import type { Files, Port } from "./platform";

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
  /** Absent when its API is plain HTTP. */
  tlsName?: string;
  /** An API path that needs no credential and answers 2xx once it has reached its servers. */
  joinedPath: string;
  /** What its servers' platform asks of machines that connect to them. */
  network: Record<string, string>;
  /** Renders `PLACEMENT_FILE`. It holds no secret. */
  place(placement: AgentPlacement): string;
}

/** The agents of one machine, in the order in which they start. */
export interface AgentSet {
  /** Not a secret. */
  agents: pulumi.Output<Agent[]>;
  /** The user's configuration, by program. */
  files: pulumi.Output<Record<string, Files>>;
  /** Every other file, with the keys and tokens, by program. Always a secret. */
  secretFiles: pulumi.Output<Record<string, Files>>;
  /** Changes exactly when the agents must be replaced. Not a secret. */
  fingerprint: pulumi.Output<string>;
}

/** The node pool that a platform is asked to host. */
export interface PoolContext {
  /** The component's name, which prefixes the name of each child. */
  name: string;
  /** The component's first name, as a DNS label of at most 32 characters. It outlasts a rename. */
  label: pulumi.Input<string>;
  /** Eight random hex digits. Each worker's name starts with `<label>-<id>-`. */
  id: pulumi.Output<string>;
  deleteData: pulumi.Output<boolean>;
  /** What is wrong with these variables in the agents' environment. */
  envProblems(env: pulumi.Input<Record<string, string>>, argument: string): pulumi.Output<string[]>;
  parent: pulumi.Resource;
}

/** A platform's place for one node pool. */
export interface PoolSite {
  /** Plain data that lets the platform's `WorkerBackend` find the pool. It depends on no resource of `declare`. */
  location: pulumi.Input<object>;
  /** Settings that cannot change while the pool exists, by the user's name for them. */
  fixed: pulumi.Input<Record<string, pulumi.Input<string>>>;
  /** Further names by which workloads call an agent. */
  hostnames: pulumi.Input<string[]>;
  /** Declares the template, and leaves it inert. `recoveryToken` is what the rollout's requests carry. */
  declare(set: AgentSet, recoveryToken: pulumi.Output<string>, opts: pulumi.CustomResourceOptions): Workers;
}

/** What `PoolSite.declare` made. */
export interface Workers {
  /** Plain data that the `WorkerBackend` needs to launch workers. It is stored as a secret. */
  template: pulumi.Input<object>;
  /** Names the template. Each worker carries the revision that it was launched from. */
  revision: pulumi.Input<string>;
  /** The URL at which workloads find the Consul agent beside them, where that is the same for every worker. */
  agentAddress: pulumi.Input<string>;
  nodes: Record<string, pulumi.Resource>;
}

/** How a platform hosts node pools. */
export interface PoolHost {
  /** It runs one Consul agent on each machine that it already has, so a pool has no size and no workloads. */
  readonly onEveryNode: boolean;
  /** Validates and names things. It declares no resource, and may be called more than once. */
  locate(pool: PoolContext): PoolSite;
}

/** All of one agent's files, for a platform that keeps them in one place. */
export function allFiles({ files, secretFiles }: AgentSet): pulumi.Output<Record<string, Files>> {
  return secretFiles.apply((secret) =>
    files.apply((plain) =>
      Object.fromEntries(
        Object.entries(secret).map(([program, own]) => [program, { ...own, ...plain[program] }]),
      ),
    ),
  );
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
