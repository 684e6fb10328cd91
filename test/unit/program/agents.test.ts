import { type ChildProcess, fork } from "node:child_process";
import { once } from "node:events";
import { join } from "node:path";
import { afterAll, beforeAll, expect, test } from "vitest";
import { userDataOf } from "../../support/user-data";
import { expiryWarning } from "../../../components/program/pool/grant-connection";

let child: ChildProcess;
beforeAll(() => void (child = fork(join(__dirname, "agents-program.cjs"), { execArgv: [], silent: true })));
afterAll(() => void child.kill());

const AWS = {
  vpcId: "vpc-0123456789abcdef0",
  subnetIds: ["a", "b", "c"].map((zone) => `subnet-0123456789abcdef${zone}`),
  region: "eu-west-1",
};
const PLATFORMS: Record<string, object> = { local: { directory: "/srv" }, aws: AWS, kubernetes: {} };
const ENTERPRISE = { version: "1.21.4+ent", license: "LICENSE" };

/** `change` is merged over a Consul cluster, a Nomad cluster that uses it, and a pool. `null` drops one. */
async function declare(change: Record<string, any> = {}, kind = "local", more = {}) {
  const { consul, nomad, pool, ...others } = change;
  const all = {
    consul: consul !== null && { type: "ConsulCluster", version: "1.21.4", ...consul },
    nomad: nomad !== null && { type: "NomadCluster", version: "1.10.5", consul: "@consul", ...nomad },
    ...others,
    pool: pool !== null && { type: "NodePool", nomad: "@nomad", ...pool },
  };
  child.send({
    ...more,
    kind,
    platform: PLATFORMS[kind],
    components: Object.fromEntries(Object.entries(all).filter(([, args]) => args)),
  });
  return (await once(child, "message"))[0];
}

const agentsOf = ({ resources }: any) =>
  Object.fromEntries(
    resources["PoolRollout pool-rollout"].template.agents.map((agent: any) => [agent.program, agent]),
  );
const partition = (args = {}) => ({ type: "AdminPartition", consul: "@consul", ...args });
const grant = (args = {}) => ({ type: "NodePoolGrant", nomad: "@nomad", ...args });
const granted = (args = {}) => ({ nomad: undefined, grant: "@payments", ...args });
const second = (type: string, args: object) => ({
  type,
  version: type === "ConsulCluster" ? "1.21.4" : "1.10.5",
  platform: { basePort: 18_000 },
  ...args,
});

const REACHABLE = { platform: { memberLoadBalancer: { sourceRanges: ["10.0.0.0/8"] } } };

const SECONDARY = second("ConsulCluster", { ...ENTERPRISE, primary: "@consul", datacenter: "west" });

