/** The Nomad driver, on replies in the shapes that real servers give. */
import { expect, test } from "vitest";
import { ApiError } from "../../../../components/model/errors";
import type { Machine } from "../../../../components/model/machine";
import type { ApiRequest } from "../../../../components/rollout/backend";
import { lookUp } from "../../../../components/systems/hashicorp/admin-token";
import { connect } from "../../../../components/systems/nomad/driver";

const autopilot = {
  cleanupDeadServers: true,
  lastContactThresholdMs: 200,
  maxTrailingLogs: 250,
  serverStabilizationTimeSec: 10,
};

/** Members n0 to n2, of which n0 leads. `files` has the size that each started with, if not the present one. */
async function observe({
  servers = 3,
  stored = servers,
  files = {} as Record<string, number>,
  forgetful = [] as string[],
  retired = {} as Record<string, string>,
}: Record<string, any>) {
  const names = ["n0", "n1", "n2"];
  const settings = { CleanupDeadServers: true, MaxTrailingLogs: 250, DisableUpgradeMigration: true };
  const reply = (name: string, path: string) => {
    if (path === "/v1/operator/raft/configuration")
      return { Servers: names.map((ID) => ({ ID, Node: `${ID}.global`, Address: ID, Voter: true })) };
    if (path.startsWith("/v1/operator/autopilot"))
      return {
        ...settings,
        MinQuorum: stored,
        LastContactThreshold: "200ms",
        ServerStabilizationTime: "10s",
      };
    if (path === "/v1/agent/members") {
      const all = [...names.map((each) => [each, "alive"]), ...Object.entries(retired)];
      return {
        Members: all.map(([each, Status]) => ({
          Name: `${each}.global`,
          Status,
          Tags: { region: "global" },
        })),
      };
    }
    const timing = { LastContactThreshold: 2e8, ServerStabilizationTime: 1e10 };
    return {
      config: { Autopilot: { ...settings, ...timing, MinQuorum: files[name] ?? servers } },
      member: { Tags: { id: name, build: "1.11.3" } },
      stats: {
        nomad: { leader_addr: "n0" },
        raft: { state: name === "n0" ? "Leader" : "Follower" },
        serf: {},
      },
    };
  };
  const writes: ApiRequest[] = [];
  const calls: string[] = [];
  const driver = connect({
    backend: {
      owns: (name) => /^n\d$/.test(name),
      listFiles: async () => [],
      writeFile: async () => undefined,
      async request({ name }, request) {
        if (request.method !== "GET") writes.push(request);
        calls.push(`${name} ${request.path}`);
        if (request.path.includes("pprof")) return { status: 403, body: "Permission denied" };
        if (request.path.endsWith("configuration?stale") && forgetful.includes(name))
          return { status: 500, body: "autopilot config not initialized yet" };
        return { status: 200, body: JSON.stringify(reply(name, request.path)) };
      },
    },
    access: { secrets: { token: "", recoveryToken: "" } },
    servers,
    formed: true,
    settings: { acl: false, autopilot, scope: "global" },
  });
  const template = { state: "running", revision: "", version: "1.11.3", blank: false } as const;
  const view = await driver.observe(
    names.map((name, ordinal): Machine => ({ name, ordinal, ...template, address: name, peerAddress: name })),
  );
  expect(view.obstacle).toBeUndefined();
  return { ...view, writes, calls };
}

test.for([
  ["a new size", { stored: 5 }],
  ["a server that has lost them, and started on another size", { forgetful: ["n1"], files: { n1: 1 } }],
] as const)("autopilot's settings are written to all, with no condition, for %s", async ([, cluster]) => {
  const { tasks, writes } = await observe(cluster);
  expect(tasks).toHaveLength(1);
  await tasks[0].run();
  expect(writes).toMatchObject([{ method: "PUT", path: "/v1/operator/autopilot/configuration" }]);
  expect(JSON.parse(writes[0].body!).MinQuorum).toBe(3);
});

test("a server that has the settings in its log or in its files is left alone", async () => {
  expect((await observe({ forgetful: ["n1"], files: { n2: 1 } })).tasks).toEqual([]);
});

test.for([
  ["alive", true],
  ["leaving", true],
  ["failed", false],
  ["left", false],
] as const)("with a retired server %s in gossip, growth waits: %s", async ([state, waits]) => {
  const { awaits } = await observe({ servers: 5, retired: { n3: state } });
  expect(awaits?.reuse).toEqual(waits ? expect.stringContaining("n3") : undefined);
});

test("the successor and each other server call one another before a transfer, which needs no answer to that", async () => {
  const { control, peers, calls } = await observe({});
  calls.length = 0;
  await control!.transfer!(peers[1]);
  expect(calls.map((call) => call.replace(/\/.*=/, "to "))).toEqual([
    "n0 to n1.global",
    "n1 to n0.global",
    "n2 to n1.global",
    "n1 to n2.global",
    "n0 to n1",
  ]);
  expect(calls.at(-1)).toContain("transfer-leadership");
});

test("an unknown token is told from a failure, in each of its forms", async () => {
  const answering = (status: number, text: string) =>
    lookUp(() => Promise.reject(new ApiError(status, text)), "x");
  expect(await answering(403, "Permission denied")).toBeUndefined();
  expect(await answering(404, "Supplied token does not exist")).toBeUndefined();
  await expect(answering(500, "No cluster leader")).rejects.toThrow("No cluster leader");
});
