/** The scripts that run as a platform starts and stops a server, against replies that no quick cluster gives. */
import { once } from "node:events";
import { mkdtempSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { createServer } from "node:http";
import { tmpdir } from "node:os";
import { join } from "node:path";
import execa from "execa";
import { expect, onTestFinished, test } from "vitest";
import { consul } from "../../../components/systems/consul";
import { searchHooks } from "../../../components/systems/search/hooks";

/** Runs a hook. `program` is shell that stands in for Consul. Gives the exit status, and the calls that it got. */
async function run(script: string, member: string, port: number, program = "") {
  const folder = mkdtempSync(join(tmpdir(), "quorum-"));
  onTestFinished(() => rmSync(folder, { recursive: true }));
  const files = {
    hook: script,
    "hook-token": "TOKEN",
    calls: "",
    consul: `#!/bin/sh\necho "$*" >>${folder}/calls\n${program}`,
  };
  for (const [name, text] of Object.entries(files)) writeFileSync(join(folder, name), text, { mode: 0o755 });
  const env = { PATH: `${folder}:${process.env.PATH}` };
  const { exitCode } = await execa("sh", [join(folder, "hook"), member, String(port)], {
    env,
    reject: false,
  });
  return { exitCode, calls: readFileSync(join(folder, "calls"), "utf8") };
}

const PEERS = `Node ID Address State Voter RaftProtocol
c-1 a 10.0.0.1:8300 follower true 3
c-10 b 10.0.0.2:8300 leader true 3`;

const hooks = (version: string) => consul.hooks({ version, tls: true } as any);

const answering = (applied: number) => `case "$1 $CONSUL_HTTP_ADDR" in
  operator*) echo '${PEERS}' ;;
  "info https://10.0.0.2:8501") printf '\tcommit_index = 9000\n' ;;
  info*) printf '\tapplied_index = ${applied}\n\tcommit_index = ${applied}\n' ;;
esac`;

test.for([
  ["far behind the leader", 1, answering(5000)],
  ["caught up", 0, answering(8990)],
  ["without a leader", 1, "echo 'Unexpected response code: 500 (No cluster leader)' >&2; exit 1"],
  ["whose image lacks a command", 0, "exit 127"],
  ["that turns the token away", 0, "echo 'Unexpected response code: 403 (ACL not found)' >&2; exit 1"],
] as const)("the start of a server %s ends with %i", async ([, exitCode, program]) => {
  expect(await run(hooks("1.21.4").started, "c-1", 8501, program)).toMatchObject({ exitCode });
});

test("only a leader hands over, and only from Consul 1.15", async () => {
  const transfers = async (version: string, member: string) =>
    (await run(hooks(version).stopping, member, 8501, answering(9000))).calls.includes("transfer-leader");
  expect(await transfers("1.15.2", "c-10")).toBe(true);
  expect(await transfers("1.15.2", "c-1")).toBe(false);
  expect(await transfers("1.14.11", "c-10")).toBe(false);
});

test.for([
  [1, 408, '{"status":"yellow","timed_out":true}'],
  [1, 503, '{"error":{"type":"cluster_manager_not_discovered_exception"}}'],
  [1, 200, '{"timed_out":false,"number_of_in_flight_fetch":2}'],
  [0, 200, '{"status":"yellow","timed_out":false,"number_of_in_flight_fetch":0}'],
  [0, 401, "Unauthorized"],
] as const)("the start of a search node ends with %i after %i %s", async ([exitCode, status, body]) => {
  const server = createServer((_, response) => response.writeHead(status).end(body)).listen(0, "127.0.0.1");
  await once(server, "listening");
  const { port } = server.address() as any;
  const { started } = searchHooks("opensearch", false);
  expect(await run(started, "s-0", port)).toMatchObject({ exitCode });
  await once(server.close(), "close");
  expect(await run(started, "s-0", port)).toMatchObject({ exitCode: 1 });
});
