import { X509Certificate } from "node:crypto";
import { existsSync } from "node:fs";
import { beforeAll, expect, test, vi } from "vitest";
import { CORE } from "../support/stack";
import { buildConsul, CONSUL } from "./programs";
import { Service, webJob } from "./service";
import { actions, CLIENT, consul, nomad, pool, Site } from "./site";

beforeAll(buildConsul);

test("servers, then staging, then production are upgraded under a running job", async (context) => {
  const site = await Site.declare(context, {
    consul: consul({ version: CONSUL }),
    nomad: nomad({ version: "1.9.7", consul: "@consul", servers: CORE ? 1 : 3 }),
    staging: pool({ nomad: "@nomad", nodePool: "staging" }),
    production: pool({ nomad: "@nomad", size: "2", after: "@staging" }),
  });
  await site.up();
  const [catalog, scheduler] = [site.caller("consul"), site.caller("nomad")];
  const [worker] = site.workers("production");

  // Each Nomad server has a Consul agent, through which it has registered.
  await vi.waitFor(async () => {
    const servers = await catalog("GET", "/v1/health/service/nomad?passing&tag=http");
    expect(servers).toHaveLength(site.outputs.nomad.members.length);
  }, 60_000);
  const clients = site.agents().filter(({ home }) => /(staging|production)-/.test(home));
  expect(clients).toHaveLength(6);
  expect(clients.map(({ uid }) => uid)).not.toContain(0);

  const files = site.workerFiles(worker);
  const held = Object.values(files).join();
  for (const { connection } of [site.outputs.consul, site.outputs.nomad]) {
    expect(held).not.toContain(connection.token);
    expect(held).not.toContain(connection.wiring.issuer.ca.privateKey.split("\n")[1]);
  }
  expect(held).not.toContain(site.outputs.nomad.connection.wiring.gossipKey);
  for (const program of ["consul", "nomad"])
    expect(new X509Certificate(files[`${program}/client.pem`]).subjectAltName).not.toContain("server.");
  const tokens = [
    JSON.parse(files["consul/40-secrets.json"]).acl.tokens.agent,
    JSON.parse(files["nomad/46-consul.json"]).consul.token,
  ];
  for (const token of tokens) {
    await expect(catalog("PUT", "/v1/kv/stolen", "x", token)).rejects.toThrow("403");
    await expect(catalog("GET", "/v1/acl/tokens", undefined, token)).rejects.toThrow("403");
    const node = { Node: site.workers("staging")[0], Address: "127.0.0.1" };
    await expect(catalog("PUT", "/v1/catalog/register", node, token)).rejects.toThrow("403");
  }

  const { attribute, value } = site.outputs.production.constraint;
  await scheduler(
    "PUT",
    "/v1/jobs",
    webJob("web", 2, { job: { Constraints: [{ LTarget: attribute, RTarget: value, Operand: "=" }] } }),
  );
  const web = new Service(catalog, "web");
  await web.reach(2);
  const logins = (await catalog("GET", "/v1/acl/tokens")).filter((token: any) => token.AuthMethod);
  expect(logins.map((token: any) => token.ServiceIdentities)).toEqual([
    [{ ServiceName: "web" }],
    [{ ServiceName: "web" }],
  ]);
  web.watch();
  context.onTestFinished(() => web.stop());

  const before = site.workers("production");
  const upgrade = await site.up({ nomad: { version: "1.11.3" } });
  const steps = actions(upgrade.text).map((line) => line.split(" ", 2).join(" "));
  expect(steps.slice(steps.indexOf("nomad: done"))).toEqual([
    "nomad: done",
    ...["add", "drain", "retire", "done"].map((step) => `staging: ${step}`),
    ...["add", "drain", "retire", "add", "drain", "retire", "done"].map((step) => `production: ${step}`),
  ]);
  const after = site.workers("production");
  expect(after.filter((name) => before.includes(name))).toEqual([]);
  expect(after).toEqual(expect.arrayContaining(await web.reach(2)));
  const nodes = await scheduler("GET", "/v1/nodes");
  expect(nodes.map((node: any) => `${node.Version} ${node.Status} ${node.NodePool}`).toSorted()).toEqual([
    "1.11.3 ready default",
    "1.11.3 ready default",
    "1.11.3 ready staging",
  ]);
  // The rollout pages through large pools by starting each page at the last ID of the one before.
  expect(await scheduler("GET", `/v1/nodes?per_page=2&next_token=${nodes[1].ID}`)).toMatchObject([
    { ID: nodes[1].ID },
    { ID: nodes[2].ID },
  ]);
  // The data of a retired worker is set aside.
  expect(existsSync(site.workerHome(before[0]).replace(before[0], `set-aside/${before[0]}/nomad/data`))).toBe(
    true,
  );

  const broken = { nomadConfig: { ...CLIENT, no_such_setting: 1 } };
  const failed = await site.attempt("up", { staging: broken, production: broken });
  expect(failed.ok).toBe(false);
  expect(failed.text).toMatch(/nomad [\d.]+ rejects the workers' configuration.*no_such_setting/);
  expect(actions(failed.text)).toEqual([]);

  // This one passes that check.
  const volume = { host_volume: [{ lost: [{ path: "/no/such/folder" }] }] };
  const crashing = { nomadConfig: { client: { ...CLIENT.client, ...volume } } };
  const crashed = await site.attempt("up", { staging: crashing, production: crashing });
  expect(crashed.ok).toBe(false);
  expect(crashed.text).toMatch(/staging-\w+-\w+ cannot start[^]*no\/such\/folder/);
  expect(actions(crashed.text)).toEqual(["staging: add 1 worker"]);

  const staying = site.workers("staging");
  const shrunk = await site.up({ production: { size: 1 } });
  expect(actions(shrunk.text).map((line) => line.split(" ", 2).join(" "))).toEqual([
    "staging: retire",
    "staging: done",
    "production: drain",
    "production: retire",
    "production: done",
  ]);
  expect(site.workers("staging")).toEqual(staying);
  expect(await web.reach(2)).toEqual([after[0], after[0]]);
  expect(web.samples).toBeGreaterThan(20);
  expect(web.fewest).toBeGreaterThan(0);
});

test.skipIf(CORE)(
  "a killed engine, a dead worker and a removed pool cost the job nothing",
  async (context) => {
    const site = await Site.declare(context, {
      consul: consul({ version: CONSUL }),
      nomad: nomad({ version: "1.11.3", consul: "@consul" }),
      blue: pool({ nomad: "@nomad", size: 2, batchSize: 2 }),
    });
    await site.up();
    const [catalog, scheduler] = [site.caller("consul"), site.caller("nomad")];
    await scheduler("PUT", "/v1/jobs", webJob("web", 2));
    const web = new Service(catalog, "web");
    await web.reach(2);
    web.watch();
    context.onTestFinished(() => web.stop());
    const idle = await site.up();
    expect(idle.changes, idle.text).toEqual({ same: expect.any(Number) });

    const change = { blue: { restart: 1 } };
    expect((await site.attempt("preview", change)).plan).toEqual([
      "replace 2 workers, 2 at a time; at least 2 stay ready",
    ]);
    const before = site.workers("blue");
    expect((await site.attempt("up", change, { killAt: /^wait for .* to drain|^retire/ })).ok).toBe(false);
    await site.up(change);
    expect(site.workers("blue").filter((name) => before.includes(name))).toEqual([]);
    expect(await scheduler("GET", "/v1/nodes")).toHaveLength(2);

    await site.up({ green: pool({ nomad: "@nomad" }) });
    const [dead] = site.workers("green");
    for (const { pid } of site.agents().filter(({ home }) => home.includes(dead)))
      process.kill(pid, "SIGKILL");
    await site.up();
    expect(site.workers("green")).toEqual([expect.not.stringMatching(dead)]);

    const token = JSON.parse(site.workerFiles(site.workers("blue")[0])["consul/40-secrets.json"]).acl.tokens
      .agent;
    await site.up({ blue: null });
    expect(await web.reach(2)).toEqual([...site.workers("green"), ...site.workers("green")]);
    expect(web.fewest).toBeGreaterThan(0);
    expect(site.agents().filter(({ home }) => home.includes("blue-"))).toEqual([]);
    await expect(catalog("GET", "/v1/acl/token/self", undefined, token)).rejects.toThrow("ACL not found");
    const names = (await catalog("GET", "/v1/catalog/nodes")).map((node: any) => node.Node);
    expect(names.filter((name: string) => name.startsWith("blue-") || name === dead)).toEqual([]);

    // Two pools that go at once each count on the other, and must not wait out their drains.
    await site.up({ grey: pool({ nomad: "@nomad" }) });
    await site.up({ green: null, grey: null });
    expect(await scheduler("GET", "/v1/nodes")).toEqual([]);
  },
);

test.skipIf(CORE)(
  "a revert lifts the cordon, a drain says what it waits for, and it can be skipped",
  async (context) => {
    const site = await Site.declare(context, {
      nomad: nomad({ version: "1.11.3" }),
      blue: pool({ nomad: "@nomad", size: 3 }),
    });
    await site.up();
    const scheduler = site.caller("nomad");
    const nodes = async () =>
      Object.fromEntries((await scheduler("GET", "/v1/nodes")).map((node: any) => [node.Name, node]));
    const eligibility = async (...names: string[]) => {
      const all = await nodes();
      return names.map((name) => all[name].SchedulingEligibility);
    };
    const [first, second, third] = site.workers("blue");
    // A drain lets a batch job run until its deadline.
    const start = async (worker: string) => {
      const job = {
        Type: "batch",
        Constraints: [{ LTarget: "${node.unique.name}", RTarget: worker, Operand: "=" }],
      };
      const group = { Services: [], Migrate: null, Update: null, ReschedulePolicy: null };
      await scheduler("PUT", "/v1/jobs", webJob(worker, 1, { job, group }));
      const allocations = () => scheduler("GET", `/v1/job/${worker}/allocations`);
      await vi.waitFor(
        async () => expect(await allocations()).toMatchObject([{ ClientStatus: "running" }]),
        60_000,
      );
      return (await allocations())[0].ID.slice(0, 8);
    };
    const [slow] = await Promise.all([first, second, third].map(start));
    await scheduler("PUT", `/v1/node/${(await nodes())[third].ID}/eligibility`, {
      Eligibility: "ineligible",
    });

    const cut = await site.attempt("up", { blue: { restart: 1 } }, { killAt: /^wait for .* to drain/ });
    expect(cut.steps).toContain(`cordon ${second}`);
    expect(cut.steps.at(-1)).toMatch(
      new RegExp(
        `^wait for ${first} to drain: allocation ${slow} \\(${first}.web\\[0]\\) to move, by [\\d :-]+ UTC`,
      ),
    );
    expect(await eligibility(second)).toEqual(["ineligible"]);
    await scheduler("DELETE", `/v1/job/${first}`);
    // Servers hear of the cordon's mark some seconds after the client has it.
    const meta = async () => (await scheduler("GET", `/v1/node/${(await nodes())[second].ID}`)).Meta;
    await vi.waitFor(
      async () => expect(await meta()).toHaveProperty(["unique.pulumi_quorum_cordon"]),
      30_000,
    );
    expect((await site.up()).steps).toContain(`uncordon ${second}`);
    expect(await eligibility(second, third)).toEqual(["eligible", "ineligible"]);

    // With a neighbour, this removal would wait an hour for the batch jobs.
    await site.up({ green: pool({ nomad: "@nomad" }) });
    site.stack.env.QUORUM_SKIP_DRAIN = "true";
    await site.up({ blue: null });
    expect(Object.keys(await nodes())).toEqual(site.workers("green"));
  },
);

test.skipIf(CORE)("before workload identity, a job brings a Consul token", async (context) => {
  const site = await Site.declare(context, {
    consul: consul({ version: "1.7.3" }),
    nomad: nomad({ version: "1.6.3" }),
    workers: pool({ nomad: "@nomad" }),
    agents: pool({ consul: "@consul", size: 2 }),
  });
  await site.up();
  expect(Object.keys(site.workerFiles(site.workers("workers")[0])).join()).not.toContain("consul/");
  const before = site.workers("agents");

  // Consul joins a Nomad cluster that runs already, and its workers follow.
  await site.up({ nomad: { consul: "@consul" }, agents: { consulConfig: 'log_level = "warn"\r\n' } });
  const [catalog, scheduler] = [site.caller("consul"), site.caller("nomad")];
  await expect(scheduler("PUT", "/v1/jobs", webJob("web", 1))).rejects.toThrow(/consul token/i);
  await scheduler("PUT", "/v1/jobs", webJob("web", 1, { job: { ConsulToken: site.outputs.consul.token } }));
  expect(await new Service(catalog, "web").reach(1)).toEqual(site.workers("workers"));
  const names = (await catalog("GET", "/v1/catalog/nodes")).map((node: any) => node.Node);
  expect(names.filter((name: string) => name.startsWith("agents-")).toSorted()).toEqual(
    site.workers("agents").toSorted(),
  );
  expect(names).not.toContain(before[0]);
});

test.skipIf(CORE)("pools follow clusters without TLS, ACLs or gossip encryption", async (context) => {
  const open = { tls: false, acl: false, gossipEncryption: false };
  const site = await Site.declare(context, {
    consul: consul({ version: CONSUL, ...open }),
    nomad: nomad({ version: "1.11.3", consul: "@consul", ...open }),
    workers: pool({ nomad: "@nomad" }),
  });
  await site.up();
  expect((await site.attempt("preview")).changes).toEqual({ same: expect.any(Number) });
  await site.caller("nomad")("PUT", "/v1/jobs", webJob("web", 1));
  expect(await new Service(site.caller("consul"), "web").reach(1)).toEqual(site.workers("workers"));
});
