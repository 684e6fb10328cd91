import { execFile } from "node:child_process";
import { randomBytes, X509Certificate } from "node:crypto";
import { once } from "node:events";
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { connect } from "node:tls";
import { promisify } from "node:util";
import { expect, test, vi } from "vitest";
import { obtainProgram } from "../../components/platforms/local/runtime/programs";
import { actions, consul, pool, Site } from "../agents/site";
import { LocalCluster, moves, restarts, SYSTEMS } from "../local/cluster";
import { CORE } from "../support/stack";

const newKey = () => randomBytes(32).toString("base64");
const MOVE = "move every agent to the new gossip key";

/** How many agents hold each key, over all gossip pools. */
async function keys(call: (method: "GET", path: string) => Promise<any>, system: string) {
  const pools =
    system === "consul"
      ? await call("GET", "/v1/operator/keyring")
      : [await call("GET", "/v1/agent/keyring/list")];
  return Object.assign({}, ...pools.map((each: any) => each.Keys));
}

test.concurrent.for(SYSTEMS)(
  "%s: a new gossip key restarts nobody and fails no write",
  async (system, context) => {
    const [first, second, third] = [newKey(), newKey(), newKey()];
    const cluster = await LocalCluster.start(context, system, { gossipKey: first });
    const held = () =>
      keys((method, path) => cluster.api.call(cluster.outputs.address, method, path), system);
    const pids = cluster.pids();
    const { steps, text } = await cluster.up({ gossipKey: second });
    expect(steps.filter((step) => !step.startsWith("wait"))).toEqual([MOVE, "done"]);
    expect(await held()).toEqual({ [second]: 3 });
    expect(cluster.pids()).toEqual(pids);
    expect(cluster.writer!.failures).toEqual([]);
    for (const key of [first, second]) expect(text).not.toContain(key);
    if (CORE) return;

    // A server that is down gets the key too, a killed engine loses nothing, and a newcomer starts with it.
    const [, follower] = await cluster.roles();
    await cluster.kill(follower);
    expect((await cluster.attempt("up", { gossipKey: third }, { killAt: /^move/ })).ok).toBe(false);
    const grown = await cluster.up({ gossipKey: undefined, rotate: { gossipKey: "again" }, servers: 5 });
    expect(restarts(grown.steps)).toEqual([]);
    const last = await held();
    expect(Object.values(last)).toEqual([5]);
    for (const key of [first, second, third]) expect(last).not.toHaveProperty([key]);
    await cluster.expectWhole(5);
  },
);

test.skipIf(CORE)(
  "workers and a secondary datacenter follow the key, and the old one no longer gets in",
  async (context) => {
    const site = await Site.declare(context, {});
    const platform = { basePort: site.platform.basePort + 300 };
    await site.up({
      consul: consul({ version: "1.7.3" }),
      west: consul({ version: "1.7.3", datacenter: "west", primary: "@consul", platform }),
      agents: pool({ consul: "@consul" }),
    });
    const [old, before] = [site.outputs.consul.connection.wiring.gossipKey, site.agents()];
    const change = { consul: { rotate: { gossipKey: 1 } } };
    expect((await site.attempt("preview", change)).plan).toContain(MOVE);
    await site.up({ ...change, agents: { size: 2 } });
    expect(site.agents()).toEqual(expect.arrayContaining(before));
    const { gossipKey, join: addresses } = site.outputs.consul.connection.wiring;
    expect(Object.keys(await keys(site.caller("west"), "consul"))).toEqual([gossipKey]);

    const program = await obtainProgram("consul", "1.7.3");
    const config = join(site.stack.directory, "stale.json");
    const ports = { http: -1, dns: -1, serf_lan: site.platform.basePort + 299 };
    const stale = {
      encrypt: old,
      ports,
      bind_addr: "127.0.0.1",
      disable_update_check: true,
      data_dir: `${config}.data`,
      start_join: [addresses.gossip[0]],
    };
    writeFileSync(config, JSON.stringify(stale));
    const joining = promisify(execFile)(program, ["agent", `-config-file=${config}`], { timeout: 60_000 });
    await expect(joining).rejects.toMatchObject({
      stdout: expect.stringMatching(/No installed keys could decrypt/i),
    });
  },
);

async function servedUntil(address: string) {
  const socket = connect({
    host: "127.0.0.1",
    port: Number(new URL(address).port),
    rejectUnauthorized: false,
  });
  await once(socket, "secureConnect");
  const { validTo } = socket.getPeerX509Certificate()!;
  socket.destroy();
  return new Date(validTo).toISOString();
}

test("any update renews certificates in their last year, on servers and then on workers", async (context) => {
  const site = await Site.declare(context, {
    consul: consul({ version: "1.7.3", servers: CORE ? 1 : 3 }),
    agents: pool({ consul: "@consul" }),
  });
  const { env } = site.stack;
  env.NODE_OPTIONS = `--require ${JSON.stringify(join(__dirname, "past.cjs"))}`;
  await site.up().finally(() => delete env.NODE_OPTIONS);
  const yearsLeft = (name: string) =>
    Math.round((Date.parse(site.outputs[name].certificateExpiry) - Date.now()) / (36.5 * 86_400_000)) / 10;
  expect([yearsLeft("consul"), yearsLeft("agents")]).toEqual([0.5, 0.5]);
  const day = site.outputs.consul.certificateExpiry.slice(0, 10);
  expect((await site.attempt("preview")).text).toContain(
    `the certificate of server.dc1.consul expires on ${day}`,
  );

  const { steps, text } = await site.up();
  expect(moves(steps).filter((step) => step.startsWith("restart"))).toHaveLength(
    site.outputs.consul.members.length,
  );
  expect(
    actions(text)
      .slice(-3)
      .map((line) => line.split(" ", 2).join(" ")),
  ).toEqual(["agents: add", "agents: retire", "agents: done"]);
  expect([yearsLeft("consul"), yearsLeft("agents")]).toEqual([5, 5]);
  for (const { address } of site.outputs.consul.members)
    await vi.waitFor(async () =>
      expect(await servedUntil(address)).toBe(site.outputs.consul.certificateExpiry),
    );
  const { validTo } = new X509Certificate(site.workerFiles(site.workers("agents")[0])["consul/client.pem"]);
  expect(new Date(validTo).toISOString()).toBe(site.outputs.agents.certificateExpiry);
  expect((await site.attempt("preview")).changes).toEqual({ same: expect.any(Number) });
});
