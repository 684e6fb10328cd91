/** Real OpenSearch under writes: a rollout beside restarts on readiness alone, and the two kinds of removal. */
import { cpus, loadavg } from "node:os";
import { join } from "node:path";
import { expect, test } from "vitest";
import { LocalMember } from "../../components/platforms/local/runtime/member";
import { allProcesses } from "../../components/platforms/local/runtime/processes";
import { Writer } from "../support/writer";
import { eventually, LocalSearch } from "./cluster";
import { OLD } from "./releases";

const RUNS = Number(process.env.QUORUM_RUNS ?? 3);
const INTERVAL_MS = 100;

const seconds = (ms: number) => Number((ms / 1000).toFixed(1));

/** What a StatefulSet does: the highest ordinal first, and the next as soon as the API answers. */
async function restartOnReadiness(cluster: LocalSearch) {
  const { location } = (await cluster.stack.resources()).find(({ type }) =>
    type.endsWith(":Rollout"),
  )!.inputs;
  return async () => {
    for (const ordinal of [2, 1, 0]) {
      const member = new LocalMember(location, ordinal);
      member.findProcess(allProcesses());
      await member.stop();
      await member.start(
        join(cluster.releases.prefix("opensearch", OLD), "bin/opensearch"),
        member.launched,
        { phase: "missing" },
      );
      await member.letGo();
      await eventually(() => cluster.api.call(cluster.address(member.name), "GET", "/"));
    }
  };
}

/** The seconds that each of two removals takes, from its first step to its last. */
async function timeRemovals(cluster: LocalSearch) {
  const marks: number[] = [];
  const onStep = (step: string) => void (/^(move shards|done)/.test(step) && marks.push(performance.now()));
  await cluster.up({ servers: 3 }, { onStep });
  expect(marks).toHaveLength(3);
  return [seconds(marks[1] - marks[0]), seconds(marks[2] - marks[1])];
}

test("rollouts and removals", async ({ onTestFinished }) => {
  const cluster = await LocalSearch.declare(27_200, { version: OLD, tls: false });
  onTestFinished(() => cluster.dispose(), 180_000);
  const { api } = cluster;
  const green = () =>
    eventually(() =>
      api.call(
        cluster.address(),
        "GET",
        "/_cluster/health?wait_for_status=green&wait_for_no_relocating_shards=true",
      ),
    );
  await cluster.releases.real(OLD);

  cluster.releases.hold("search-3", "search-4");
  await cluster.attempt("up", { servers: 5 }, { killAt: /^wait for search-4 to answer/ });
  await eventually(async () => expect((await cluster.state()).nodes).toHaveLength(3));
  await api.createIndex(cluster.address(), { number_of_shards: 5 });
  const neverJoined = await timeRemovals(cluster);
  cluster.releases.hold();
  await cluster.up({ servers: 5 });
  await green();
  console.table({ "never joined": neverJoined, healthy: await timeRemovals(cluster) });

  const gateway = await cluster.startOutsider(OLD, []);
  const baseline = await restartOnReadiness(cluster);
  const rows = [];
  for (let run = 1; run <= RUNS; run++) {
    for (const [method, work] of Object.entries({ rollout: () => cluster.up({ restart: run }), baseline })) {
      await green();
      await api.call(gateway, "DELETE", "/docs");
      await api.createIndex(gateway, { number_of_shards: 5 });
      const writer = new Writer(api, () => [gateway], INTERVAL_MS);
      await eventually(async () => expect(writer.acknowledged.length).toBeGreaterThan(30));
      writer.longestGapMs = 0;
      const startedAt = performance.now();
      await work();
      const elapsed = seconds(performance.now() - startedAt);
      await green();
      await writer.stop();
      const { acknowledged, failures, longestGapMs } = writer;
      const lost = (await writer.lost(gateway)).length;
      rows.push({
        method,
        run,
        seconds: elapsed,
        acknowledged: acknowledged.length,
        failed: failures.length,
        lost,
        "longest gap (s)": seconds(longestGapMs),
        load: Math.round(loadavg()[0]),
      });
      if (failures.length > 0) console.log(method, failures[0]);
    }
  }
  console.log(`OpenSearch ${OLD} on ${cpus().length} x ${cpus()[0].model}`);
  console.table(rows);
});
