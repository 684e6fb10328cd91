import { join } from "node:path";
import { beforeAll, expect, test } from "vitest";
import { rpcAdmits } from "../recovery/certificates";
import { Api } from "../support/api";
import { CORE } from "../support/stack";
import { buildConsul, CONSUL } from "./programs";
import { Service, webJob } from "./service";
import { CLIENT, consul, nomad, pool, Site } from "./site";

beforeAll(buildConsul);

test("a team owns its pool through a grant, which holds no admin token and no CA key", async (context) => {
  const servers = await Site.declare(context, {
    consul: consul({ version: CONSUL }),
    nomad: nomad({ version: "1.11.3", consul: "@consul" }),
    payments: { type: "NodePoolGrant", nomad: "@nomad", nodePool: "payments" },
  });
  // These run last to first, so this comes before the stack is destroyed.
  context.onTestFinished(() => servers.stack.pulumi("state", "unprotect", "--all", "--yes").then(() => {}));
  await servers.up();
  // As `pulumi stack output --json` prints it. A stack reference would copy every output of the servers' stack.
  const grant = () => JSON.stringify(servers.outputs.payments.connection, undefined, 2);
  const team = await Site.declare(context, {
    workers: pool({ grant: grant(), nomadConfig: CLIENT, size: 2 }),
  });
  await team.up();
  expect(team.outputs.workers.nodePool).toBe("payments");

  const state = await team.stack.pulumi("stack", "export", "--show-secrets");
  const { wiring } = servers.outputs.payments.connection;
  const [consulToken, nomadToken] = [wiring.consul, wiring.nomad].map(
    (to) => to.wiring.reach.access.secrets.token,
  );
  expect(state).toContain(nomadToken);
  for (const { connection } of [servers.outputs.consul, servers.outputs.nomad]) {
    const { issuer, reach } = connection.wiring;
    const secrets = [
      connection.token,
      issuer.ca.privateKey.split("\n")[2],
      reach.access.secrets.recoveryToken,
    ];
    for (const secret of [...secrets, reach.location.directory])
      expect(state + grant()).not.toContain(secret);
  }
  expect(state + grant()).not.toContain(servers.outputs.nomad.connection.wiring.gossipKey);
  expect(await team.stack.pulumi("stack", "export")).not.toMatch(
    new RegExp(`${nomadToken}|${wiring.seed}|PRIVATE KEY`),
  );

  let [catalog, scheduler] = [servers.caller("consul"), servers.caller("nomad")];
  const job = webJob("web", 2, { job: { NodePool: "payments" } });
  const foreign = { Node: "consul-0", Address: "127.0.0.1" };
  for (const denied of [
    () => catalog("PUT", "/v1/kv/stolen", "x", consulToken),
    () => catalog("GET", "/v1/acl/tokens", undefined, consulToken),
    () => catalog("PUT", "/v1/catalog/deregister", foreign, consulToken),
    () => scheduler("PUT", "/v1/jobs", job, nomadToken),
    () => scheduler("GET", "/v1/job/web", undefined, nomadToken),
    () => scheduler("GET", "/v1/acl/tokens", undefined, nomadToken),
    () => scheduler("GET", "/v1/operator/snapshot", undefined, nomadToken),
    () => scheduler("PUT", "/v1/node/pools", { Name: "other" }, nomadToken),
  ])
    await expect(denied()).rejects.toThrow("403");

  await scheduler("PUT", "/v1/jobs", job);
  await new Service(catalog, "web").reach(2);
  const doomed = await servers.stack
    .pulumi("destroy", "--preview-only")
    .catch((error) => error.stdout + error.stderr);
  expect(doomed).toMatch(/NodePoolGrant\S*::payments-\S+ cannot be deleted/);

  // The old CA stays trusted until the team has moved, which the servers' stack then sees for itself.
  const files = team.workerFiles(team.workers("workers")[0]);
  const admitsOld = () =>
    Promise.all(
      (["consul", "nomad"] as const).map((system) => {
        const pair = { cert: files[`${system}/client.pem`], key: files[`${system}/client-key.pem`] };
        return rpcAdmits(system, servers.outputs[system].address, pair);
      }),
    );
  await servers.up({ consul: { rotate: { ca: 1, gossipKey: 1, token: 1 } }, nomad: { rotate: { ca: 1 } } });
  expect(await admitsOld()).toEqual([true, true]);
  [catalog, scheduler] = [servers.caller("consul"), servers.caller("nomad")];
  const web = new Service(catalog, "web");
  await web.reach(2);
  web.watch();
  context.onTestFinished(() => web.stop());
  const before = team.workers("workers");
  const moved = await team.up({ workers: { grant: grant() } });
  expect(moved.steps.map((step) => step.split(" ")[0]).filter((verb) => verb !== "wait")).toEqual(
    "add cordon drain retire add drain retire done".split(" "),
  );
  expect(await web.reach(2)).not.toContain(before[1]);
  await web.stop();
  expect(web.fewest).toBeGreaterThan(0);
  await servers.up();
  expect(await admitsOld()).toEqual([false, false]);

  await servers.up({ payments: { deletionProtection: false } });
  const revoked = await servers.up({ payments: null });
  expect(revoked.text).toContain(`take no new work: ${wiring.label}-`);
  await expect(scheduler("GET", "/v1/nodes", undefined, nomadToken)).rejects.toThrow("403");
  await expect(catalog("GET", "/v1/acl/token/self", undefined, consulToken)).rejects.toThrow("ACL not found");
  expect(await scheduler("GET", "/v1/nodes")).toMatchObject(
    Array(2).fill({ SchedulingEligibility: "ineligible" }),
  );
  const refused = await team.attempt("up", { workers: { size: 3 } });
  expect(refused.text).toContain("does not accept the token in grant, which has been revoked");
  expect(refused.ok).toBe(false);
  expect((await team.stack.run("destroy")).ok).toBe(true);
  expect(team.agents()).toEqual([]);
});

test.skipIf(CORE)("a restore that loses a grant's tokens brings them back", async (context) => {
  const servers = await Site.declare(context, { nomad: nomad({ version: "1.11.3" }) });
  await servers.up();
  const { connection } = servers.outputs.nomad;
  const snapshot = join(servers.stack.directory, "before-the-grant.snap");
  const api = new Api("nomad", connection);
  await api.saveSnapshot(connection.address, snapshot).finally(() => api.close());
  await servers.up({ payments: { type: "NodePoolGrant", nomad: "@nomad", deletionProtection: false } });
  const grant = () => servers.outputs.payments.connection;
  const team = await Site.declare(context, { workers: pool({ grant: grant(), nomadConfig: CLIENT }) });
  await team.up();
  const [before] = team.workers("workers");

  await servers.up({ nomad: { recover: { id: "undo", from: "snapshot", snapshot } } });
  await team.up({ workers: { grant: grant() } });
  expect(team.workers("workers")).not.toContain(before);
  const nodes = await servers.caller("nomad")("GET", "/v1/nodes");
  expect(nodes).toMatchObject([{ Name: team.workers("workers")[0], Status: "ready" }]);
});
