/** One rolling restart under load, by this package or by the baseline. */
import { spawn } from "node:child_process";
import { readFileSync } from "node:fs";
import { setTimeout as sleep } from "node:timers/promises";
import type { LocalCluster } from "../local/cluster";
import { Writer } from "../support/writer";

export const WRITE_INTERVAL_MS = 20;

const RUNS = Number(process.env.QUORUM_BENCH_RUNS ?? 3);

export async function repeat<Result>(run: () => Promise<Result>, runs = RUNS) {
  const results: Result[] = [];
  for (let count = 0; count < runs; count++) results.push(await run());
  return results;
}

export function summary(values: number[], digits = 0) {
  const sorted = values.toSorted((a, b) => a - b).map((value) => value.toFixed(digits));
  return `${sorted[Math.floor(sorted.length / 2)]} (${sorted[0]} to ${sorted.at(-1)})`;
}

async function until(check: () => unknown) {
  const deadline = Date.now() + 120_000;
  while (
    !(await Promise.resolve()
      .then(check)
      .catch(() => false))
  ) {
    if (Date.now() > deadline) throw new Error("a member did not come back");
    await sleep(20);
  }
}

function commandOf(pid: number) {
  try {
    return readFileSync(`/proc/${pid}/cmdline`, "utf8").split("\0").slice(0, -1);
  } catch {
    return [];
  }
}

export function peakMemoryMb(pid: number | string) {
  return Number(/VmHWM:\s+(\d+)/.exec(readFileSync(`/proc/${pid}/status`, "utf8"))![1]) / 1024;
}

/** Writes go to the member that stops last and, once the second has begun to stop, to the one that stopped first. */
function writeAround(cluster: LocalCluster, order: string[]) {
  const state = { stopped: 0 };
  const target = () => [cluster.address(state.stopped < 2 ? order.at(-1)! : order[0])];
  return { state, start: () => new Writer(cluster.api, target, WRITE_INTERVAL_MS) };
}

async function finish(writer: Writer) {
  await sleep(1000);
  await writer.stop();
  const { acknowledged, failures: errors, longestGapMs: gapMs } = writer;
  return { acknowledged, failed: errors.length, gapMs, errors };
}

/** Restarts each server, highest ordinal first, as soon as the last one knows a leader. */
export async function baselineRollout(cluster: LocalCluster) {
  const pids = cluster.pids();
  const order = Object.keys(pids).toSorted().toReversed();
  const load = writeAround(cluster, order);
  const writer = load.start();
  await sleep(1000);
  for (const name of order) {
    const [program, ...args] = commandOf(pids[name]);
    load.state.stopped += 1;
    process.kill(pids[name], "SIGTERM");
    await until(() => commandOf(pids[name]).length === 0);
    spawn(program, args, { detached: true, stdio: "ignore", env: { CHECKPOINT_DISABLE: "1" } }).unref();
    await until(() => cluster.api.call(cluster.address(name), "GET", "/v1/status/leader"));
  }
  return finish(writer);
}

/** How long a member takes, by a watch of its own, to be a new process that has a leader, its log and its peers. */
async function ownRestartMs(cluster: LocalCluster, name: string, pid: number, size: number) {
  const startedAt = performance.now();
  await until(() => commandOf(pid).length === 0);
  await until(async () => {
    const self = await cluster.api.call(cluster.address(name), "GET", "/v1/agent/self");
    const stats = self.Stats ?? self.stats;
    const { commit_index: committed, applied_index: applied } = stats.raft;
    const gossip = stats.serf_lan ?? stats.serf;
    return (
      stats[cluster.system].leader_addr &&
      committed > 0 &&
      committed - applied < 250 &&
      gossip.members >= size
    );
  });
  return performance.now() - startedAt;
}

export async function productRollout(cluster: LocalCluster) {
  const pids = cluster.pids();
  const [leader, ...followers] = await cluster.roles();
  const load = writeAround(cluster, [...followers.toSorted().toReversed(), leader]);
  const own: Promise<number>[] = [];
  let [startedAt, loopMs, memoryMb] = [0, 0, 0];
  const writer = load.start();
  const onStep = (step: string) => {
    const name = /^restart (\S+)/.exec(step)?.[1];
    if (name) {
      startedAt ||= performance.now();
      load.state.stopped += 1;
      own.push(ownRestartMs(cluster, name, pids[name], followers.length + 1));
    }
    if (step !== "done") return;
    loopMs = performance.now() - startedAt;
    memoryMb = Math.max(...cluster.stack.providers().map(peakMemoryMb));
  };
  await cluster.up({ restart: Date.now() }, { onStep });
  const ownMs = (await Promise.all(own)).reduce((sum, ms) => sum + ms);
  return { ...(await finish(writer)), overhead: 1 - ownMs / loopMs, loopMs, memoryMb };
}
