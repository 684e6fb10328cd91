import { execFileSync } from "node:child_process";
import { randomBytes, randomUUID } from "node:crypto";
import { once } from "node:events";
import { cpSync, readFileSync, rmSync, statSync } from "node:fs";
import { createServer } from "node:net";
import { join } from "node:path";
import { expect, test } from "vitest";
import { CLUSTER_MARK } from "../../components/model/cluster-mark";
import { createAuthority } from "../../components/resources/pki";
import { Api } from "../support/api";
import { LocalCluster, moves, SYSTEMS } from "./cluster";

test.concurrent.for(SYSTEMS)(
  "%s is secure without being asked, and leaks no secret",
  async (system, context) => {
    const cluster = await LocalCluster.declare(context, system, {
      servers: 1,
      // Further settings in a block must leave the component's own ones in force.
      config:
        system === "nomad"
          ? 'tls { tls_min_version = "tls12" } consul { timeout = "9s" }'
          : 'acl { token_ttl = "9s" }',
    });
    const { text } = await cluster.up();
    const { address, token } = cluster.outputs;
    const path = "/v1/operator/raft/configuration";

    await expect(cluster.api.call(address, "GET", path, undefined, "")).rejects.toThrow(/^403/);
    await expect(cluster.api.call(address.replace("https", "http"), "GET", path)).rejects.toThrow(/^400/);
    await expect(new Api(system, { token, caCertificate: "" }).call(address, "GET", path)).rejects.toThrow(
      /certificate/,
    );
    const self = await cluster.api.call(address, "GET", "/v1/agent/self");
    expect((self.Stats?.serf_lan ?? self.stats.serf).encrypted).toBe("true");
    if (system === "nomad") {
      expect(self.config.TLSConfig).toMatchObject({ EnableRPC: true, VerifyServerHostname: true });
      expect(self.config.Consuls).toMatchObject([{ ServerAutoJoin: false, AutoAdvertise: false }]);
      expect(self.config.DisableUpdateCheck).toBe(true);
    }

    const member = join(cluster.home, cluster.name(0));
    const keys = JSON.parse(readFileSync(join(member, "config/41-gossip.json"), "utf8"));
    const pid = cluster.pids()[cluster.name(0)];
    const exposed = [
      text,
      await cluster.stack.pulumi("stack", "export"),
      ...[`/proc/${pid}/cmdline`, `/proc/${pid}/environ`, join(member, "server.log")].map((file) =>
        readFileSync(file),
      ),
    ].join("\n");
    for (const secret of [token, keys.encrypt ?? keys.server.encrypt, "PRIVATE KEY"])
      expect(exposed).not.toContain(secret);
    expect(statSync(cluster.home).mode & 0o077).toBe(0);

    const certificate = () => readFileSync(join(member, "config/server.pem"), "utf8");
    const first = certificate();
    await cluster.up({}, { options: { replace: ["**-certificate"] } });
    expect(certificate()).not.toBe(first);
    await cluster.expectWhole(1);
  },
);

test.concurrent.for(SYSTEMS)("%s runs with security turned off", async (system, context) => {
  const args = { tls: false, acl: false, gossipEncryption: false, datacenter: "Lab-1" };
  const cluster = await LocalCluster.start(context, system, args);
  expect(cluster.outputs).toMatchObject({
    token: "",
    caCertificate: "",
    address: expect.stringMatching(/^http:/),
  });
  await cluster.expectWhole(3);
});

