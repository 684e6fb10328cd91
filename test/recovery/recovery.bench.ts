/** `npm run bench:recovery`. It prints figures beside their baselines, and asserts only that nothing was lost. */
import { spawn } from "node:child_process";
import { randomBytes } from "node:crypto";
import { readdirSync, readFileSync, statSync, writeFileSync } from "node:fs";
import { loadavg } from "node:os";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import pMap from "p-map";
import { expect, test } from "vitest";
import { peakMemoryMb, repeat, summary, WRITE_INTERVAL_MS } from "../bench/rollouts";
import { LocalCluster, SYSTEMS } from "../local/cluster";
import { Api } from "../support/api";
import { Writer } from "../support/writer";
import { managementToken } from "./state";

const row = (...cells: unknown[]) =>
  console.log(`| ${cells.join(" | ")} | load ${loadavg()[0].toFixed(1)} |`);

async function firstWrite(cluster: LocalCluster, name: string) {
  const write = () =>
    cluster.api.write(cluster.address(name), "probe").then(
      () => true,
      () => false,
    );
  while (!(await write())) await sleep(WRITE_INTERVAL_MS);
  return performance.now();
}

/** Gives the survivor, once it has given up the lead. */
async function loseQuorum(cluster: LocalCluster) {
  const [survivor, ...lost] = await cluster.roles();
  await cluster.wipe(...lost);
  await sleep(3000);
  return survivor;
}

test.for(SYSTEMS)("%s: rotation and lost quorum", async (system, context) => {
  const cluster = await LocalCluster.declare(context, system);
  const { address, caCertificate } = (await cluster.up()).outputs;
  const own = new Api(system, { token: await managementToken(cluster.api, address), caCertificate });
  context.onTestFinished(() => own.close());
  let count = 0;
  const changes = {
    "gossip key": () => ({ rotate: { gossipKey: ++count } }),
    "admin token": () => ({ rotate: { token: ++count } }),
    "baseline, a rolling restart": () => ({ restart: ++count }),
  };
  for (const [name, change] of Object.entries(changes)) {
    const writers = await repeat(async () => {
      const writer = new Writer(
        own,
        () => Object.keys(cluster.pids()).map((member) => cluster.address(member)),
        WRITE_INTERVAL_MS,
      );
      await cluster.up(change()).finally(() => writer.stop());
      expect(await writer.lost(address)).toEqual([]);
      return writer;
    });
    const total = (list: "failures" | "acknowledged") =>
      writers.reduce((sum, writer) => sum + writer[list].length, 0);
    row(system, name, `${total("failures")} of ${total("failures") + total("acknowledged")} failed`);
  }

  const runs = await repeat(async () => {
    let survivor = await loseQuorum(cluster);
    let startedAt = performance.now();
    const [writtenAt] = await Promise.all([
      firstWrite(cluster, survivor),
      cluster.up({ recover: { id: ++count, from: "survivors" } }),
    ]);
    const ours = { write: writtenAt - startedAt, whole: performance.now() - startedAt };

    survivor = await loseQuorum(cluster);
    startedAt = performance.now();
    const [program, ...args] = readFileSync(`/proc/${cluster.pids()[survivor]}/cmdline`, "utf8")
      .split("\0")
      .slice(0, -1);
    const data = join(cluster.home, survivor, "data", system === "nomad" ? "server" : "");
    await cluster.kill(survivor);
    const peer = {
      id: readFileSync(join(data, "node-id"), "utf8"),
      address: `127.0.0.1:${Number(new URL(cluster.address(survivor)).port) + 1}`,
    };
    writeFileSync(join(data, "raft/peers.json"), JSON.stringify([peer]));
    spawn(program, args, { detached: true, stdio: "ignore", env: { CHECKPOINT_DISABLE: "1" } }).unref();
    const byHand = (await firstWrite(cluster, survivor)) - startedAt;
    await cluster.up();
    return { ...ours, byHand };
  });
  for (const key of ["write", "byHand", "whole"] as const)
    row(
      system,
      `lost quorum: ${key}, s`,
      summary(
        runs.map((run) => run[key] / 1000),
        1,
      ),
    );
});

test.for([1, 500])("a snapshot of %i MB", async (megabytes, context) => {
  const cluster = await LocalCluster.declare(context, "nomad", {
    servers: 1,
    version: "1.9.7",
    stepTimeoutSec: 600,
  });
  const { address, snapshotLocation } = (await cluster.up()).outputs;
  // Variables are encrypted, so they do not compress.
  const count = Math.ceil((megabytes * 2 ** 20) / 60_000);
  const put = (index: number) =>
    cluster.api.call(address, "PUT", `/v1/var/v${index}`, {
      Items: { v: randomBytes(30_000).toString("hex") },
    });
  await pMap(Array(count).keys(), put, { concurrency: 8 });

  async function measure(change: object) {
    let peak = 0;
    const watch = setInterval(() => {
      for (const pid of cluster.stack.providers()) {
        try {
          peak = Math.max(peak, peakMemoryMb(pid));
        } catch {
          // It has just ended.
        }
      }
    }, 100);
    const { elapsedMs } = await cluster.up(change).finally(() => clearInterval(watch));
    return `${peak.toFixed(0)} MB in ${(elapsedMs! / 1000).toFixed(0)} s`;
  }
  const taking = await measure({ version: "1.11.3" });
  const size = statSync(join(snapshotLocation, readdirSync(snapshotLocation)[0])).size / 2 ** 20;
  const restoring = await measure({ recover: { id: 1, from: "snapshot", snapshot: "latest" } });
  expect((await cluster.api.call(address, "GET", `/v1/var/v${count - 1}`)).Items.v).toHaveLength(60_000);
  row(`snapshot of ${size.toFixed(0)} MB`, `upgrade: ${taking}`, `restore: ${restoring}`);
});
