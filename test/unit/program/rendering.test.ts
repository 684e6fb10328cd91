import { beforeAll, expect, test } from "vitest";
import { ConsulCluster, local, NomadCluster, rolloutOf, useMocks, valueOf } from "../../support/mocks";

beforeAll(() => useMocks());

async function render(Cluster: any, args: object) {
  const { template, revision } = await rolloutOf(Cluster, args);
  const { secretFiles, placements } = template;
  const { "15-unrolled.json": _, ...files } = template.files;
  const [agent, secrets, member] = [
    files["10-agent.json"],
    secretFiles["40-secrets.json"],
    placements[0],
  ].map((text) => JSON.parse(text));
  return { revision, agent, secrets, member, open: JSON.stringify([files, placements]) };
}

test.for([
  ["1.7.3", "ui", "master", false, "grpc"],
  ["1.9.17", "ui_config", "master", false, "grpc"],
  ["1.11.0", "ui_config", "initial_management", false, "grpc"],
  ["1.12.0-beta1", "ui_config", "initial_management", true, "grpc"],
  ["1.14.0", "ui_config", "initial_management", true, "grpc_tls"],
  ["2.0.1", "ui_config", "initial_management", true, "grpc_tls"],
  ["3.5.0", "ui_config", "initial_management", true, "grpc_tls"],
] as const)("Consul %s gets the keys of its time", async ([version, ui, token, tlsBlock, grpc]) => {
  const { agent, secrets, member } = await render(ConsulCluster, { version });
  expect(Object.keys(agent).filter((key) => key.startsWith("ui"))).toEqual([ui]);
  expect(secrets.acl.tokens[token]).toBe("TOKEN");
  expect(agent.tls?.internal_rpc.verify_server_hostname).toBe(tlsBlock || undefined);
  expect(agent.verify_server_hostname).toBe(!tlsBlock || undefined);
  expect((tlsBlock ? member.tls.defaults : member).key_file).toBe(
    "/srv/test-0123abcd/test-0/config/server-key.pem",
  );
  expect(member.ports).toMatchObject({ http: -1, https: 17_000, grpc: -1, [grpc]: 17_004 });
});

test("Nomad gets Raft protocol 3, its region, and no joining through Consul", async () => {
  const { agent } = await render(NomadCluster, { version: "1.2.6", acl: false, region: "eu" });
  expect(agent).toMatchObject({
    region: "eu",
    server: { raft_protocol: 3 },
    consul: { server_auto_join: false },
  });
});

test.for([ConsulCluster, NomadCluster])(
  "a revision holds no count, and its open files no secret",
  async (Cluster) => {
    const args = { version: "1.11.3+ent", license: "LICENCE" };
    const three = await render(Cluster, args);
    expect(await render(Cluster, { ...args, servers: 7 })).toEqual(three);
    expect(three.open).toContain("license.hclic");
    expect(three.open).not.toMatch(/bootstrap|TOKEN|GOSSIP|KEY|LICENCE/);
  },
);

const unrolled = async (Cluster: any, args: object) =>
  JSON.parse((await rolloutOf(Cluster, args)).template.files["15-unrolled.json"] ?? "{}");

test("a Nomad server starts with autopilot's settings, and a change to them restarts nobody", async () => {
  const args = {
    version: "1.11.3",
    servers: 5,
    autopilot: { cleanupDeadServers: false, maxTrailingLogs: 9 },
  };
  expect((await unrolled(NomadCluster, args)).autopilot).toEqual({
    cleanup_dead_servers: false,
    last_contact_threshold: "200ms",
    max_trailing_logs: 9,
    server_stabilization_time: "10s",
    min_quorum: 5,
    disable_upgrade_migration: true,
  });
  expect(await render(NomadCluster, args)).toEqual(await render(NomadCluster, { version: "1.11.3" }));
});

test.for([
  ["1.15.2", {}],
  ["1.15.3", { server_rejoin_age_max: "876000h" }],
  ["2.0.3", { server_rejoin_age_max: "876000h" }],
] as const)("Consul %s starts however long it was off", async ([version, settings]) => {
  expect(await unrolled(ConsulCluster, { version })).toEqual(settings);
});

test("Nomad's log store is fixed wherever members keep their disks", async () => {
  const backend = async (config: string, traits = {}) => {
    const platform = { ...local({ directory: "/srv" }), ...traits };
    const { nodes } = new NomadCluster("test", { platform, version: "2.0.5", config });
    return (await valueOf<any>(nodes.guard.fixed))["server.raft_logstore.backend in config"];
  };
  const wal = 'server { raft_logstore { backend = "wal" } }';
  expect(await backend("")).toBe("boltdb");
  expect(await backend(wal.replace("wal", "boltdb"))).toBe("boltdb");
  expect(await backend(wal)).toBe("wal");
  expect(await backend(wal, { replacesDisks: true })).toBeUndefined();
});
