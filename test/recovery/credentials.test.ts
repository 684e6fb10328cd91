import { randomUUID } from "node:crypto";
import { join } from "node:path";
import { expect, test, vi } from "vitest";
import { createAuthority } from "../../components/resources/pki";
import { actions, consul, nomad, pool, Site } from "../agents/site";
import { LocalCluster, moves, restarts, SYSTEMS, VERSIONS } from "../local/cluster";
import { Api } from "../support/api";
import { CORE } from "../support/stack";
import { Writer } from "../support/writer";
import { rpcAdmits, serverPair } from "./certificates";
import { expectRevoked, managementToken } from "./state";

test.concurrent.for(SYSTEMS)(
  "%s: a new admin token restarts nobody and fails no write, and the old one stays revoked",
  async (system, context) => {
    const cluster = await LocalCluster.declare(context, system);
    await cluster.up();
    const { address, token: first, caCertificate } = cluster.outputs;
    const own = new Api(system, { token: await managementToken(cluster.api, address), caCertificate });
    const [writer, pids] = [new Writer(own, () => [address]), cluster.pids()];
    const { steps, text } = await cluster.up({ rotate: { token: "a" } }).finally(() => writer.stop());
    context.onTestFinished(() => own.close());
    const second = cluster.outputs.token;
    expect(steps).toEqual(["install the admin token", "revoke the old admin token", "done"]);
    expect([cluster.pids(), writer.failures, await writer.lost(address)]).toEqual([pids, [], []]);
    await expectRevoked(cluster.api, address, first);
    for (const token of [first, second]) expect(text).not.toContain(token);
    if (CORE) return;

    // Consul's next leader still has the first token in its configuration.
    const [leader] = await cluster.roles();
    await cluster.kill(leader);
    await cluster.up();
    await expectRevoked(cluster.api, address, first);

    const [third, fourth] = [randomUUID(), randomUUID()];
    const killed = await cluster.attempt("up", { rotate: undefined, token: third }, { killAt: /^revoke/ });
    expect(killed.ok).toBe(false);
    expect(moves((await cluster.up({ rotate: undefined, token: fourth })).steps)).toEqual([]);
    for (const token of [first, second, third]) await expectRevoked(cluster.api, address, token);
    await cluster.up({ token: second });
    await expectRevoked(cluster.api, address, fourth);
    await cluster.expectWhole(3);
  },
);

function secondRestart() {
  let seen = 0;
  return { test: (step: string) => step.startsWith("restart") && ++seen === 2 };
}

test.concurrent.for(CORE ? (["consul"] as const) : SYSTEMS)(
  "%s: one update moves every server to a new CA, after which the old one's certificates are refused",
  async (system, context) => {
    const cluster = await LocalCluster.start(context, system);
    const pair = () => serverPair(join(cluster.home, cluster.name(0), "config"));
    const admitted = (which: ReturnType<typeof pair>) =>
      Promise.all(cluster.outputs.members.map(({ address }: any) => rpcAdmits(system, address, which)));
    const [old, { caCertificate }] = [pair(), cluster.outputs];
    expect(await admitted(old)).toEqual([true, true, true]);

    const { steps } = await cluster.up({ rotate: { ca: 1 } });
    const drop = steps.indexOf("stop trusting the old CA, from each server's next start");
    expect([restarts(steps.slice(0, drop)).length, restarts(steps.slice(drop)).length]).toEqual([3, 3]);
    expect(cluster.outputs.caCertificate).not.toContain(caCertificate);
    // What an old CA's key can still do is vouch for the new one, so callers move in their own time.
    await cluster.expectWhole(3);
    expect([await admitted(old), await admitted(pair())]).toEqual([
      Array(3).fill(false),
      Array(3).fill(true),
    ]);
    const fresh = new Api(system, cluster.outputs as any);
    expect(await fresh.peers(cluster.outputs.address).finally(() => fresh.close())).toHaveLength(3);
    if (CORE) return;

    expect(moves((await cluster.up({ rotate: undefined })).steps)).toEqual([]);
    expect((await cluster.attempt("preview")).changes).toEqual({ same: expect.any(Number) });

    // The user's own CA, with a kill in each pass and a change of mind in between.
    await cluster.stopLoad();
    const [abandoned, ca] = [await createAuthority("Abandoned"), await createAuthority("Own")];
    const second = pair();
    expect((await cluster.attempt("up", { ca: abandoned }, { killAt: secondRestart() })).ok).toBe(false);
    const held = await cluster.up({ ca, keepOldCa: true });
    expect(held.steps.at(-1)).toBe("done; the old CA stays trusted for keepOldCa");
    expect(await admitted(second)).toEqual([true, true, true]);
    expect((await cluster.attempt("up", { keepOldCa: false }, { killAt: secondRestart() })).ok).toBe(false);
    await cluster.up({ keepOldCa: false });
    expect(cluster.outputs.caCertificate).toBe(ca.certificate);
    expect([await admitted(second), await admitted(pair())]).toEqual([
      Array(3).fill(false),
      Array(3).fill(true),
    ]);
  },
);

