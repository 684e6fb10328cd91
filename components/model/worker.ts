/** A worker, as its platform and its servers see it. */

/** One worker as its platform sees it: a pair of processes, a pod or an instance. */
export interface WorkerMachine {
  /** Also the node name of its agents. */
  name: string;
  zone?: string;
  /** False once one of its agents has stopped, or cannot stay up. */
  running: boolean;
  /** The template that it was launched from. */
  revision: string;
}

/** What a cluster's servers say about one of the pool's agents. */
export interface AgentStatus {
  name: string;
  alive: boolean;
  /** Only from a cluster that gives it work, and that has not given it up for dead. `idle` has none, and takes none. */
  duty?: "serving" | "draining" | "idle";
  /** A rollout has drained it, or is doing so. */
  leaving?: boolean;
  /** A rollout keeps new work away from it, and it goes on with what it has. Absent where that cannot be done. */
  cordoned?: boolean;
  /** What its drain waits for, and until when. */
  holdup?: string;
}
