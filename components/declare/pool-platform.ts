/** The contract between client agents and the platforms that run them, in the user's Pulumi program. */
import type * as pulumi from "@pulumi/pulumi";
import type { Agent } from "../model/agent";
import type { Files } from "../model/files";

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
  /** `Backend.home`, as the guard keeps it. Absent until there is a guard. */
  home?: pulumi.Output<string>;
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
  /** Its agents listen on loopback, so they cannot gossip with another machine. */
  readonly onLoopback?: boolean;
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
