import { cpSync, readdirSync, readFileSync, rmSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { LocalCluster, moves, SYSTEMS } from "../local/cluster";
import { CORE } from "../support/stack";
import { expectFurnished, furnish } from "./state";

const recover = { id: "first", from: "survivors" };

test.concurrent.for(SYSTEMS)("%s: recovery from one survivor of three", async (system, context) => {
  const cluster = await LocalCluster.start(context, system);
  const reader = await furnish(cluster.api, cluster.outputs.address);
  const [survivor, ...lost] = await cluster.roles();
  const data = (name: string) => join(cluster.home, name, "data");
  if (!CORE) {
    const early = await cluster.attempt("preview", { recover });
    expect([early.ok, early.text]).toEqual([false, expect.stringContaining("nothing to recover from")]);
  }
  await expect.poll(() => cluster.writer!.acknowledged.length, { timeout: 10_000 }).toBeGreaterThan(2);
  await cluster.kill(...lost);
  await cluster.stopLoad();
  cluster.quorumLosses.length = 0;
  for (const name of lost) cpSync(data(name), `${data(name)}.backup`, { recursive: true });
  for (const name of lost) rmSync(data(name), { recursive: true });

  const refused = await cluster.attempt("up");
  expect(refused.ok).toBe(false);
  expect(refused.text).toMatch(
    new RegExp(
      `of 3 voters, only ${survivor} \\(log up to entry \\d+ of term \\d+\\).*from: "survivors".*from: "snapshot"`,
    ),
  );
  expect(Object.keys(cluster.pids())).toEqual([survivor]);

  if (!CORE) {
    const { plan } = await cluster.attempt("preview", { recover });
    expect(plan[0]).toMatch(/^recover from .*writes that it had not received are lost/);
    expect(plan.at(-1)).toMatch(/with downtime/);
    for (const killAt of [/^stop every member/, /^restart/, /^record that the recovery/])
      expect((await cluster.attempt("up", { recover }, { killAt })).ok).toBe(false);
  }
  await cluster.up({ recover });
  await cluster.expectWhole(3);
  await expectFurnished(cluster.api, cluster.outputs.address, reader);
  const [copy] = readdirSync(join(cluster.home, "set-aside"));
  expect(copy).toMatch(new RegExp(`^${survivor}-before-recovery-`));
  const log = join(cluster.home, "set-aside", copy, system === "nomad" ? "server" : "", "raft/raft.db");
  expect(readFileSync(log).includes(cluster.writer!.acknowledged[0])).toBe(true);
  if (CORE) return;

  // The argument stays, and two old disks come back: a majority of the old voter set, with no leader to stop them.
  expect(moves((await cluster.up()).steps)).toEqual([]);
  await cluster.api.write(cluster.outputs.address, "after-recovery");
  for (const name of lost) {
    await cluster.kill(name);
    rmSync(data(name), { recursive: true });
    cpSync(`${data(name)}.backup`, data(name), { recursive: true });
  }
  await expect
    .poll(
      () => cluster.api.call(cluster.address(survivor), "GET", "/v1/status/leader?stale").catch(() => ""),
      { timeout: 30_000 },
    )
    .toBe("");
  expect((await cluster.attempt("up")).text).toContain(`only ${survivor} (log`);
  expect(Object.keys(cluster.pids())).toEqual([survivor]);
  await cluster.up({ recover: { ...recover, id: "second" } });
  expect(readdirSync(join(cluster.home, "set-aside"))).toHaveLength(4);
  await cluster.expectWhole(3);
  expect(await cluster.api.keys(cluster.outputs.address)).toContain("after-recovery");
});

test.skipIf(CORE).concurrent.for(SYSTEMS)(
  "%s: of two survivors of five that were both restarted, the longer log wins, and a hung member is not waited for",
  async (system, context) => {
    const cluster = await LocalCluster.declare(context, system, { servers: 5 });
    await cluster.up();
    const [leader, ...followers] = await cluster.roles();
    const [behind, hung, ahead, wiped] = followers.toSorted();
    await cluster.kill(behind);
    for (let index = 0; index < 20; index++)
      await cluster.api.write(cluster.address(leader), `late-${index}`);
    await expect
      .poll(
        async () =>
          (
            await cluster.api.call(
              cluster.address(ahead),
              "GET",
              system === "consul" ? "/v1/kv/?keys&stale" : "/v1/namespaces?stale",
            )
          ).length,
      )
      .toBeGreaterThanOrEqual(20);
    process.kill(cluster.pids()[hung], "SIGSTOP");
    await cluster.wipe(leader, wiped);
    await cluster.kill(ahead);

    const { steps } = await cluster.up({ recover, stepTimeoutSec: 70 });
    expect(steps.find((step) => step.startsWith("recover"))).toMatch(
      `recover from ${ahead} (log up to entry`,
    );
    await cluster.expectWhole(5);
    expect(await cluster.api.keys(cluster.outputs.address)).toContain("late-19");
    const kept = readdirSync(join(cluster.home, "set-aside")).map((name) => name.split("-before")[0]);
    expect(kept.toSorted()).toEqual([behind, hung, ahead].toSorted());
  },
);
