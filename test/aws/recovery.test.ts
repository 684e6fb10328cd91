/** Snapshots, recovery and rotation on the emulated cloud. Each test builds on the last. */
import { readFileSync } from "node:fs";
import { describe, expect, test, vi } from "vitest";
import { admits } from "../recovery/certificates";
import { expectFurnished, expectRevoked, furnish } from "../recovery/state";
import { Api, type SystemName } from "../support/api";
import { ec2, isCore, onDisk, OWN_ADDRESS, s3 } from "./cloud";
import { Deployment, expectDiscreet, expectSettled, idOf } from "./deployment";

const CASES = [
  { system: "consul", from: "1.7.3", to: undefined, port: 8300 },
  { system: "nomad", from: "1.7.7", to: "1.9.7", port: 4647 },
] as const;

async function using<Result>(cluster: Deployment, work: (api: Api, address: string) => Promise<Result>) {
  const api = new Api(cluster.system as SystemName, { ...cluster.outputs, serverName: "localhost" });
  const { protocol, port } = new URL(cluster.outputs.address);
  const [{ PrivateIpAddress }] = await cluster.instances();
  return work(api, `${protocol}//${PrivateIpAddress}:${port}`).finally(() => api.close());
}

describe.skipIf(isCore).each(CASES)("$system", ({ system, from, to, port }) => {
  let cluster: Deployment;
  let reader: string;
  const tokens: string[] = [];
  const stored = async () =>
    ((await s3.listObjectsV2({ Bucket: cluster.outputs.group })).Contents ?? []).map(({ Key }) => Key!);
  const expectIntact = (which = cluster) =>
    using(which, (api, address) => expectFurnished(api, address, reader));

  test("a new admin token replaces no instance, and the schedule goes on with it, into a private, encrypted bucket", async () => {
    cluster = await Deployment.create(system, `${system}-recovery`, {
      version: from,
      snapshots: { everyMinutes: 1, keep: 1 },
      platform: { peers: [OWN_ADDRESS] },
    });
    await cluster.up();
    reader = await using(cluster, furnish);
    const [ids, old] = [cluster.ids, cluster.outputs.token];
    await cluster.up({ rotate: { token: 1 } });
    tokens.push(old, cluster.outputs.token);
    expect(cluster.ids).toEqual(ids);
    await using(cluster, (api, address) => expectRevoked(api, address, old));

    const since = new Date().toISOString().replace(/[-:]/g, "");
    const isNew = async () => (await stored()).map((name) => name > since);
    await expect.poll(isNew, { timeout: 150_000, interval: 1000 }).toEqual(to ? [true, true] : [true]);
    const Bucket = cluster.outputs.group;
    // What a server pruned can still be had.
    const versions = async () =>
      (await s3.listObjectVersions({ Bucket })).Versions!.filter(({ IsLatest }) => !IsLatest);
    if (!to) await expect.poll(versions, { timeout: 150_000, interval: 2000 }).not.toEqual([]);
    expect((await s3.headObject({ Bucket, Key: (await stored())[0] })).ServerSideEncryption).toBe("aws:kms");
    expect(
      Object.values((await s3.getPublicAccessBlock({ Bucket })).PublicAccessBlockConfiguration!),
    ).toEqual(Array(4).fill(true));
  });

  test("recovery from one survivor of three, through a killed engine", async () => {
    const [survivor, ...lost] = cluster.outputs.members.toSorted((a, b) => +b.leader - +a.leader);
    await ec2.terminateInstances({ InstanceIds: lost.map(idOf) });
    await expect
      .poll(
        () =>
          cluster.rosters().then(
            () => "led",
            () => "leaderless",
          ),
        { timeout: 60_000 },
      )
      .toBe("leaderless");
    const refused = await cluster.stack.run("up", cluster.with());
    expect(refused.text).toMatch(
      new RegExp(`quorum is lost: of 3 voters, only ${survivor.name} \\(log up to`),
    );
    const recover = { id: 1, from: "survivors" };
    expect((await cluster.stack.run("up", cluster.with({ recover }), { killAt: /^start/ })).ok).toBe(false);
    await cluster.up({ recover });
    await expectSettled(cluster, 3);
    expect(cluster.ids).toContain(idOf(survivor));
    await expectIntact();
    expect(await cluster.shell(idOf(survivor), `ls /var/lib/${system}`)).toContain("-before-recovery-");
  });

  test.skipIf(to)("recovery from a kept disk, after every instance is lost", async () => {
    // The emulator keeps no disk, so a copy stands for the one that the manual has you mount.
    const [old] = cluster.ids;
    const kept = onDisk(old, "kept");
    await cluster.shell(
      old,
      `systemctl disable --now ${system}.service && cp -a /var/lib/${system}/${old} ${kept}`,
    );
    await ec2.terminateInstances({ InstanceIds: cluster.ids });
    const id = (await cluster.instances())[0].InstanceId!;
    const data = `/var/lib/${system}/${id}`;
    await vi.waitFor(() => cluster.shell(id, `ls ${data}/node-id`), { timeout: 120_000, interval: 2000 });
    await cluster.shell(
      id,
      `systemctl disable --now ${system}.service && mv ${data} ${data}.blank && cp -a ${kept} ${data} &&
      chown -R ${system}: ${data} && systemctl enable --now --no-block ${system}.service`,
    );
    await cluster.up({ recover: { id: "disk", from: "survivors" } });
    await expectSettled(cluster, 3);
    await expectIntact();
  });

  test("restore after every instance is lost", async () => {
    await ec2.terminateInstances({ InstanceIds: cluster.ids });
    await cluster.up({ recover: { id: 2, from: "snapshot", snapshot: "latest" }, snapshots: undefined });
    await expectSettled(cluster, 3);
    await expectIntact();
  });

  test("a new CA replaces every instance twice, with no loss of tolerance, and the old one is refused", async () => {
    const pair = () => {
      const read = (file: string) =>
        readFileSync(onDisk(cluster.ids[0], `etc/pulumi-quorum/secrets/${file}`), "utf8");
      return { cert: read("server.pem"), key: read("server-key.pem") };
    };
    const old = pair();
    const { lowestTolerance } = await cluster.watch(async () => {
      const { steps } = await cluster.up({ rotate: { token: 1, ca: 1 }, ...(to && { version: to }) });
      expect(steps.filter((step) => /^stop .* for good/.test(step))).toHaveLength(6);
    });
    expect(lowestTolerance).toBe(1);
    await expectSettled(cluster, 3);
    for (const { PrivateIpAddress } of await cluster.instances())
      expect([
        await admits(system, PrivateIpAddress!, port, old),
        await admits(system, PrivateIpAddress!, port, pair()),
      ]).toEqual([false, true]);
    await expectDiscreet(cluster, tokens);
  });

  test("the bucket outlives destroy, and a new cluster starts from it", async () => {
    const name = (await stored()).findLast((key) =>
      key.endsWith(to ? `before-${to}.snap` : "scheduled.snap"),
    );
    await cluster.destroy();
    const fromSnapshot = `s3://${cluster.outputs.group}/${name}`;
    const successor = await Deployment.create(system, `${system}-recovery`, {
      version: from,
      servers: 1,
      fromSnapshot,
    });
    const missing = await successor.stack.run(
      "preview",
      successor.with({ fromSnapshot: `${fromSnapshot}x` }),
    );
    expect([missing.ok, missing.text]).toEqual([false, expect.stringContaining("which does not exist")]);
    await successor.up();
    await expectIntact(successor);
    await successor.destroy();
  });
});
