/** One worker's folder and agents. */
import { basename, join } from "node:path";
import type { WorkerMachine } from "../../../model/worker";
import { LocalAgent } from "./agent";
import { entriesOf, jsonOf } from "./disk";
import { killMarked } from "./processes";

export const RECORD_FILE = "worker.json";

/** Agents pass it on to their workloads, which outlive them unless they were drained. */
export const WORKER_VARIABLE = "QUORUM_WORKER";

export interface WorkerRecord {
  revision: string;
  launchedAt: number;
  /** The first agent's API URL. */
  address: string;
  firstPort: number;
  programs: string[];
}

export class LocalWorker {
  readonly name: string;
  /** By program, in the order in which they start. */
  readonly agents: Map<string, LocalAgent>;

  /** A worker whose record is lost counts as outdated. Its agents are still found by their folders. */
  constructor(
    readonly home: string,
    readonly record: WorkerRecord | undefined = jsonOf(join(home, RECORD_FILE)),
  ) {
    this.name = basename(home);
    const programs = record?.programs ?? entriesOf(home).filter((entry) => !entry.includes("."));
    this.agents = new Map(programs.map((program) => [program, new LocalAgent(join(home, program))]));
  }

  describe(): WorkerMachine {
    const running = this.agents.size > 0 && [...this.agents.values()].every((agent) => agent.running);
    return { name: this.name, running, revision: this.record?.revision ?? "" };
  }

  /** Of the agent that has stopped, or else of all. */
  async logTail(): Promise<string> {
    const all = [...this.agents.values()];
    const stopped = all.find((agent) => !agent.running);
    return (await Promise.all((stopped ? [stopped] : all).map((agent) => agent.logTail()))).join("\n");
  }

  async letGo(): Promise<void> {
    await Promise.all([...this.agents.values()].map((agent) => agent.process.letGo()));
  }

  async stop(): Promise<void> {
    for (const agent of [...this.agents.values()].toReversed()) await agent.process.stop();
    killMarked(`${WORKER_VARIABLE}=${this.name}`);
  }
}
