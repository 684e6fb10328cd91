/** The steps of docs/migration.md, from servers that this package did not configure. */
import { type ChildProcess, spawn } from "node:child_process";
import { randomBytes } from "node:crypto";
import { once } from "node:events";
import { readFileSync, rmSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import execa from "execa";
import { expect, test, vi } from "vitest";
import { obtainProgram } from "../../components/platforms/local/runtime/programs";
import { createAuthority, issueCertificate } from "../../components/resources/pki";
import { LocalCluster, moves } from "../local/cluster";
import { Api } from "../support/api";
import { CORE, ROOT } from "../support/stack";
import { expectFurnished, furnish } from "./state";

const guide = readFileSync(join(ROOT, "docs/migration.md"), "utf8");
const [saveConsul, saveNomad, packKeys] = [...guide.matchAll(/```sh\n(.*?)```/gs)].map(([, lines]) => lines);
const eventually = <Value>(probe: () => Promise<Value>) =>
  vi.waitFor(probe, { timeout: 90_000, interval: 500 });

const CONFIG = {
  consul: (port: number, tls: object, encrypt: string) => ({
    ...tls,
    encrypt,
    bind_addr: "127.0.0.1",
    verify_outgoing: true,
    verify_server_hostname: true,
    acl: { enabled: true, default_policy: "deny" },
    ports: { http: -1, dns: -1, https: port, server: port + 1, serf_lan: port + 2, serf_wan: -1 },
    server: true,
    bootstrap_expect: 1,
  }),
  nomad: (port: number, tls: object, encrypt: string) => ({
    tls: { ...tls, http: true, rpc: true },
    bind_addr: "127.0.0.1",
    advertise: { http: "127.0.0.1", rpc: "127.0.0.1", serf: "127.0.0.1" },
    acl: { enabled: true },
    consul: { server_auto_join: false, client_auto_join: false, auto_advertise: false },
    ports: { http: port, rpc: port + 1, serf: port + 2 },
    server: { enabled: true, bootstrap_expect: 1, encrypt },
  }),
};

async function stop(agent: ChildProcess) {
  if (agent.exitCode === null && agent.signalCode === null && agent.kill("SIGKILL"))
    await once(agent, "exit");
}

test.skipIf(CORE).concurrent.for([
  { system: "consul", version: "1.7.3", name: "server.dc1.consul", commands: [saveConsul] },
  { system: "nomad", version: "1.7.7", name: "server.global.nomad", commands: [saveNomad, packKeys] },
] as const)("$system moves here by snapshot", async ({ system, version, name, commands }, context) => {
  const [ca, gossipKey] = [await createAuthority("Old CA"), randomBytes(32).toString("base64")];
  const cluster = await LocalCluster.declare(context, system, {
    version,
    fromSnapshot: "old.snap",
    ca,
    gossipKey,
  });
  const cwd = cluster.stack.directory;
  const file = (path: string, text: string) => (writeFileSync(join(cwd, path), text), join(cwd, path));
  const pair = await issueCertificate(ca, [name, "127.0.0.1"]);
  const tls = {
    ca_file: file("ca.pem", ca.certificate),
    cert_file: file("cert.pem", pair.certificate),
    key_file: file("key.pem", pair.privateKey),
  };
  const program = await obtainProgram(system, version);
  const start = (folder: string, config: object) => {
    const path = file(
      `${folder}.json`,
      JSON.stringify({ ...config, data_dir: join(cwd, folder), disable_update_check: true }),
    );
    const agent = spawn(
      program,
      ["agent", system === "consul" ? `-config-file=${path}` : `-config=${path}`],
      { stdio: "ignore" },
    );
    context.onTestFinished(() => stop(agent));
    return agent;
  };

  const port = cluster.args.basePort + 90;
  const address = `https://127.0.0.1:${port}`;
  const server = start("old", CONFIG[system](port, tls, gossipKey));
  const old = new Api(system, { token: "", caCertificate: ca.certificate });
  context.onTestFinished(() => old.close());
  old.access.token = (await eventually(() => old.call(address, "PUT", "/v1/acl/bootstrap"))).SecretID;
  const reader = await furnish(old, address);

  const { token } = old.access;
  const env = {
    PATH: `${dirname(program)}:${process.env.PATH}`,
    CHECKPOINT_DISABLE: "1",
    DATA_DIR: join(cwd, "old"),
    ...(system === "consul"
      ? { CONSUL_HTTP_ADDR: address, CONSUL_HTTP_TOKEN: token, CONSUL_CACERT: tls.ca_file }
      : { NOMAD_ADDR: address, NOMAD_TOKEN: token, NOMAD_CACERT: tls.ca_file }),
  };
  for (const [index, command] of commands.entries()) {
    if (index > 0)
      expect((await cluster.attempt("preview")).text).toContain("old.snap.keys.tar does not exist");
    await execa("sh", ["-ec", command], { cwd, env });
  }
  await stop(server);

  expect((await cluster.attempt("preview")).plan).toEqual([
    `found a new cluster of 3 on ${version}, from old.snap`,
  ]);
  await cluster.up();
  await cluster.expectWhole(3);
  await expectFurnished(old, cluster.outputs.address, reader);
  expect(cluster.outputs.token).not.toBe(token);
  rmSync(join(cwd, "old.snap"));
  expect(moves((await cluster.up()).steps)).toEqual([]);
  if (system === "nomad") return;

  const config = CONFIG.consul(port, tls, gossipKey);
  const retry_join = [`127.0.0.1:${cluster.args.basePort + 2}`];
  start("agent", { ...config, node_name: "old-agent", server: false, bootstrap_expect: 0, retry_join });
  expect(await eventually(() => old.call(address, "GET", "/v1/kv/app/colour?raw", undefined, reader))).toBe(
    "green",
  );
});
