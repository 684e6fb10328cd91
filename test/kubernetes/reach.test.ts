/** Agents on a machine that can reach load balancers, but no pod and no cluster IP. */
import { chmodSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { afterAll, beforeAll, describe, expect, onTestFinished, test } from "vitest";
import { obtainProgram } from "../../components/platforms/local/runtime/programs";
import { CLIENT } from "../agents/site";
import versions from "./lab/versions.json";
import { CORE, Deployment, PATIENT } from "./support/deployment";
import { copyProgram, outsideMachine, serve } from "./support/elsewhere";
import { eventually } from "./support/namespace";

const memberLoadBalancer = { sourceRanges: ["10.0.0.0/8"] };
const autopilot = { serverStabilizationTimeSec: 2 };

describe.skipIf(CORE)("from outside Kubernetes", () => {
  let machine: Awaited<ReturnType<typeof outsideMachine>>;
  beforeAll(async () => void (machine = await outsideMachine()));
  afterAll(() => machine.stop());

  const balancers = async ({ namespace, outputs }: Deployment) => {
    const names = outputs.members.map(({ name }: any) => `${name}-lb`);
    const { items } = await namespace.get("services", ...names);
    return items.map(({ status }: any) => status.loadBalancer.ingress[0].ip).toSorted();
  };

  test("Nomad servers gain load balancers on day two, and a pool's client runs a job", async () => {
    const nomad = await Deployment.create("nomad", { version: versions.nomad.at(-1), autopilot });
    onTestFinished(() => nomad.dispose(), 300_000);
    nomad.stack.within = machine.within;
    chmodSync(nomad.stack.directory, 0o711);
    const pool = {
      kind: "local",
      platform: { directory: join(nomad.stack.directory, "machines") },
      size: 1,
      nomadConfig: CLIENT,
    };
    expect((await nomad.try("preview", { pool })).text).toContain(
      "or give those servers a memberLoadBalancer",
    );
    await nomad.up();
    const founders = await nomad.expectVoters(3);
    await nomad.up({ pool, platform: { memberLoadBalancer } });
    expect(await nomad.expectVoters(3)).toEqual(founders);

    const [server] = await nomad.addresses();
    await expect(machine.run("curl", "--max-time", "3", server)).rejects.toMatchObject({ exitCode: 7 });
    const task = {
      Name: "greet",
      Driver: "raw_exec",
      Config: { command: "/bin/echo", args: ["from outside"] },
    };
    const Job = {
      ID: "greet",
      Type: "batch",
      Datacenters: ["*"],
      TaskGroups: [{ Name: "greet", Tasks: [task] }],
    };
    await nomad.api.call(server, "PUT", "/v1/jobs", { Job });
    const id = await eventually(async () => {
      const [allocation] = await nomad.api.call(server, "GET", "/v1/job/greet/allocations");
      expect(allocation?.ClientStatus).toBe("complete");
      return allocation.ID;
    });
    expect(await nomad.api.text(server, `/v1/client/fs/cat/${id}?path=alloc/logs/greet.stdout.0`)).toBe(
      "from outside\n",
    );
    const { Members } = await nomad.api.call(server, "GET", "/v1/agent/members");
    expect(Members.map(({ Tags }: any) => Tags.rpc_addr).toSorted()).toEqual(await balancers(nomad));

    await nomad.up({ pool: undefined });
    await nomad.up({ platform: { memberLoadBalancer: undefined } });
    expect((await nomad.namespace.names("services")).filter((name) => /-(lb|join)$/.test(name))).toEqual([]);
  });

  test("a Consul agent joins by retryJoin, and stays through the restart of every server", async () => {
    const version = versions.consul.at(-1)!;
    const gossipKey = btoa("0123456789abcdef0123456789abcdef");
    const consul = await Deployment.create("consul", {
      version,
      gossipKey,
      autopilot,
      config: PATIENT,
      platform: { memberLoadBalancer },
    });
    onTestFinished(() => consul.dispose(), 300_000);
    await consul.up();
    const founders = await consul.expectVoters(3);
    const { retryJoin, caCertificate, token } = consul.outputs;
    const config = {
      node_name: "outside",
      data_dir: join(machine.folder, "data"),
      bind_addr: machine.address,
      disable_update_check: true,
      retry_join: retryJoin,
      encrypt: gossipKey,
      tls: {
        defaults: { ca_file: join(machine.folder, "ca"), verify_outgoing: true },
        internal_rpc: { verify_server_hostname: true },
      },
      auto_encrypt: { tls: true },
      acl: { enabled: true, tokens: { agent: token, default: token } },
    };
    writeFileSync(join(machine.folder, "ca"), caCertificate);
    writeFileSync(join(machine.folder, "agent.json"), JSON.stringify(config));
    const program = await copyProgram(await obtainProgram("consul", version), machine.folder);
    const agent = serve([program, "agent", `-config-file=${join(machine.folder, "agent.json")}`], machine);
    onTestFinished(async () => void (await agent.stop()));

    const expectJoined = (key: string) =>
      eventually(async () => {
        await machine.run(program, "kv", "put", key, "1");
        const servers = (await machine.run(program, "members")).match(/[\d.]+(?=:8301 +alive +server)/g);
        expect(servers?.toSorted()).toEqual(await balancers(consul));
        const [check] = await consul.api.call(
          (await consul.addresses())[0],
          "GET",
          "/v1/health/node/outside",
        );
        expect(check.Status).toBe("passing");
      });
    await expectJoined("before");
    await consul.up({ restart: 1 });
    expect(await consul.expectVoters(3)).toEqual(founders);
    await expectJoined("after");

    const refused = await consul.try("preview", { platform: { memberLoadBalancer: undefined } });
    expect(refused.text).toContain("memberLoadBalancer was removed, but it decides each member's address");
  });
});
