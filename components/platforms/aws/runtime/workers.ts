/** A node pool's instances, as its rollout sees and changes them. */
import pMap from "p-map";
import { rethrowIfBlind } from "../../../model/errors";
import type { Crew, CrewOptions, WorkerMachine } from "../../../rollout/pool/backend";
import { Host } from "./host";
import { memberName, type Place, type Template } from "../layout";
import { Relay } from "./relay";
import { awaitTermination, type Enlisted } from "./listing";
import { Squad } from "./instance-group";

/** How many instances are sent a command at once. */
const CONCURRENCY = 16;

export function connect({ location, template, access, agentPort }: CrewOptions<Place, Template>): Crew {
  const squad = new Squad(location, template);
  let listed = new Map<string, Enlisted>();

  /** One for each agent, in the order in which they start. */
  function hosts(id: string): Host[] {
    const programs = (listed.get(id)?.version ?? "").split(" ").map((entry) => entry.split("=")[0] ?? "");
    return programs.map((system) => new Host(squad.runner(id), { system, stateDir: "" }, id));
  }

  /** An instance that cannot be asked is presumed to be on its way up. */
  async function isRunning({ id, on }: Enlisted): Promise<boolean> {
    if (!on) return false;
    const states = await Promise.all(hosts(id).map((host) => host.condition().catch(rethrowIfBlind)));
    return states.every((condition) => (condition?.state ?? "running") === "running");
  }

  return {
    pollMs: 2000,
    preflight: async () => [],
    lease: () => squad.lease(),
    add: (count, leaving) =>
      squad.launch(
        count,
        leaving.map(({ zone }) => zone),
      ),
    tidy: async () => squad.finish(await squad.ownGroup(), listed.size),
    close: async () => squad.close(),

    async list(proven) {
      const { group, instances } = await squad.roster();
      if (template && !group) await squad.ownGroup();
      listed = new Map(instances.map((instance) => [instance.id, instance]));
      const describe = async (instance: Enlisted): Promise<WorkerMachine> => {
        const { id, zone, revision, on } = instance;
        const name = memberName(location.label, id);
        return { name, zone, revision, running: (on && proven.has(name)) || (await isRunning(instance)) };
      };
      return { machines: await pMap(listed.values(), describe, { concurrency: CONCURRENCY }) };
    },

    // An agent's API listens only on its own instance, so Run Command is the one way in.
    request: (machine, request) =>
      new Relay(
        squad.runner(squad.idOf(machine)),
        `${access.tls ? "https" : "http"}://127.0.0.1:${agentPort}`,
        access,
      ).request(request),

    logs(machine) {
      const id = squad.idOf(machine);
      return squad.logs(id, async () => (await Promise.all(hosts(id).map((host) => host.logs()))).join("\n"));
    },

    async retire(machine, { keepDisk }) {
      const id = squad.idOf(machine);
      // Termination takes a while, and an agent that still runs would register again.
      let stopped = true;
      for (const host of hosts(id).toReversed()) stopped = (await host.tryToStop()) && stopped;
      await squad.terminate(id, keepDisk);
      if (!stopped) await awaitTermination(squad.clients, [id]);
    },

    async teardown({ deleteData }) {
      if (deleteData) await squad.deleteDisks();
      squad.leases.end();
    },
  };
}
