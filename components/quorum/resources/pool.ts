/** A node pool's guard, which comes before its template, and its rollout, which comes after. */
import type { dynamic } from "@pulumi/pulumi";
import { isNewer, release } from "../../rules/version";
import { FatalError } from "../errors";
import type { Access } from "../fleet";
import type { Gateway, Reach } from "../gateway";
import { type LoopOptions, withLease } from "../loop";
import type { Crew, CrewOptions, Registry } from "../pool/crew";
import { type PoolSession, rollOutPool } from "../pool/loop";
import { PoolObserver } from "../pool/observer";
import { forecastPool, planPool, type Worker } from "../pool/planner";
import { changedFixtures, inputsChanged, isKnown, same, userError } from "./props";
import { printer } from "./runtime";

/** Supplied by the provider's entry point, which alone knows the platforms and systems. */
export interface PoolRuntime {
  crew(platform: string, options: CrewOptions): Promise<Crew>;
  gateway(reach: Reach): Promise<Gateway>;
  registry(system: string, gateway: Gateway, settings: object): Promise<Registry>;
  checkEngine(): Promise<void>;
}

interface PoolInputs {
  label: string;
  platform: string;
  location: object;
  size: number;
  batchSize: number;
  /** The version of each agent, by program. */
  programs: Record<string, string>;
}

export interface PoolGuardInputs extends PoolInputs {
  fixed: Record<string, string>;
  deleteData: boolean;
}

export interface PoolRolloutInputs extends PoolInputs {
  access: Access;
  agentPort: number;
  /** The clusters that the workers belong to, in the order in which their agents start. */
  clusters: { system: string; reach: Reach; settings: object }[];
  revision: string;
  template: unknown;
  drainTimeoutSec: number;
  stepTimeoutSec: number;
}

/** One worker, as last observed. */
export interface PoolWorker {
  /** The node name of its agents. */
  name: string;
  /** Empty where the platform has no zones. */
  zone: string;
}

export interface PoolRolloutOutputs extends PoolRolloutInputs {
  workers: PoolWorker[];
}

const TEARDOWN_WAIT_MS = 120_000;

export function poolGuardProvider(runtime: PoolRuntime): dynamic.ResourceProvider<PoolGuardInputs> {
  async function withCrew<Result>(
    inputs: PoolInputs,
    work: (crew: Crew) => Promise<Result>,
  ): Promise<Result> {
    const access = { secrets: { token: "", recoveryToken: "" } };
    const crew = await runtime.crew(inputs.platform, { location: inputs.location, access });
    return work(crew).finally(() => crew.close());
  }

  async function problems(olds: PoolGuardInputs, news: PoolGuardInputs): Promise<string[]> {
    const changed = changedFixtures(olds.fixed ?? {}, news.fixed, "node pool");
    const { id: _, ...place } = Object(news.location);
    const { size, batchSize, programs } = news;
    if (
      changed.length > 0 ||
      !isKnown([typeof news.location === "object" ? place : news.location, size, batchSize, programs])
    )
      return changed;
    return withCrew(news, (crew) => crew.preflight({ workers: size + batchSize, programs })).catch((error) =>
      error instanceof FatalError ? [error.message] : [],
    );
  }

  return {
    async check(olds, news) {
      const reasons = olds.fixed && !inputsChanged(olds, news) ? [] : await problems(olds, news);
      return { inputs: news, failures: reasons.map((reason) => ({ property: "", reason })) };
    },
    diff: async (_id, olds, news) => ({ changes: inputsChanged(olds, news) }),
    create: async (inputs) => ({ id: inputs.label, outs: inputs }),
    update: async (_id, _olds, news) => ({ outs: news }),
    delete: (_id, olds) =>
      withCrew(olds, (crew) =>
        withLease({ fleet: crew }, { stepTimeoutMs: TEARDOWN_WAIT_MS, log: printer(olds) }, () =>
          crew.teardown(olds),
        ),
      ),
  };
}

