/** The scripts that Run Command carries, run by a real shell against a server on loopback. */
import { execFile } from "node:child_process";
import { once } from "node:events";
import { mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { createServer } from "node:http";
import type { AddressInfo } from "node:net";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { text } from "node:stream/consumers";
import { promisify } from "node:util";
import fc from "fast-check";
import { afterAll, beforeAll, beforeEach, expect, test } from "vitest";
import { Relay } from "../../components/platforms/aws/runtime/relay";
import { OutputTooLong } from "../../components/platforms/aws/runtime/run-command";

const secrets = {
  token: "0b9f6a3e-1111-4222-8333-944455556666",
  recoveryToken: "7c1d2e4f-aaaa-4bbb-8ccc-9dddeeeeffff",
};
const directory = mkdtempSync(join(tmpdir(), "quorum-"));
const server = createServer(async (request, response) => {
  if (request.url === "/silent") return;
  response.statusCode = request.url === "/denied" ? 403 : 200;
  response.end([request.method, request.headers["x-token"], await text(request)].join("|"));
});
let origin: string;
let kept: { script: string; stdout: string }[];

async function run(script: string) {
  const { stdout } = await promisify(execFile)("bash", ["-c", script], {
    env: { LC_ALL: "C", PATH: "/usr/bin" },
  });
  kept.push({ script, stdout });
  return stdout;
}

function relay(runner = run, to = origin) {
  const made = new Relay(runner, { secrets }, directory);
  return { request: (request: Parameters<Relay["request"]>[1]) => made.request(to, request) };
}
const get = (path: string, timeoutMs = 30_000) => ({ method: "GET" as const, path, headers: {}, timeoutMs });

beforeAll(async () => {
  for (const [name, value] of Object.entries(secrets)) writeFileSync(join(directory, name), value);
  await once(server.listen(0, "127.0.0.1"), "listening");
  origin = `http://127.0.0.1:${(server.address() as AddressInfo).port}`;
});
beforeEach(() => void (kept = []));
afterAll(() => {
  server.closeAllConnections();
  server.close();
  rmSync(directory, { recursive: true });
});

test("any body arrives unchanged, and neither the script nor its output holds a token", async () => {
  const awkward = [
    "'",
    '"',
    "\\",
    "\n",
    "\r",
    "$(id)",
    "`id`",
    "{{ssm:x}}",
    "{{{",
    "@file",
    "%s",
    "é☃",
    "&",
    " ",
  ];
  const body = fc.array(fc.oneof(fc.string(), fc.constantFrom(...awkward, ...Object.values(secrets))));
  const property = fc.asyncProperty(fc.array(body, { minLength: 1, maxLength: 4 }), async (bodies) => {
    const shared = relay();
    const headers = { "X-Token": secrets.recoveryToken };
    const replies = bodies.map((parts) =>
      shared.request({ ...get("/"), method: "PUT", headers, body: parts.join("") }),
    );
    expect(await Promise.all(replies)).toEqual(
      bodies.map((parts) => ({ status: 200, body: `PUT|${secrets.recoveryToken}|${parts.join("")}` })),
    );
  });
  await fc.assert(property, { seed: 4, numRuns: 25 });
  expect(kept).toHaveLength(25);
  expect(kept.filter(({ script }) => script.includes("{{"))).toEqual([]);
  for (const token of Object.values(secrets)) expect(JSON.stringify(kept)).not.toContain(token);
});

test("calls in one batch succeed and fail apart", async () => {
  const shared = relay();
  const [denied, silent] = await Promise.allSettled([
    shared.request(get("/denied")),
    shared.request(get("/silent", 300)),
  ]);
  expect(denied).toMatchObject({ value: { status: 403, body: "GET||" } });
  expect(silent).toMatchObject({ reason: { message: expect.stringContaining("timed out") } });
  expect(kept).toHaveLength(1);
});

test("a server that is down is an error, not a reply", async () => {
  const closed = createServer();
  await once(closed.listen(0, "127.0.0.1"), "listening");
  const { port } = closed.address() as AddressInfo;
  await once(closed.close(), "close");
  await expect(relay(run, `http://127.0.0.1:${port}`).request(get("/"))).rejects.toThrow(/Failed to connect/);
});

test("reads whose replies do not fit together are sent apart, and writes are never sent twice", async () => {
  const narrow = async (script: string) => {
    const output = await run(script);
    if (output.split("\0").length > 2) throw new OutputTooLong("too long");
    return output;
  };
  const shared = relay(narrow);
  expect(await Promise.all([shared.request(get("/")), shared.request(get("/denied"))])).toMatchObject([
    { status: 200 },
    { status: 403 },
  ]);
  kept = [];
  const mixed = await Promise.allSettled([
    shared.request(get("/")),
    shared.request({ ...get("/"), method: "PUT" }),
  ]);
  expect(mixed.map(({ status }) => status)).toEqual(["rejected", "rejected"]);
  expect(kept).toHaveLength(1);
});