test.each<[string, Record<string, any>, string?]>([
  [
    'adminPartition is "a", but consul is a secondary datacenter',
    { consul: ENTERPRISE, west: SECONDARY, pool: { nomad: undefined, consul: "@west", adminPartition: "a" } },
  ],
  [
    'name is "a", but consul is a secondary datacenter',
    { consul: ENTERPRISE, west: SECONDARY, a: partition({ consul: "@west" }) },
  ],
  ["nomad is set, but with a grant", { payments: grant(), pool: { grant: "@payments" } }],
  ["nodePool is set, but with a grant", { payments: grant(), pool: granted({ nodePool: "a" }) }],
  ["grant is a cluster's connection", { pool: granted({ grant: "@nomad.connection" }) }],
  ["grant is not a grant", { pool: granted({ grant: '{"wiring": ' }) }],
  ["grant comes from a later", { pool: granted({ grant: { wiring: { grantFormat: 2 } } }) }],
  ["nomad is not a cluster", { payments: grant(), pool: { nomad: "@payments.connection" } }],
  ["it would grant nothing", { payments: grant({ nomad: undefined }) }],
  ["nomad has no ACLs, so nothing would limit", { nomad: { acl: false }, payments: grant() }],
  ["is not a namespace's name", { payments: grant({ namespaces: ['a" { policy = "write'] }) }],
  ["but that cluster speaks https", { payments: grant({ addresses: { nomad: "http://127.0.0.1:1" } }) }],
  ["grant is for Nomad clients", { payments: grant(), pool: granted() }, "kubernetes"],
  [
    'adminPartition is "staging", but Community Consul has no admin partitions',
    { pool: { adminPartition: "staging" } },
  ],
  [
    "predates admin partitions; use 1.11.0",
    { consul: { ...ENTERPRISE, version: "1.10.12+ent" }, pool: { adminPartition: "a" } },
  ],
  [
    "predates admin partitions; use 1.11.0",
    { consul: ENTERPRISE, pool: { adminPartition: "a", consulVersion: "1.10.12+ent" } },
  ],
  ["has no licence here", { consul: { version: "1.9.17+ent" }, pool: { adminPartition: "a" } }],
  ["license is missing", { consul: { version: "1.21.4+ent" }, pool: { adminPartition: "a" } }],
  ["rejects as an admin partition's name", { consul: ENTERPRISE, pool: { adminPartition: "9_lives" } }],
  ['adminPartition is "all", which Nomad reserves', { consul: ENTERPRISE, pool: { adminPartition: "all" } }],
  ['servers always live in "default"', { consul: { ...ENTERPRISE, adminPartition: "staging" } }],
  [
    "servers always live in the admin partition",
    { consul: { ...ENTERPRISE, config: 'partition = "staging"' } },
  ],
  ["a worker is never a server", { pool: { consulConfig: { server: true } } }],
  [
    "sets partition, which the component owns; use adminPartition",
    { pool: { consulConfig: 'partition = "a"' } },
  ],
  [
    'CONSUL_PARTITION in env is "default", but the Consul agent is in "a"',
    { consul: ENTERPRISE, pool: { adminPartition: "a", env: { CONSUL_PARTITION: "default" } } },
  ],
  [
    'CONSUL_PARTITION in env is "a", but the Consul agent is in "default"',
    { pool: { env: { CONSUL_PARTITION: "a" } } },
  ],
  [
    'adminPartition makes the node pool "a"',
    { consul: ENTERPRISE, pool: { adminPartition: "a", nodePool: "b" } },
  ],
  ["nomadVersion is 1.11.3, but a client may not be newer", { pool: { nomadVersion: "v1.11.3" } }],
  ["consulVersion is 1.21.5, but a client may not be newer", { pool: { consulVersion: "1.21.5" } }],
  ["another edition; use 1.21.4+ent", { consul: ENTERPRISE, pool: { consulVersion: "1.21.4" } }],
  ["which Nomad 1.10.5 turns away", { pool: { nomadVersion: "1.5.6" } }],
  ["cannot log workloads in to Consul", { pool: { nomadVersion: "1.6.3" } }],
  ["use Consul 1.8.0 or later", { consul: { version: "1.7.3" } }],
  ["config sets consul.token", { nomad: { config: 'consul { token = "x" }' } }],
  ["the Nomad cluster has none", { nomad: { consul: undefined }, pool: { consul: "@consul" } }],
  ["consul and nomad are both missing", { pool: { nomad: undefined } }],
  ["nomad is a consul cluster", { pool: { nomad: "@consul.connection" } }],
  ["nomad is not a cluster", { pool: { nomad: "https://nomad.example.com" } }],
  [
    "nomadConfig is set, but the pool has no nomad",
    { pool: { nomad: undefined, consul: "@consul", nomadConfig: {} } },
  ],
  ["size is 1001, which is out of range", { pool: { size: 1001 } }],
  ["after holds something that is not a NodePool", { pool: { after: "@nomad" } }],
  ["env.A holds a line break", { pool: { env: { A: "x\ny" } } }],
  ["env holds a secret", { pool: { env: { TOKEN: "@consul.token" } } }],
  [
    'CONSUL_PARTITION in transform.daemonSet is "a"',
    {
      pool: {
        nomad: undefined,
        consul: "@consul",
        platform: { variable: { name: "CONSUL_PARTITION", value: "a" } },
      },
    },
    "kubernetes",
  ],
  ["runs only Consul agents", {}, "kubernetes"],
  ["or give those servers a memberLoadBalancer", { pool: { on: "aws", platform: AWS } }, "kubernetes"],
  [
    "whose agents listen on loopback",
    { consul: REACHABLE, nomad: REACHABLE, pool: { on: "local" } },
    "kubernetes",
  ],
  [
    "would keep the consul servers out",
    { consul: REACHABLE, nomad: REACHABLE, pool: { on: "aws", platform: AWS } },
    "kubernetes",
  ],
  ["but Nomad's images begin with 1.4.11, 1.5.7", { nomad: { version: "1.5.6" }, pool: null }, "kubernetes"],
  [
    "resources.limits.memory is 1Gi, which does not exceed the heap of 1024Mi",
    {
      pool: null,
      search: {
        type: "SearchCluster",
        product: "opensearch",
        version: "3.5.0",
        platform: { resources: { limits: { memory: "1Gi" } } },
      },
    },
    "kubernetes",
  ],
  ["has one agent on each node", { pool: { nomad: undefined, consul: "@consul", size: 3 } }, "kubernetes"],
  ['name is "staging", but Community Consul', { staging: partition() }],
  ['name is "default", which always exists', { consul: ENTERPRISE, staging: partition({ name: "Default" }) }],
  ["consul has no ACLs", { consul: { ...ENTERPRISE, acl: false }, staging: partition() }],
  ['policies has the name "admin"', { consul: ENTERPRISE, staging: partition({ policies: { admin: "" } }) }],
  [
    'datacenter is "dc1", and so is the primary\'s',
    { west: second("ConsulCluster", { primary: "@consul" }) },
  ],
  [
    'region is "global", and so is the primary\'s',
    { eu: second("NomadCluster", { primary: "@nomad.connection" }) },
  ],
  [
    "acl is false, but true in the primary",
    { west: second("ConsulCluster", { primary: "@consul", datacenter: "west", acl: false }) },
  ],
  [
    "token is set, but a cluster with a primary",
    { eu: second("NomadCluster", { primary: "@nomad", region: "eu", token: crypto.randomUUID() }) },
  ],
  [
    "peers is missing from aws()",
    { west: { type: "ConsulCluster", version: "1.21.4", primary: "@consul", datacenter: "west" } },
    "aws",
  ],
  [
    "workers.spot is set, but Nomad 1.4.14 cannot drain itself",
    {
      consul: null,
      nomad: { version: "1.4.14", consul: undefined },
      pool: { platform: { workers: { spot: true } } },
    },
    "aws",
  ],
  [
    "loadBalancer is false, but Consul's servers fetch",
    { nomad: { platform: { loadBalancer: false } } },
    "aws",
  ],
  [
    "give one in hostnames",
    { consul: { platform: { loadBalancer: false } }, nomad: null, pool: null },
    "aws",
  ],
  [
    "terminates workers without draining them",
    { pool: { platform: { transform: { workers: { group: { maxInstanceLifetime: 86_400 } } } } } },
    "aws",
  ],
])("refuses: %s", async (problem, change, kind) => {
  expect((await declare(change, kind)).problems.join("\n")).toContain(problem);
});

