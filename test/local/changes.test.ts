import { readdirSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { LocalCluster, moves, restarts, SYSTEMS } from "./cluster";

async function resizeWithoutRestart(cluster: LocalCluster, servers: number) {
  const before = cluster.pids();
  const { steps } = await cluster.up({ servers });
  await cluster.expectWhole(servers);
  for (const [name, pid] of Object.entries(cluster.pids())) expect(pid).toBe(before[name] ?? pid);
  for (const name of Object.keys(before).filter((candidate) => !(candidate in cluster.pids()))) {
    const removal = steps.indexOf(`remove ${name} from the voter set`);
    expect(removal, steps.join("\n")).toBeGreaterThan(-1);
    expect(steps.indexOf(`stop ${name} for good`)).toBeGreaterThan(removal);
  }
}

/** It starts and ends with three servers, and retires two on the way. */
async function rollWithLeaderLast(cluster: LocalCluster) {
  const { system } = cluster;
  const logLevels = () =>
    Promise.all(
      cluster.outputs.members.map(async ({ address }: any) => {
        const self = await cluster.api.call(address, "GET", "/v1/agent/self");
        const { LogLevel, Logging } = self.config ?? self.DebugConfig;
        return (LogLevel ?? Logging.LogLevel).toLowerCase();
      }),
    );

  const [leader] = await cluster.roles();
  const first = cluster.pids();
  const preview = await cluster.attempt("preview", { config: { log_level: "warn" } });
  expect(restarts(preview.plan)).toHaveLength(3);
  expect(restarts(preview.plan).at(-1)).toBe(leader);
  expect(preview.plan.at(-1)).toBe("lowest failure tolerance on the way: 0");
  expect(cluster.pids()).toEqual(first);

  const { steps } = await cluster.up({ config: { log_level: "warn" } });
  expect(moves(steps)).toEqual(moves(preview.plan));
  expect(steps.some((step) => step.startsWith(`transfer leadership from ${leader}`))).toBe(
    system === "nomad",
  );
  expect(await logLevels()).toEqual(["warn", "warn", "warn"]);
  await cluster.expectWhole(3);

  // Straight after the last one, and with nothing else changed.
  const second = cluster.pids();
  expect(restarts((await cluster.up({ restart: 1 })).steps)).toHaveLength(3);
  const third = cluster.pids();
  for (const name of Object.keys(third)) expect(third[name]).not.toBe(second[name]);
  await cluster.expectWhole(3);

  const respelled = await cluster.up({
    config: 'log_level = "warn"\r\n',
    version: `V${cluster.args.version}`,
    servers: "3",
  });
  expect(moves(respelled.steps)).toEqual([]);
  expect(Object.keys((await cluster.up()).changes!)).toEqual(["same"]);
  expect(cluster.pids()).toEqual(third);

  const grown = await cluster.up({ servers: 5, config: 'log_level = "debug"' });
  expect(restarts(grown.steps).toSorted()).toEqual([0, 1, 2].map((ordinal) => cluster.name(ordinal)));
  expect(await logLevels()).toEqual(Array(5).fill("debug"));
  await cluster.expectWhole(5);

  await cluster.up({ servers: 3, config: '{"log_level": "info"}' });
  expect(await logLevels()).toEqual(["info", "info", "info"]);
  await cluster.expectWhole(3);
}

test.concurrent.for(SYSTEMS)(
  "%s resizes with no restart, and rolls each change with the leader last",
  async (system, context) => {
    const cluster = await LocalCluster.start(context, system, { servers: 1 });
    const { address } = cluster.outputs;
    const setAside = () => readdirSync(join(cluster.home, "set-aside"));
    await cluster.expectWhole(1);

    for (const servers of [3, 5, 3]) await resizeWithoutRestart(cluster, servers);
    expect(setAside()).toHaveLength(2);
    await rollWithLeaderLast(cluster);
    await resizeWithoutRestart(cluster, 1);
    expect(setAside()).toHaveLength(6);
    expect(cluster.outputs.address).toBe(address);

    const { plan } = await cluster.up({ restart: "now" });
    expect(plan).toContain(`restart ${system}-0 (the only server, so there is downtime)`);
    await cluster.expectWhole(1);
  },
);
