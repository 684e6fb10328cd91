/** The resource whose creation and update are a node pool's rollout. */
import type { dynamic } from "@pulumi/pulumi";
import { FatalError } from "../model/errors";
import { assumptions, headline, type Outlined } from "../model/outline";
import { isNewer, release } from "../model/version";
import { forecastPool, isReady, planPool, type Worker } from "../planner/pool";
import type { Access } from "../rollout/backend";
import type { Endpoint, Gateway } from "../rollout/gateway";
import { concealing, outputFor } from "../rollout/output";
import type { Registry } from "../rollout/pool/backend";
import { type PoolSession, rollOutPool } from "../rollout/pool/loop";
import { PoolObserver } from "../rollout/pool/observer";
import type { PoolInputs, PoolRuntime } from "../rollout/pool/open";
import { removalOf } from "../rollout/pool/removal";
import { secretsOf } from "../rollout/secrets";
import { loopOptions, printer } from "../rollout/servers/open";
import { orEarlier, previews } from "./previews";
import { inputsChanged, isKnown, same, userError } from "./props";

export interface PoolRolloutInputs extends PoolInputs, Outlined {
  access: Access;
  agentPort: number;
  /** The clusters that the workers belong to, in the order in which their agents start. */
  clusters: { system: string; reach: Endpoint; settings: object }[];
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
  /** A worker's log may quote its configuration, so no message or error of `work` shows a secret. */
  const open: typeof connect = (inputs, work) => {
    const accesses = [inputs.access, ...inputs.clusters.map(({ reach }) => reach.access)];
    return concealing(accesses.flatMap(secretsOf), () => connect(inputs, work));
  };

  async function connect<Result>(
    inputs: PoolRolloutInputs,
    work: (session: PoolSession, gateways: Gateway[]) => Promise<Result>,
  ): Promise<Result> {
    const { clusters, revision, size, batchSize, drainTimeoutSec } = inputs;
    const backend = await runtime.workers(inputs.platform, inputs);
    const gateways: Gateway[] = [];
    try {
      const registries: Registry[] = [];
      for (const { system, reach, settings } of clusters) {
        const gateway = await runtime.gateway(reach);
        gateways.push(gateway);
        registries.push(await runtime.registry(system, gateway, settings));
      }
      return await work(
        { backend, registries, goal: { revision, size, batchSize }, drainTimeoutSec },
        gateways,
      );
    } finally {
      await Promise.all([backend, ...gateways].map((client) => client.close()));
    }
  }

  async function run({ outline: _, ...inputs }: PoolRolloutInputs): Promise<PoolRolloutOutputs> {
    const workers = await open(inputs, async (session, gateways) => {
      await refuseOlderServers(inputs, gateways);
      return rollOutPool(session, loopOptions(runtime, inputs));
    });
    return { ...inputs, workers: describeWorkers(workers) };
  }

  const { check, idle } = previews<PoolRolloutInputs, PoolWorker[]>(async (news, olds) => {
    const { plan } = outputFor();
    const inputs = {
      ...orEarlier(news, olds, ["access", "agentPort", "clusters"]),
      template: isKnown(news.template) ? news.template : undefined,
    };
    if (!isKnown({ ...inputs, revision: "", outline: undefined })) {
      const unknown = "the steps depend on values that are not known yet";
      const size = isKnown(news.size) ? ` of ${news.size}` : "";
      return void plan([olds ? headline(unknown, olds, news, []) : `start a new pool${size}`]);
    }
    return open(inputs, async (session) => {
      const { workers, goal } = await observe(session);
      if (planPool(workers, goal).kind === "done") return describeWorkers(workers);
      const rejected = inputs.template ? ((await session.backend.validate?.({ preview: true })) ?? []) : [];
      if (rejected.length > 0) throw new FatalError(rejected.join("\n"));
      const outdated = workers.filter(({ revision }) => revision !== goal.revision).map(({ name }) => name);
      const opening = headline(describePool(workers), olds ?? news, news, outdated);
      return void plan([opening, forecastPool(workers, goal), ...assumptions(news)]);
    });
  });

  return {
    check,
    /** A failed update leaves the old inputs in state, so only the live pool can say that nothing is to do. */
    async diff(_id, olds, news) {
      const { outline: _, ...inputs } = news;
      const workers = await idle(olds, news);
      return { changes: !same(workers, olds.workers) || inputsChanged<PoolRolloutInputs>(olds, inputs) };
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
        const removal = await removalOf(session, printer(olds));
        if (removal) await rollOutPool(removal, loopOptions(runtime, olds));
      }),
  };
}

function observe({ backend, registries, goal }: PoolSession): ReturnType<PoolObserver["observe"]> {
  return new PoolObserver(backend, registries, goal).observe();
}

function describePool(workers: Worker[]): string {
  return workers.length === 0
    ? "no workers"
    : `${workers.filter(isReady).length} of ${workers.length} workers ready`;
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
