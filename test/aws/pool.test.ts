/** Nomad with Consul, a node pool and a secondary datacenter, all reached through Run Command. */
import { join } from "node:path";
import { gunzipSync } from "node:zlib";
import { expect, test } from "vitest";
import { Service, webJob } from "../agents/service";
import { actions, consul, nomad, pool } from "../agents/site";
import { expectFederated, restoreFrom } from "../recovery/state";
import { TestStack } from "../support/stack";
import { autoScaling, commandHistory, ec2, isCore, network, OWN_ADDRESS, ssm } from "./cloud";
import { caller, NOMAD_CLIENT } from "./workers";

const { vpcId, subnetIds } = network;
const platform = { vpcId, subnetIds, callers: [OWN_ADDRESS], peers: ["10.77.0.0/16"] };
const SERVERS = { deletionProtection: false, deleteData: true, stepTimeoutSec: 400 };

async function deploy(components: object) {
  const stack = await TestStack.create(join(__dirname, "../agents/program.cjs"), {
    AWS_ACCESS_KEY_ID: "pool",
  });
  const up = (change: object = {}) =>
    stack.up({ kind: "aws", platform, components: { ...components, ...change } });
  return { stack, up };
}

test.skipIf(isCore)(
  "workers join by tag, and are replaced under a running job",
  { timeout: 1_800_000 },
  async (context) => {
    const workers = pool({
      nomad: "@nomad",
      size: 2,
      batchSize: 2,
      nomadConfig: NOMAD_CLIENT,
      stepTimeoutSec: 400,
    });
    const servers = consul({ version: "1.14.11", ...SERVERS });
    // With such rare heartbeats, a worker learns of a new server only if the rollout waits for that.
    const config = { server: { min_heartbeat_ttl: "30s" } };
    // Its Consul agent shares the server's volume and address.
    const scheduling = nomad({
      version: "1.11.3",
      consul: "@consul",
      config,
      ...SERVERS,
      platform: { dataVolume: {} },
    });
    const { stack, up } = await deploy({ consul: servers, nomad: scheduling, workers });
    context.onTestFinished(() => stack.dispose(), 600_000);
    const { outputs } = await up();
    const [catalog, scheduler] = [caller(outputs.consul), caller(outputs.nomad)];
    expect(outputs.workers.agentAddress).toBe("https://127.0.0.1:8501");
    expect(new Set(outputs.workers.workers.map((worker: any) => worker.zone)).size).toBe(2);

    // The service registers only if Consul's servers can fetch Nomad's keys through the security groups.
    await scheduler("PUT", "/v1/jobs", webJob("web", 2));
    const web = new Service(catalog, "web");
    await web.reach(2);
    web.watch();
    // The newcomer can join only if the running agents have moved to the key that it starts with.
    const rotated = { consul: { ...servers, rotate: { gossipKey: 1 } } };
    const rolled = await up({ ...rotated, workers: { ...workers, size: 1, restart: 1 } }).finally(() =>
      web.stop(),
    );
    expect(actions(rolled.text).filter((line) => !line.endsWith("done"))[0]).toBe("workers: add 1 worker");
    const [{ name }] = rolled.outputs.workers.workers;
    expect(await web.reach(2)).toEqual([name, name]);
    expect(web.fewest).toBeGreaterThan(0);
    expect((await scheduler("GET", "/v1/nodes")).map((node: any) => node.Name)).toEqual([name]);
    const group = `quorum-${name.replace(/-i-\w+$/, "")}`;
    const { AutoScalingGroups } = await autoScaling.describeAutoScalingGroups({
      AutoScalingGroupNames: [group],
    });
    expect(AutoScalingGroups).toMatchObject([{ DesiredCapacity: 1 }]);

    const unpack = (text: string) => String(gunzipSync(Buffer.from(text, "base64")));
    const { Parameter } = await ssm.getParameter({
      Name: `/pulumi-quorum/${group}/secrets`,
      WithDecryption: true,
    });
    const held = unpack(Parameter!.Value!);
    const tokens = held.match(/[0-9a-f]{8}-[0-9a-f-]{27}/g)!;
    expect(new Set(tokens).size).toBe(3);
    for (const token of [outputs.consul.token, outputs.nomad.token]) expect(held).not.toContain(token);
    const keys = [outputs, rolled.outputs].map((each) => each.consul.connection.wiring.gossipKey);
    expect(new Set(keys).size).toBe(2);
    const kept = (await commandHistory()).map(
      ({ Text, StandardOutputContent: output }) => Text + (output && unpack(output)),
    );
    expect(kept.filter((text) => [...tokens, ...keys].some((secret) => text.includes(secret)))).toEqual([]);

    Object.assign(scheduling, { restart: 1 });
    const renewed = await up({ ...rotated, workers: { ...workers, size: 1, restart: 1 } });
    expect(renewed.text).toContain("wait for every client to know a server other than");
    await caller(renewed.outputs.nomad)("PUT", "/v1/jobs", webJob("other", 1));
    expect(await new Service(catalog, "other").reach(1)).toEqual([name]);

    // Nomad's Consul agents and the worker move, and the last of them has the Consul server replaced once more.
    Object.assign(rotated.consul.rotate, { ca: 1, token: 1 });
    const moved = await up({ ...rotated, workers: { ...workers, size: 1, restart: 1 } });
    expect(moved.steps.slice(moved.steps.findIndex((step) => step.startsWith("retire")))).toContain(
      "record that no member trusts the old CA",
    );
    expect(await new Service(caller(moved.outputs.consul), "web").reach(2)).toEqual(
      Array(2).fill(moved.outputs.workers.workers[0].name),
    );

    // Every server gets a new address, which the old worker never learns.
    const restore = (name: string) => restoreFrom(moved.outputs[name], stack.directory, name);
    const restored = {
      consul: { ...rotated.consul, ...(await restore("consul")) },
      nomad: { ...scheduling, ...(await restore("nomad")) },
    };
    const last = (await up({ ...restored, workers: { ...workers, size: 1, restart: 1 } })).outputs;
    expect(last.workers.workers).not.toEqual(moved.outputs.workers.workers);
    await expect
      .poll(() => new Service(caller(last.consul), "web").copies(), { timeout: 120_000, interval: 1000 })
      .toEqual(Array(2).fill(last.workers.workers[0].name));

    await up({ ...restored, workers: undefined });
    const Filters = [{ Name: "tag:pulumi-quorum:cluster", Values: [group] }];
    // The disks of those that were replaced are gone. That of the last one outlives the pool.
    expect((await ec2.describeVolumes({ Filters })).Volumes).toHaveLength(1);
    expect((await ssm.getParametersByPath({ Path: `/pulumi-quorum/${group}` })).Parameters).toEqual([]);
  },
);

test.skipIf(isCore)(
  "a secondary datacenter and a second region find their primaries by tag, also after a restore",
  async (context) => {
    const components = {
      consul: consul({ version: "1.7.3", ...SERVERS }),
      west: consul({ version: "1.7.3", datacenter: "west", primary: "@consul", ...SERVERS }),
      nomad: nomad({ version: "1.11.3", ...SERVERS }),
      eu: nomad({ version: "1.11.3", region: "eu", primary: "@nomad", ...SERVERS }),
    };
    const { stack, up } = await deploy(components);
    context.onTestFinished(() => stack.dispose(), 600_000);
    const { outputs } = await up();
    await caller(outputs.consul)("PUT", "/v1/kv/across?dc=west", 1);
    expect(await caller(outputs.west)("GET", "/v1/kv/across?raw")).toBe(1);
    expect(await caller(outputs.eu)("GET", "/v1/nodes?region=global")).toEqual([]);

    for (const name of ["consul", "nomad"] as const)
      Object.assign(components[name], await restoreFrom(outputs[name], stack.directory, name));
    const restored = (await up()).outputs;
    await expectFederated(restored.consul, restored.west);
    await expectFederated(restored.nomad, restored.eu);
  },
);