export function poolRolloutProvider(
  runtime: PoolRuntime,
): dynamic.ResourceProvider<PoolRolloutInputs, PoolRolloutOutputs> {
  async function open<Result>(
    inputs: PoolRolloutInputs,
    work: (session: PoolSession, gateways: Gateway[]) => Promise<Result>,
  ): Promise<Result> {
    const {
      platform,
      location,
      template,
      access,
      agentPort,
      clusters,
      revision,
      size,
      batchSize,
      drainTimeoutSec,
    } = inputs;
    const crew = await runtime.crew(platform, { location, template, access, agentPort });
    const gateways: Gateway[] = [];
    try {
      const registries: Registry[] = [];
      for (const { system, reach, settings } of clusters) {
        const gateway = await runtime.gateway(reach);
        gateways.push(gateway);
        registries.push(await runtime.registry(system, gateway, settings));
      }
      return await work({ crew, registries, goal: { revision, size, batchSize }, drainTimeoutSec }, gateways);
    } finally {
      await Promise.all([crew, ...gateways].map((client) => client.close()));
    }
  }

  function loopOptions(inputs: PoolRolloutInputs): LoopOptions {
    return {
      stepTimeoutMs: inputs.stepTimeoutSec * 1000,
      log: printer(inputs),
      checkCaller: runtime.checkEngine,
    };
  }

  async function run(inputs: PoolRolloutInputs): Promise<PoolRolloutOutputs> {
    const workers = await open(inputs, async (session, gateways) => {
      await refuseOlderServers(inputs, gateways);
      return rollOutPool(session, loopOptions(inputs));
    });
    return { ...inputs, workers: describeWorkers(workers) };
  }

  /** Prints the plan. Gives the workers only when there is nothing to do. */
  async function preview(news: PoolRolloutInputs): Promise<PoolWorker[] | undefined> {
    const print = printer(news);
    const inputs = { ...news, template: undefined };
    if (!isKnown({ ...inputs, revision: "" }))
      return void print("the plan depends on values that are not known yet");
    const view = await open(inputs, ({ crew, registries, goal }) =>
      new PoolObserver(crew, registries, goal).observe(),
    ).catch((error: Error) => print(`no plan, because the pool could not be observed: ${error.message}`));
    if (!view) return undefined;
    if (planPool(view.workers, view.goal).kind === "done") return describeWorkers(view.workers);
    return void print(`plan: ${forecastPool(view.workers, view.goal)}`);
  }

  return {
    /** A failed update leaves the old inputs in state, so only the live pool can say that nothing is to do. */
    async diff(_id, olds, news) {
      const workers = await preview(news);
      return { changes: !same(workers, olds.workers) || inputsChanged<PoolRolloutInputs>(olds, news) };
    },
    create: async (inputs) => ({ id: inputs.label, outs: await run(inputs) }),
    update: async (_id, _olds, news) => ({ outs: await run(news) }),
    async read(id, props) {
      if (!props) throw userError("a node pool cannot be imported");
      const { workers } = await open(props, ({ crew, registries, goal }) =>
        new PoolObserver(crew, registries, goal).observe(),
      );
      return { id, props: { ...props, workers: describeWorkers(workers) } };
    },
    /** Hands the pool's work to its neighbours. The guard stops whatever is still running afterwards. */
    delete: (_id, olds) =>
      open(olds, async (session) => {
        const neighbours = await Promise.all(session.registries.map((each) => each.hasNeighbours?.())).catch(
          (error: Error) => printer(olds)(`no drain, because the servers do not answer: ${error.message}`),
        );
        if (!neighbours?.some((answer) => answer !== undefined)) return;
        // With nowhere to move the work to, a drain would only run into its deadline.
        const patience = neighbours.includes(true) ? {} : { drainTimeoutSec: 0 };
        const goal = {
          ...session.goal,
          size: 0,
          ...(!neighbours.includes(true) && { batchSize: olds.size + olds.batchSize }),
        };
        await rollOutPool({ ...session, ...patience, goal }, loopOptions(olds));
      }),
  };
}

function describeWorkers(workers: Worker[]): PoolWorker[] {
  return workers.map(({ name, zone = "" }) => ({ name, zone }));
}

/** The program compares versions too, but a `connection` from another stack may be ahead of a failed update. */
async function refuseOlderServers(
  { clusters, programs }: PoolRolloutInputs,
  gateways: Gateway[],
): Promise<void> {
  for (const [index, { system }] of clusters.entries()) {
    const version = programs[system] ?? "";
    const servers = (await gateways[index]?.servers()) ?? [];
    const older = servers.find((server) => isNewer(release(version), release(server.version)));
    if (!older) continue;
    throw new Error(
      `${system}Version is ${version}, but the server ${older.name} still runs ${older.version}; ` +
        "finish the servers' upgrade first",
    );
  }
}