test.skipIf(CORE)(
  "pools, Nomad's Consul agents and a second datacenter and region all follow in one update",
  async (context) => {
    const site = await Site.declare(context, {});
    const platform = { basePort: site.platform.basePort + 300 };
    await site.up({
      consul: consul({ version: "1.7.3" }),
      west: consul({ version: "1.7.3", datacenter: "west", primary: "@consul", platform }),
      nomad: nomad({ version: "1.6.3", consul: "@consul" }),
      europe: nomad({ version: "1.6.3", region: "europe", primary: "@nomad", platform }),
      workers: pool({ nomad: "@nomad" }),
    });
    const before = structuredClone(site.outputs);
    const files = site.workerFiles(site.workers("workers")[0]);
    const rotate = { ca: 1, token: 1 };
    const { text } = await site.up({ consul: { rotate }, nomad: { rotate } });
    const order = actions(text);
    for (const name of ["consul", "nomad"]) {
      const lastRestart = order.findLastIndex((line) => line.startsWith(`${name}: restart`));
      expect(lastRestart).toBeGreaterThan(order.indexOf("workers: done"));
    }
    const now = site.workerFiles(site.workers("workers")[0]);
    for (const [name, system] of Object.entries({
      consul: "consul",
      west: "consul",
      nomad: "nomad",
      europe: "nomad",
    })) {
      const { address, caCertificate, token } = site.outputs[name];
      const pair = (from: typeof files) => ({
        cert: from[`${system}/client.pem`],
        key: from[`${system}/client-key.pem`],
      });
      // A Nomad region admits no client of another.
      expect([
        name,
        await rpcAdmits(system, address, pair(files)),
        await rpcAdmits(system, address, pair(now)),
      ]).toEqual([name, false, name !== "europe"]);
      expect([now[`${system}/ca.pem`], token]).toEqual([caCertificate, site.outputs[system].token]);
      await vi.waitFor(
        () =>
          expect(site.caller(name)("GET", "/v1/acl/tokens", undefined, before[name].token)).rejects.toThrow(
            /^403/,
          ),
        { timeout: 60_000, interval: 1000 },
      );
    }
    await vi.waitFor(() => site.caller("consul")("PUT", "/v1/kv/across?dc=west", 1), {
      timeout: 60_000,
      interval: 1000,
    });
    await vi.waitFor(() => site.caller("nomad")("GET", "/v1/jobs?region=europe"), {
      timeout: 60_000,
      interval: 1000,
    });
    expect(actions((await site.up()).text).filter((line) => !line.endsWith("done"))).toEqual([]);
  },
);

test.skipIf(CORE).concurrent.for(SYSTEMS)(
  "%s: a pool in another stack keeps the old CA trusted, until its own update finishes the rotation",
  async (system, context) => {
    const site = await Site.declare(context, {
      servers: { consul, nomad }[system]({ version: VERSIONS[system] }),
    });
    await site.up();
    const agents = () => pool({ [system]: site.outputs.servers.connection });
    const other = await Site.declare(context, { agents: agents() });
    await other.up();
    const files = other.workerFiles(other.workers("agents")[0]);
    const old = { cert: files[`${system}/client.pem`], key: files[`${system}/client-key.pem`] };

    const { steps } = await site.up({ servers: { rotate: { ca: 1, token: 1 } } });
    expect(steps.at(-1)).toMatch(/^done; the old CA stays trusted for agents-[0-9a-f]{8}$/);
    expect(await rpcAdmits(system, site.outputs.servers.address, old)).toBe(true);
    await other.up({ agents: agents() });
    expect(await rpcAdmits(system, site.outputs.servers.address, old)).toBe(false);
    expect(moves((await site.up()).steps)).toEqual([]);
  },
);
