/** Joins what the platform, the servers and the workers themselves say about a pool. */
import pMap from "p-map";
import { rethrowIfBlind } from "../../model/errors";
import type { AgentStatus, WorkerMachine } from "../../model/worker";
import type { PoolGoal, Worker } from "../../planner/pool";
import type { Finding, Registry, WorkerBackend } from "./backend";

export interface PoolView {
  workers: Worker[];
  goal: PoolGoal;
  /** Agents that a cluster still lists, although their machine is gone. */
  departed: { name: string; registry: Registry }[];
}

/** How many calls about single workers are under way at once. */
export const CONCURRENCY = 16;

export class PoolObserver {
  /** Workers that passed their inspection. A running agent does not change what that looks at. */
  private readonly inspected = new Set<string>();
  private before?: Set<string>;

  constructor(
    private readonly backend: WorkerBackend,
    private readonly registries: Registry[],
    private readonly goal: Omit<PoolGoal, "selfLaunching">,
  ) {}

  async observe(): Promise<PoolView> {
    const { backend, registries, goal } = this;
    // The servers go first: an agent that they list and the platform then omits is truly gone.
    const listings = await Promise.all(
      registries.map(
        async (registry) => new Map((await registry.agents()).map((entry) => [entry.name, entry])),
      ),
    );
    const proven = [...(listings[0]?.keys() ?? [])].filter((name) =>
      listings.every((agents) => agents.get(name)?.alive),
    );
    const { machines, wanted } = await backend.list(new Set(proven));
    const present = new Set(machines.map(({ name }) => name));
    const before = (this.before ??= present);
    const workers = await pMap(
      machines,
      async (machine): Promise<Worker> => {
        const statuses = listings.map((agents) => agents.get(machine.name));
        const work = statuses.find((agentStatus) => agentStatus?.duty);
        return {
          ...machine,
          fresh: !before.has(machine.name),
          duty: work?.duty,
          leaving: work?.leaving,
          cordoned: work?.cordoned,
          holdup: work?.holdup,
          ...(await this.judge(machine, statuses)),
        };
      },
      { concurrency: CONCURRENCY },
    );
    const departed = registries.flatMap((registry, index) =>
      [...(listings[index]?.keys() ?? [])]
        .filter((name) => !present.has(name))
        .map((name) => ({ name, registry })),
    );
    return {
      workers,
      departed,
      goal: { ...goal, size: wanted ?? goal.size, selfLaunching: wanted !== undefined },
    };
  }

  private async judge(machine: WorkerMachine, statuses: (AgentStatus | undefined)[]): Promise<Finding> {
    const { name, running, revision } = machine;
    if (!running) return { waiting: "start" };
    // An earlier template asked for something else, so its workers are not held to this one.
    const inspect = revision === this.goal.revision && !this.inspected.has(name);
    for (const [index, registry] of this.registries.entries()) {
      const finding = !inspect
        ? undefined
        : await registry
            .inspect(name, (request) => this.backend.request(machine, request))
            .catch((error: Error) => {
              rethrowIfBlind(error);
              return { waiting: `answer (${error.message})` };
            });
      if (finding && "fault" in finding) return finding;
      if (!statuses[index]?.alive) return { waiting: `join ${registry.title}` };
      if (finding) return finding;
    }
    if (inspect) this.inspected.add(name);
    return undefined;
  }
}