test.concurrent("the user's own credentials are used, and what is fixed cannot change", async (context) => {
  const cluster = await LocalCluster.declare(context, "nomad", { servers: 1, region: "eu" });
  const [keyFile, certificateFile] = ["ca.key", "ca.crt"].map((file) => join(cluster.stack.directory, file));
  const request =
    "req -x509 -newkey rsa:2048 -nodes -days 2 -subj /CN=Own -addext basicConstraints=critical,CA:true,pathlen:0";
  execFileSync("openssl", [...request.split(" "), "-keyout", keyFile, "-out", certificateFile], {
    stdio: "ignore",
  });
  const ca = {
    certificate: readFileSync(certificateFile, "utf8"),
    privateKey: readFileSync(keyFile, "utf8"),
  };
  const token = randomUUID();
  await cluster.up({ ca, token, gossipKey: randomBytes(32).toString("base64") });
  expect(cluster.outputs).toMatchObject({ token, caCertificate: ca.certificate });
  await cluster.expectWhole(1);

  const before = cluster.pids();
  const refusals: [object, string][] = [
    [
      { ca: await createAuthority("Other") },
      "ca cannot change, because the present CA has a path length of 0",
    ],
    [{ region: "us", basePort: cluster.args.basePort + 50 }, 'region goes from "eu" to "us"'],
    [
      { config: 'server { default_scheduler_config { scheduler_algorithm = "spread" } }' },
      "default_scheduler_config in config",
    ],
  ];
  for (const [change, message] of refusals) {
    const outcome = await cluster.attempt("preview", change);
    expect(outcome.ok).toBe(false);
    expect(outcome.text).toContain(message);
  }

  // Autopilot is also read only at bootstrap, but it has an API.
  expect(
    moves((await cluster.up({ autopilot: { maxTrailingLogs: 500, serverStabilizationTimeSec: 90 } })).steps),
  ).toEqual([]);
  const autopilot = await cluster.api.call(
    cluster.outputs.address,
    "GET",
    "/v1/operator/autopilot/configuration",
  );
  expect(autopilot).toMatchObject({ MaxTrailingLogs: 500, ServerStabilizationTime: "1m30s" });
  expect(cluster.pids()).toEqual(before);
});

test.concurrent("bad input and a taken port change nothing", async (context) => {
  const cluster = await LocalCluster.declare(context, "consul", { servers: 1 });
  const takePort = async (port: number) => {
    const server = createServer().listen(port, "127.0.0.1");
    await once(server, "listening");
    return server;
  };
  const { basePort } = cluster.args;

  const first = await takePort(basePort + 1);
  const unborn = await cluster.attempt("preview");
  expect(unborn.ok).toBe(false);
  expect(unborn.text).toContain(`basePort is ${basePort}, which gives consul-0 port ${basePort + 1}`);
  first.close();

  await cluster.up();
  const [pids, state] = [cluster.pids(), await cluster.stack.resources()];
  const second = await takePort(basePort + 20);
  context.onTestFinished(() => void second.close());
  const taken = await cluster.attempt("up", { servers: 3 });
  expect(taken.text).toContain(`gives consul-2 port ${basePort + 20}`);
  const bad = await cluster.attempt("up", { servers: 4, version: "1.7", config: "bootstrap_expect = 3" });
  for (const message of ["servers is 4", 'version is "1.7"', "config sets bootstrap_expect"])
    expect(bad.text).toContain(message);

  const late = await cluster.attempt("up", { late: { servers: 2.5 } });
  expect(late.text).toContain("servers is 2.5");

  expect([taken.ok, bad.ok, late.ok]).toEqual([false, false, false]);
  expect(cluster.pids()).toEqual(pids);
  const children = (all: typeof state) =>
    Object.fromEntries(
      all.filter(({ type }) => type.includes("dynamic")).map(({ urn, inputs }) => [urn, inputs.servers]),
    );
  expect(children(await cluster.stack.resources())).toEqual(children(state));
});

test.concurrent("a member that holds another cluster's data stops the rollout", async (context) => {
  const shared = { ca: await createAuthority("Shared"), token: randomUUID() };
  const [ours, theirs] = await Promise.all([
    LocalCluster.declare(context, "consul", shared),
    LocalCluster.declare(context, "consul", { ...shared, servers: 1 }),
  ]);
  await Promise.all([ours.up(), theirs.up()]);
  await theirs.kill("consul-0");
  await ours.kill("consul-0");
  const data = join(ours.home, "consul-0/data");
  rmSync(data, { recursive: true });
  cpSync(join(theirs.home, "consul-0/data"), data, { recursive: true });

  const before = ours.pids();
  const marked = await ours.attempt("up", { restart: "1" });
  expect(marked.ok).toBe(false);
  expect(marked.text).toContain("consul-0 holds another cluster's data");
  expect(ours.pids()).toEqual(before);

  // Data from before there were marks shows whose it is only once its server runs.
  rmSync(join(data, CLUSTER_MARK));
  rmSync(join(ours.home, "consul-0/data-marked"));
  const refused = await ours.attempt("up", { restart: "1" });
  expect(refused.ok).toBe(false);
  expect(refused.text).toMatch(/consul-0.* answered for another cluster/);
  expect(ours.pids()).toMatchObject(before);
});
