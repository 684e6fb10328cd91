/** The resource whose creation and update are a node pool's rollout. */
import type { dynamic } from "@pulumi/pulumi";
import { isNewer, release } from "../../rules/version";
import type { Access } from "../fleet";
import type { Gateway, Reach } from "../gateway";
import type { Registry } from "../pool/crew";
import { hasNeighbours, type PoolSession, rollOutPool } from "../pool/loop";
import { PoolObserver } from "../pool/observer";
import { forecastPool, planPool, type Worker } from "../pool/planner";
import { redact, secretsOf } from "../secrets";
import type { PoolInputs, PoolRuntime } from "./pool-runtime";
import { inputsChanged, isKnown, same, userError } from "./props";
import { loopOptions, printer } from "./runtime";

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

export function poolRolloutProvider(
  runtime: PoolRuntime,
): dynamic.ResourceProvider<PoolRolloutInputs, PoolRolloutOutputs> {
  async function open<Result>(
    inputs: PoolRolloutInputs,
    work: (session: PoolSession, gateways: Gateway[]) => Promise<Result>,
  ): Promise<Result> {
    const { clusters, revision, size, batchSize, drainTimeoutSec } = inputs;
    const crew = await runtime.crew(inputs.platform, inputs);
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

  async function run(inputs: PoolRolloutInputs): Promise<PoolRolloutOutputs> {
    const workers = await open(inputs, async (session, gateways) => {
      await refuseOlderServers(inputs, gateways);
      return rollOutPool(session, loopOptions(runtime, inputs));
    }).catch((error: Error) => {
      // A worker's log may quote its configuration.
      const accesses = [inputs.access, ...inputs.clusters.map(({ reach }) => reach.access)];
      throw new Error(redact(error.message, accesses.flatMap(secretsOf)));
    });
    return { ...inputs, workers: describeWorkers(workers) };
  }

  /** Prints the plan. Gives the workers only when there is nothing to do. */
  async function preview(news: PoolRolloutInputs): Promise<PoolWorker[] | undefined> {
    const print = printer(news);
    const inputs = { ...news, template: undefined };
    if (!isKnown({ ...inputs, revision: "" }))
      return void print("the plan depends on values that are not known yet");
    const view = await open(inputs, observe).catch((error: Error) =>
      print(`no plan, because the pool could not be observed: ${error.message}`),
    );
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
      const { workers } = await open(props, observe);
      return { id, props: { ...props, workers: describeWorkers(workers) } };
    },
    /** Hands the pool's work to its neighbours. The guard stops whatever is still running afterwards. */
    delete: (_id, olds) =>
      open(olds, async (session) => {
        if (!session.registries.some((registry) => registry.drain)) return;
        const helped = await hasNeighbours(session).catch((error: Error) =>
          printer(olds)(`no drain, because the servers do not answer: ${error.message}`),
        );
        if (helped === undefined) return;
        const batchSize = helped ? olds.batchSize : olds.size + olds.batchSize;
        await rollOutPool(
          { ...session, goal: { ...session.goal, size: 0, batchSize }, removing: true },
          loopOptions(runtime, olds),
        );
      }),
  };
}

function observe({ crew, registries, goal }: PoolSession): ReturnType<PoolObserver["observe"]> {
  return new PoolObserver(crew, registries, goal).observe();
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