test.each([
  ["1.7.3", { attribute: "${attr.consul.partition}", value: "staging" }, undefined],
  ["1.7.2", { attribute: "${meta.consul_partition}", value: "staging" }, "staging"],
])("on Nomad %s, everything names one admin partition", async (version, constraint, variable) => {
  const result = await declare({
    consul: ENTERPRISE,
    nomad: { version },
    pool: { adminPartition: " Staging " },
  });
  const { consul, nomad } = agentsOf(result);
  expect(result.outputs.pool).toMatchObject({ constraint, nodePool: "staging", adminPartition: "staging" });
  expect(JSON.parse(consul.files["10-agent.json"]).partition).toBe("staging");
  expect(JSON.parse(nomad.files["10-agent.json"])).toMatchObject({
    client: {
      node_pool: "staging",
      server_join: { retry_join: expect.arrayContaining(["127.0.0.1:17101"]) },
    },
    consul: { client_auto_join: false },
  });
  expect(nomad.env.CONSUL_PARTITION).toBe(variable);
  const { grants } = result.resources["Grant pool-tokens"];
  expect(grants).toMatchObject({ partition: "staging", logins: [{ name: "pool-0123abcd" }] });
  expect(grants.tokens[0].rules).toBe(
    'partition "staging" {\n  node_prefix "pool-0123abcd-" { policy = "write" }\n' +
      '  namespace_prefix "" {\n    service_prefix "" { policy = "read" }\n  }\n}\n',
  );
});

test("only servers that may still serve old jobs can make tokens", async () => {
  const rules = async (version: string) =>
    JSON.stringify(
      Object.entries((await declare({ nomad: { version } })).resources)
        .filter(([name]) => name.startsWith("Grant"))
        .flatMap(([name, { grants }]: any) =>
          grants.tokens.some((token: any) => token.rules.includes("acl =")) ? [name] : [],
        ),
    );
  expect([await rules("1.9.7"), await rules("1.10.5")]).toEqual(['["Grant nomad-consul-tokens"]', "[]"]);
});

