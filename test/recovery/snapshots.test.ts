import { existsSync, readdirSync, readFileSync, statSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import execa from "execa";
import { expect, test, vi } from "vitest";
import { webJob } from "../agents/service";
import { actions, consul, nomad, pool, Site } from "../agents/site";
import { LocalCluster, moves } from "../local/cluster";
import { CORE } from "../support/stack";
import { expectFurnished, expectRevoked, furnish, restoreFrom } from "./state";

const stored = ({ outputs: { snapshotLocation } }: LocalCluster) =>
  existsSync(snapshotLocation)
    ? readdirSync(snapshotLocation)
        .filter((name) => name.endsWith(".snap"))
        .toSorted()
    : [];

const CASES = [
  { system: "nomad", version: "1.7.7" },
  { system: "consul", version: "1.7.3" },
  ...(CORE ? [] : ([{ system: "nomad", version: "1.11.3" }] as const)),
] as const;

test.concurrent.for(CASES)(
  "$system $version: after all disks are wiped, the latest scheduled snapshot brings everything back",
  async ({ system, version }, context) => {
    const cluster = await LocalCluster.declare(context, system, {
      version,
      snapshots: { everyMinutes: 1, keep: 1 },
    });
    await cluster.up();
    const { address, snapshotLocation, token } = cluster.outputs;
    const reader = await furnish(cluster.api, address);
    cluster.startLoad();
    await vi.waitFor(() => expect(cluster.writer!.acknowledged.length).toBeGreaterThan(0), 10_000);
    const nextSnapshot = async () => {
      const since = new Date(Date.now() + 1000).toISOString().replace(/[-:]/g, "");
      await vi.waitFor(() => expect(stored(cluster).map((name) => name > since)).toEqual([true]), {
        timeout: 90_000,
        interval: 500,
      });
      return stored(cluster)[0];
    };
    if (!CORE) await nextSnapshot();
    const name = await nextSnapshot();
    await cluster.up({ snapshots: undefined, ...(!CORE && { rotate: { token: 1 } }) });
    expect(name).toMatch(`Z_${version}_scheduled.snap`);
    expect(readdirSync(snapshotLocation).filter((file) => file.endsWith(".tar"))).toEqual(
      version === "1.7.7" ? [`${name}.keys.tar`] : [],
    );
    const modes = [snapshotLocation, join(snapshotLocation, name)].map((path) => statSync(path).mode & 0o777);
    expect(modes).toEqual([0o700, 0o600]);

    await cluster.stopLoad();
    const [firstWrite] = cluster.writer!.acknowledged;
    cluster.writer = undefined;
    await cluster.api.write(address, "too-late");

    // A snapshot that is cut short changes nothing, not even in a cluster that is running.
    const truncated = join(cluster.stack.directory, "truncated.snap");
    writeFileSync(truncated, readFileSync(join(snapshotLocation, name)).subarray(0, -9));
    const untouched = () => [
      cluster.pids(),
      readFileSync(join(cluster.home, "genesis.json"), "utf8"),
      readdirSync(snapshotLocation),
    ];
    const before = untouched();
    const refused = await cluster.attempt("up", {
      recover: { id: 1, from: "snapshot", snapshot: truncated },
    });
    expect([refused.ok, refused.text]).toEqual([
      false,
      expect.stringMatching(/recover.snapshot is .*truncated or damaged/),
    ]);
    expect(untouched()).toEqual(before);

    await cluster.wipe(...Object.keys(cluster.pids()));
    const recover = { id: 1, from: "snapshot", snapshot: "latest" };
    if (!CORE) {
      expect((await cluster.attempt("up")).text).toMatch(/no member holds data.*from: "snapshot"/);
      for (const killAt of [/^stop every member/, /^seal/, /^restore the snapshot/, /^restart/])
        expect((await cluster.attempt("up", { recover }, { killAt })).ok).toBe(false);
    }
    await cluster.up({ recover });
    await cluster.expectWhole(3);
    for (const member of cluster.outputs.members) await expectFurnished(cluster.api, member.address, reader);
    const keys = await cluster.api.keys(address);
    expect([keys.includes(firstWrite), keys.includes("too-late")]).toEqual([true, false]);
    if (CORE) return;
    await expectRevoked(cluster.api, address, token);
    expect((await cluster.attempt("preview", { recover: { id: 1, from: "survivors" } })).text).toContain(
      'the id "1" has run',
    );
    expect(moves((await cluster.up()).steps)).toEqual([]);
  },
);

test.skipIf(CORE)(
  "the snapshot from before an upgrade is the way back: into a new cluster, or in place",
  async (context) => {
    const cluster = await LocalCluster.declare(context, "nomad", { version: "1.7.7", deleteData: true });
    await cluster.up();
    const reader = await furnish(cluster.api, cluster.outputs.address);
    const { steps } = await cluster.up({ version: "1.9.7" });
    expect(steps[0]).toBe("take and verify a snapshot before the upgrade to 1.9.7");
    expect(stored(cluster)).toEqual([expect.stringMatching(/Z_1.7.7_before-1.9.7.snap$/)]);
    const snapshot = join(cluster.outputs.snapshotLocation, stored(cluster)[0]);
    await cluster.api.write(cluster.outputs.address, "after-upgrade");
    expect((await cluster.attempt("preview", { version: "1.7.7" })).text).toMatch(
      /cannot be downgraded.*recover from a snapshot/,
    );
    expect((await cluster.attempt("preview", { fromSnapshot: snapshot })).text).toMatch(
      /fromSnapshot is new.*use recover/,
    );

    await cluster.up({ version: "1.7.7", recover: { id: "back", from: "snapshot", snapshot } });
    await cluster.expectWhole(3);
    expect(cluster.outputs.members.map((member: any) => member.version)).toEqual(Array(3).fill("1.7.7"));
    await expectFurnished(cluster.api, cluster.outputs.address, reader);
    expect(await cluster.api.keys(cluster.outputs.address)).not.toContain("after-upgrade");
    expect(readdirSync(join(cluster.home, "set-aside"))).toHaveLength(3);

    // The snapshot outlives its cluster, deleteData or not. The program is copied whole, recover included.
    expect((await cluster.stack.run("destroy")).text).toContain("the snapshots stay in");
    const { recover } = cluster.args;
    const successor = await LocalCluster.declare(context, "nomad", {
      version: "1.9.7",
      fromSnapshot: snapshot,
      recover,
    });
    expect((await successor.attempt("preview", { version: "1.6.3" })).text).toMatch(
      /which 1.7.7 wrote, but version is 1.6.3/,
    );
    expect((await successor.attempt("up", {}, { killAt: /^bootstrap ACLs/ })).ok).toBe(false);
    await successor.up();
    await successor.expectWhole(3);
    await expectFurnished(successor.api, successor.outputs.address, reader);
    expect(moves((await successor.up()).steps)).toEqual([]);
  },
);

test.skipIf(CORE)(
  "a pool that is younger than the snapshots gets its tokens back, and new workers, once",
  async (context) => {
    const site = await Site.declare(context, {
      consul: consul({ version: "1.7.3" }),
      nomad: nomad({ version: "1.6.3", consul: "@consul" }),
    });
    await site.up();
    const cwd = site.stack.directory;
    const change: Record<string, object> = {};
    for (const name of ["consul", "nomad"]) change[name] = await restoreFrom(site.outputs[name], cwd, name);
    await execa(
      "sh",
      ["-c", "tar -cf nomad.snap.keys.tar -C machines/nomad-*/nomad-0/data/server/keystore ."],
      { cwd },
    );
    await site.up({ workers: pool({ nomad: "@nomad" }) });
    const before = site.workers("workers");

    await site.up(change);
    const [worker] = site.workers("workers");
    expect(before).not.toContain(worker);
    const { text } = await site.up({ consul: { recover: undefined }, nomad: { recover: undefined } });
    expect(actions(text).filter((line) => !line.endsWith("done"))).toEqual([]);
    const { acl } = JSON.parse(site.workerFiles(worker)["consul/40-secrets.json"]);
    expect(
      await site.caller("consul")("GET", "/v1/acl/token/self", undefined, acl.tokens.agent),
    ).toMatchObject({ Description: expect.stringMatching(/^workers-/) });
    expect(await site.caller("nomad")("GET", "/v1/nodes")).toMatchObject([{ Name: worker, Status: "ready" }]);
  },
);

test.skipIf(CORE)(
  "a pool goes back from a bad upgrade with its servers, and runs their job",
  async (context) => {
    const site = await Site.declare(context, {
      nomad: nomad({ version: "1.9.7" }),
      workers: pool({ nomad: "@nomad" }),
    });
    await site.up();
    const call = site.caller("nomad");
    const expectRunningOn = (Version: string) =>
      vi.waitFor(
        async () => {
          const [Name] = site.workers("workers");
          expect(await call("GET", "/v1/nodes")).toMatchObject([{ Name, Version, Status: "ready" }]);
          const allocations = await call("GET", "/v1/job/web/allocations");
          expect(allocations.filter((each: any) => each.ClientStatus === "running")).toMatchObject([
            { NodeName: Name },
          ]);
        },
        { timeout: 90_000, interval: 1000 },
      );
    await call("PUT", "/v1/jobs", webJob("web", 1, { group: { Services: [] } }));
    await expectRunningOn("1.9.7");
    await site.up({ nomad: { version: "1.11.3" } });
    await expectRunningOn("1.11.3");

    await site.up({ nomad: { version: "1.9.7", recover: { id: 1, from: "snapshot", snapshot: "latest" } } });
    await expectRunningOn("1.9.7");
  },
);
