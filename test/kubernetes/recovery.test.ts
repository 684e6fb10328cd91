/** Snapshots, recovery and rotation on Kubernetes. Each test builds on the last. */
import { randomBytes } from "node:crypto";
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { Readable } from "node:stream";
import { buffer } from "node:stream/consumers";
import { afterAll, describe, expect, test } from "vitest";
import { Api } from "../../components/platforms/kubernetes/runtime/api";
import { download, upload } from "../../components/platforms/kubernetes/runtime/snapshots/transfer";
import { admits } from "../recovery/certificates";
import { expectFurnished, expectRevoked, furnish } from "../recovery/state";
import versions from "./lab/versions.json";
import { CORE, Deployment } from "./support/deployment";
import { eventually } from "./support/namespace";

const CASES = [
  { system: "nomad", from: versions.nomad[0], to: versions.nomad[1], port: 4647 },
  { system: "consul", from: versions.consul[1], to: undefined, port: 8300 },
] as const;

describe.skipIf(CORE).each(CASES)("$system", ({ system, from, to, port }) => {
  let cluster: Deployment;
  let reader: string;
  afterAll(() => cluster.dispose());

  const shell = (ordinal: number, script: string) =>
    cluster.namespace.kubectl("exec", cluster.member(ordinal), "--", "sh", "-c", script);
  const first = async () => (await cluster.addresses())[0];
  const expectIntact = async () => {
    for (const address of await cluster.addresses()) await expectFurnished(cluster.api, address, reader);
  };
  /** Takes these members' pods and claims, and keeps new volumes from being provisioned until `mend`. */
  async function lose(...ordinals: number[]) {
    const { namespace } = cluster;
    const names = ordinals.map((ordinal) => cluster.member(ordinal));
    await namespace.kubectl("delete", "storageclass", namespace.name);
    await namespace.kubectl("delete", "pvc", "--wait=false", ...names.map((name) => `data-${name}`));
    await namespace.kubectl("delete", "pods", "--field-selector", "status.phase=Succeeded");
    await namespace.kubectl("delete", "pods", ...names);
    await eventually(async () => {
      const { items } = await namespace.get("pvc", ...names.map((name) => `data-${name}`));
      expect(items.map((claim: any) => claim.status.phase)).toEqual(names.map(() => "Pending"));
    });
  }
  const mend = () => cluster.namespace.storageClass(true);

  test("a new admin token restarts no pod, and the schedule goes on with it", async () => {
    const args = {
      version: from,
      autopilot: { serverStabilizationTimeSec: 2 },
      snapshots: { everyMinutes: 1, keep: 1 },
    };
    cluster = await Deployment.create(system, { ...args, deleteData: true });
    await cluster.up();
    reader = await furnish(cluster.api, await first());
    const [lives, old] = [await cluster.namespace.lives(), cluster.outputs.token];
    await cluster.up({ rotate: { token: 1 } });
    expect(await cluster.namespace.lives()).toEqual(lives);
    await expectRevoked(cluster.api, await first(), old);
    const since = Date.now();
    await eventually(async () => {
      const jobs = (await cluster.namespace.get("jobs")).items;
      expect(jobs.some(({ status }: any) => status.succeeded && Date.parse(status.startTime) > since)).toBe(
        true,
      );
    });
    await cluster.up({ snapshots: undefined });
    await eventually(async () => expect(await cluster.namespace.names("cronjobs,jobs")).toEqual([]));
  });

  test.runIf(to)("a file of any size reaches a pod and comes back whole", async () => {
    const api = await Api.connect({ namespace: cluster.namespace.name, name: cluster.name });
    // Whether a small input is dropped can depend on a race, so there are many.
    for (const size of [0, ...Array(30).fill(3000), 2 ** 22, 30e6]) {
      const content = randomBytes(size);
      await upload(
        api,
        cluster.member(0),
        "/tmp/file",
        Readable.from([content.subarray(0, size / 3), content.subarray(size / 3)]),
      );
      expect((await buffer(await download(api, cluster.member(0), "/tmp/file"))).equals(content)).toBe(true);
    }
  });

  test("recovery from the highest ordinal, the one survivor of three, through a killed engine", async () => {
    await shell(0, "cp -Rp /quorum/volume/data /tmp/data && tar -cf - -C /tmp data | base64").then((text) =>
      writeFileSync(join(cluster.stack.directory, "old-disk"), text),
    );
    await lose(0, 1);
    const refused = await cluster.try("up", { stepTimeoutSec: 15 });
    expect(refused.text).toMatch(new RegExp(`${cluster.member(2)} \\(log up to entry.*from: "survivors"`));
    const recover = { id: 1, from: "survivors" };
    expect((await cluster.try("up", { recover }, { killAt: /^restart/ })).ok).toBe(false);
    await mend();
    await cluster.up({ recover });
    await cluster.expectVoters(3);
    await expectIntact();
    expect(await shell(2, "ls /quorum/volume")).toContain("set-aside-before-recovery-");
  });

  test("a disk from before the recovery that comes back is set aside, with no update", async () => {
    const before = await cluster.expectVoters(3);
    await cluster.namespace.kubectl(
      "cp",
      join(cluster.stack.directory, "old-disk"),
      `${cluster.member(0)}:/tmp/old`,
    );
    await shell(0, "cd /quorum/volume && mv data gone && base64 -d /tmp/old | tar -xf -");
    await cluster.namespace.kubectl("delete", "pod", cluster.member(0));
    await eventually(async () =>
      expect(await shell(0, "ls /quorum/volume")).toContain("set-aside-before-recovery-"),
    );
    await cluster.up();
    expect((await cluster.expectVoters(3)).slice(1)).toEqual(before.slice(1));
    await expectIntact();
  });

  test("restore after every volume is lost; a truncated file is refused first", async () => {
    const snapshot = join(cluster.stack.directory, "truncated.snap");
    writeFileSync(snapshot, Buffer.from("1f8b0800", "hex"));
    const refused = await cluster.try("preview", { recover: { id: 2, from: "snapshot", snapshot } });
    expect([refused.ok, refused.text]).toEqual([false, expect.stringContaining("truncated or damaged")]);
    await lose(0, 1, 2);
    await mend();
    await cluster.up({ recover: { id: 2, from: "snapshot", snapshot: "latest" } });
    await cluster.expectVoters(3);
    await expectIntact();
  });

  test("a new CA rolls every pod twice, and the old one is refused", async () => {
    const pair = async () => ({
      cert: await shell(0, "cat /quorum/config/server.pem"),
      key: await shell(0, "cat /quorum/config/server-key.pem"),
    });
    const old = await pair();
    const { result } = await cluster.writing(() =>
      cluster.up({ rotate: { token: 1, ca: 1 }, ...(to && { version: to }) }),
    );
    expect(cluster.ordinals(result.steps, "restart")).toEqual([2, 1, 0, 2, 1, 0]);
    await cluster.expectVoters(3);
    for (const { status } of await cluster.namespace.servers())
      expect([
        await admits(system, status.podIP, port, old),
        await admits(system, status.podIP, port, await pair()),
      ]).toEqual([false, true]);
  });

  test.runIf(to)(
    "the claim outlives destroy, and a new cluster starts from the snapshot before the upgrade",
    async () => {
      const { snapshotLocation } = cluster.outputs;
      const claim = snapshotLocation.replace("pvc://", "");
      expect((await cluster.stack.run("destroy")).text).toContain(`the snapshots stay in the claim ${claim}`);
      await eventually(async () =>
        expect(await cluster.namespace.names("pvc,cronjobs,secrets")).toEqual([
          `persistentvolumeclaim/${claim}`,
        ]),
      );
      const { spec } = await cluster.namespace.get("pvc", claim);
      const [name] = (await cluster.namespace.volumeFiles(spec.volumeName)).filter((file) =>
        file.endsWith(`before-${to}.snap`),
      );
      await cluster.reset();
      await cluster.up({
        version: from,
        servers: 1,
        recover: undefined,
        fromSnapshot: `${snapshotLocation}/${name}`,
      });
      await expectIntact();
    },
  );
});