test("a connection does as well as the cluster, and input as users type it changes nothing", async () => {
  const revision = async (pool: object) =>
    (await declare({ pool })).resources["PoolRollout pool-rollout"].revision;
  const clean = await revision({ nomadConfig: { log_level: "warn" } });
  const typed = {
    nomad: "@nomad.connection",
    size: "7",
    nomadVersion: " V1.10.5",
    datacenter: "DC1",
    nomadConfig: 'log_level = "warn"\r\n',
  };
  expect(await revision(typed)).toBe(clean);
  expect(await revision({ nomadConfig: { log_level: "warn" }, restart: 1 })).not.toBe(clean);
});

test("a worker's user data holds no secret, and its env stays text", async () => {
  const { resources } = await declare({ consul: ENTERPRISE, pool: { env: { NOTE: '100% "$(id)"' } } }, "aws");
  const secrets = resources["Grant pool-tokens"].grants.tokens.map((token: any) => token.secret);
  for (const template of ["pool-workers", "nomad-servers"]) {
    const script = userDataOf(resources[`LaunchTemplate ${template}`].userData);
    for (const secret of [...secrets, "GOSSIP", "TOKEN", "LICENSE"]) expect(script).not.toContain(secret);
    expect(script.includes('Environment="NOTE=100%% \\"$(id)\\""')).toBe(template === "pool-workers");
  }
});

test("Enterprise tokens reach gateways in every admin partition, and a partition's own peerings", async () => {
  const rules = async (consul: object) => {
    const { resources } = await declare({ consul, ...("license" in consul && { staging: partition() }) });
    return [
      resources["Grant nomad-consul-tokens"].grants.tokens[1].rules,
      resources["AclPolicy staging-admin"]?.rules,
    ];
  };
  const [servers, admin] = await rules(ENTERPRISE);
  expect(servers).toContain(
    'partition_prefix "" {\n  mesh = "write"\n  namespace_prefix "" {\n    service_prefix "" { policy = "write" }\n  }\n}',
  );
  expect(admin).toMatch(/^partition "staging" {\n  mesh = "write"\n  peering = "write"/);
  expect((await rules({ ...ENTERPRISE, version: "1.12.9+ent" }))[1]).not.toContain("peering");
  expect((await rules({}))[0]).not.toContain("partition_prefix");
});

test.each(["local", "aws", "kubernetes"])(
  "on %s, a grant passes on nothing that only the servers hold",
  async (kind) => {
    const only = kind === "kubernetes" ? { nomad: undefined, consul: "@consul" } : { namespaces: ["shop"] };
    const { resources, outputs, problems } = await declare(
      { consul: ENTERPRISE, payments: grant({ adminPartition: "shop", ...only }), pool: granted() },
      kind,
    );
    expect(problems).toEqual([]);
    const pools = Object.entries(resources).filter(([name]) => name.includes(" pool-"));
    expect(JSON.stringify([outputs.payments.connection, pools])).not.toMatch(/"TOKEN"|CA KEY|RECOVERY/);
    const { label, clusters } = resources["PoolRollout pool-rollout"];
    expect(label).toBe("payments-0123abcd");
    expect(clusters.map(({ reach }: any) => reach.platform)).toEqual(clusters.map(() => "address"));
    const { tokens, logins } = resources["Grant payments-consul-tokens"].grants;
    expect(tokens[0].rules).toContain(`node_prefix "${label}-"`);
    if (kind === "kubernetes") return;
    expect(logins).toMatchObject([{ name: label }]);
    if (kind === "local") {
      const { consul } = JSON.parse(agentsOf({ resources }).nomad.files["16-consul.json"]);
      expect(consul.service_auth_method).toBe(label);
    }
    expect(resources["NomadGrant payments-nomad-token"].grant).toMatchObject({
      nodePool: "shop",
      rules: 'node { policy = "write" }\nnamespace "shop" { capabilities = ["read-job"] }\n',
    });
  },
);

test("a pool is warned in the last 90 days of its grant's certificates", () => {
  const end = "2031-06-01T00:00:00.000Z";
  expect(expiryWarning(end, Date.parse("2031-03-01"))).toBeUndefined();
  expect(expiryWarning(end, Date.parse("2031-03-04"))).toContain("end on 2031-06-01");
  expect(expiryWarning("", Date.now())).toBeUndefined();
});

test("a pool that has workers of its own cannot take a grant", async () => {
  const { problems } = await declare({ payments: grant(), pool: granted() }, "local", {
    labels: { "pool-guard": "pool" },
  });
  expect(problems.join()).toContain(
    "grant is for workers named payments-0123abcd-…, but this pool's are pool-…",
  );
});

test.each(["local", "aws", "kubernetes"])(
  "on %s, a rename changes the names of children and nothing else",
  async (kind) => {
    const components: Record<string, object> = {
      consul: ENTERPRISE,
      nomad: {},
      search: { type: "SearchCluster", product: "opensearch", version: "3.5.0" },
      payments: grant(),
      pool: kind === "kubernetes" ? { nomad: undefined, consul: "@consul" } : {},
    };
    const keys = Object.keys(components);
    const renamed = Object.fromEntries(
      keys.map((key) => [key, { ...components[key], as: `Renamed_${key}` }]),
    );
    const labels = Object.fromEntries(
      keys.flatMap((key) => ["guard", "ca", "label"].map((child) => [`Renamed_${key}-${child}`, key])),
    );
    const [before, after] = [await declare(components, kind), await declare(renamed, kind, { labels })];
    expect([before.problems, after.problems]).toEqual([[], []]);
    expect(JSON.stringify(before)).not.toContain("label-5c1e");
    // Pulumi carries an alias over to each child whose name starts with its parent's.
    expect(Object.keys(after.resources).filter((name) => !name.includes(" Renamed_"))).toEqual([]);
    // Only URNs may differ.
    const settled = ({ resources, outputs }: any) =>
      JSON.parse(JSON.stringify({ resources, outputs }).replaceAll(/(?<=::|"\w+ )Renamed_/g, ""));
    expect(settled(after)).toEqual(settled(before));
  },
);

test("a pool on AWS joins servers on Kubernetes at their load balancer, and lets them gossip back", async () => {
  const pool = { on: "aws", platform: { ...AWS, peers: ["10.8.0.0/16"] } };
  const { problems, resources } = await declare({ consul: REACHABLE, nomad: REACHABLE, pool }, "kubernetes");
  expect(problems).toEqual([]);
  expect(resources["SecurityGroup pool-workers"].ingress).toEqual(
    expect.arrayContaining([
      expect.objectContaining({ protocol: "udp", fromPort: 8301, cidrBlocks: ["10.8.0.0/16"], self: true }),
      expect.objectContaining({ protocol: "tcp", fromPort: 4646, securityGroups: [], self: true }),
    ]),
  );
  const { clusters } = resources["PoolRollout pool-rollout"];
  expect(clusters.map(({ reach }: any) => reach.platform)).toEqual(["kubernetes", "kubernetes"]);
  const onLocal = await declare(
    { consul: null, nomad: { ...REACHABLE, consul: undefined }, pool: { on: "local" } },
    "kubernetes",
  );
  expect(agentsOf(onLocal).nomad.files["10-agent.json"]).toContain('"join.example.net:4647"');
});

// A change to any value here replaces users' workers, or the resources that hold their credentials.
test.each(["local", "aws", "kubernetes"])("the URNs and revisions on %s", async (kind) => {
  const peers = kind === "aws" ? { peers: ["10.0.0.0/8"] } : {};
  const { urns, resources, problems } = await declare(
    {
      consul: { ...ENTERPRISE, platform: peers },
      west: {
        type: "ConsulCluster",
        ...ENTERPRISE,
        primary: "@consul",
        datacenter: "west",
        platform: kind === "local" ? { basePort: 18_000 } : peers,
      },
      staging: partition({ policies: { deploy: "" } }),
      pool: {
        adminPartition: "@staging",
        ...(kind === "kubernetes" && { nomad: undefined, consul: "@consul" }),
      },
    },
    kind,
  );
  expect(problems).toEqual([]);
  const added = urns.filter((urn: string) =>
    /NodePool|AdminPartition|::(nomad-(consul|keys)|west-replication)/.test(urn),
  );
  const revisions = ["Rollout nomad", "Rollout west", "PoolRollout pool"].map(
    (name) => resources[`${name}-rollout`].revision,
  );
  expect({
    urns: added.map((urn: string) => urn.replace("urn:pulumi:test::quorum::", "")),
    revisions,
  }).toMatchSnapshot();
});
