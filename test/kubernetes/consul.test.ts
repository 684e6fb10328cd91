/** The life of one Consul cluster, set up as a user of the Helm chart would have it. Each test builds on the last. */
import { Agent, request } from "undici";
import { afterAll, beforeAll, expect, test } from "vitest";
import versions from "./lab/versions.json";
import { Deployment, PATIENT } from "./support/deployment";
import { eventually } from "./support/namespace";

let consul: Deployment;
let founders: string[];
let retired: string[];

beforeAll(async () => {
  consul = await Deployment.create("consul", {
    version: versions.consul[0],
    config: 'performance { raft_multiplier = 3 }\nnode_meta { note = "$(HOME) `id` @NAME@" }',
    autopilot: { serverStabilizationTimeSec: 2 },
    platform: { loadBalancer: {}, labels: { team: "infra" }, annotations: { "example.com/owner": "infra" } },
  });
});
afterAll(() => consul.dispose());

test("forms three voters, each at the address of its own Service", async () => {
  await consul.up();
  founders = await consul.expectVoters(3);
  const [first] = await consul.addresses();
  for (const peer of await consul.api.peers(first)) {
    const { spec } = await consul.namespace.get("service", peer.Node);
    expect(peer).toMatchObject({ Address: `${spec.clusterIP}:8300` });
  }
  expect(Object.keys((await consul.namespace.get("configmap", `${consul.name}-genesis`)).data)).toEqual([
    "epoch",
    "record.json",
  ]);
  expect(await consul.partition()).toBe(1000);
  expect((await consul.namespace.get("pdb", consul.name)).status.disruptionsAllowed).toBe(1);
  expect((await consul.try("preview")).changes).toEqual({ same: expect.any(Number) });
});

test("serves the UI behind the load balancer, with ACLs, gossip encryption, Connect and the extra config", async () => {
  const { address, caCertificate, token } = consul.outputs;
  const { status } = await consul.namespace.get("service", `${consul.name}-lb`);
  expect(address).toBe(`https://${status.loadBalancer.ingress[0].ip}`);
  const dispatcher = new Agent({ connect: { ca: caCertificate } });
  expect(await (await request(`${address}/ui/`, { dispatcher })).body.text()).toContain("Consul");
  await dispatcher.close();

  await expect(consul.api.call(address, "PUT", "/v1/kv/anonymous", 1, "")).rejects.toThrow("403");
  const self = await consul.api.call(address, "GET", "/v1/agent/self");
  expect(self.Stats.serf_lan.encrypted).toBe("true");
  expect(self.Meta.note).toBe("$(HOME) `id` @NAME@");
  expect((await consul.api.call(address, "GET", "/v1/connect/ca/roots")).Roots).toHaveLength(1);
  expect(JSON.stringify(await consul.namespace.get("statefulsets,configmaps,pods"))).not.toContain(token);
  expect(JSON.stringify(await consul.stack.resources())).not.toContain(
    JSON.parse(consul.args.platform.kubeconfig).users[0].user.token,
  );
});

test("a client agent joins through the headless Service and gets its certificate by auto-encrypt", async () => {
  const { address, caCertificate, token } = consul.outputs;
  const [{ Keys }] = await consul.api.call(address, "GET", "/v1/operator/keyring");
  const config = {
    data_dir: "/tmp/data",
    disable_update_check: true,
    retry_join: [`${consul.name}.${consul.namespace.name}.svc`],
    encrypt: Object.keys(Keys)[0],
    ca_file: "/tmp/ca.pem",
    verify_outgoing: true,
    verify_server_hostname: true,
    auto_encrypt: { tls: true },
    acl: { enabled: true, tokens: { agent: token } },
  };
  await consul.namespace.run("agent", {
    image: `hashicorp/consul:${versions.consul[0]}`,
    command: [
      "sh",
      "-c",
      'echo "$CA" >/tmp/ca.pem; echo "$CONFIG" >/tmp/agent.json; exec consul agent -config-file /tmp/agent.json',
    ],
    env: [
      { name: "CA", value: caCertificate },
      { name: "CONFIG", value: JSON.stringify(config) },
    ],
  });
  await eventually(() =>
    consul.namespace.kubectl(
      "exec",
      "agent",
      "--",
      "consul",
      "kv",
      "put",
      `-token=${token}`,
      "from-agent",
      "1",
    ),
  );
  expect(await consul.api.keys(address)).toContain("from-agent");
  await consul.namespace.kubectl("delete", "pod", "agent");
});

test("3 to 5 restarts no pod and fails no write", async () => {
  const before = await consul.namespace.lives();
  const { writes } = await consul.writing(() => consul.up({ servers: 5 }));
  const voters = await consul.expectVoters(5);
  expect(voters.slice(0, 3)).toEqual(founders);
  expect((await consul.namespace.lives()).slice(0, 3)).toEqual(before);
  expect(writes.failures).toEqual([]);
  retired = voters.slice(3);
});

test("5 to 3 removes one voter at a time, and keeps the disks", async () => {
  const before = await consul.namespace.lives();
  const { result, writes } = await consul.writing(() => consul.up({ servers: 3 }));
  expect(writes.failures).toEqual([]);
  expect([...new Set(result.steps.filter((step) => /^(remove|stop) (?!the departed)/.test(step)))]).toEqual(
    [4, 3].flatMap((ordinal) => [
      `remove ${consul.member(ordinal)} from the voter set`,
      `stop ${consul.member(ordinal)} for good`,
    ]),
  );
  expect(await consul.expectVoters(3)).toEqual(founders);
  expect(await consul.namespace.lives()).toEqual(before.slice(0, 3));
  expect(await consul.namespace.names("services")).not.toContain(`service/${consul.member(3)}`);
  expect(await consul.namespace.names("pvc")).toHaveLength(5);
});

test("a config change restarts each pod once, from the highest ordinal down", async () => {
  const config = { ...PATIENT, node_meta: { note: "changed" } };
  const { result } = await consul.writing(() => consul.up({ config }));
  expect(consul.ordinals(result.steps, "restart")).toEqual([2, 1, 0]);
  expect(await consul.expectVoters(3)).toEqual(founders);
  for (const address of await consul.addresses()) {
    expect((await consul.api.call(address, "GET", "/v1/agent/self")).Meta.note).toBe("changed");
  }
  expect(await consul.partition()).toBe(1000);
  expect(await consul.namespace.names("secrets")).toHaveLength(1);
});

test("after all pods are deleted at once, the same cluster returns by itself", async () => {
  const before = await consul.addresses();
  await consul.writing(async () => {
    await consul.namespace.kubectl("delete", "pods", "--selector", "statefulset.kubernetes.io/pod-name");
    expect(await consul.expectVoters(3)).toEqual(founders);
  });
  expect((await consul.addresses()).filter((address) => before.includes(address))).toEqual([]);
});

test("back at 5, the new members have none of the retired members' Raft state", async () => {
  await consul.writing(() => consul.up({ servers: 5 }));
  expect((await consul.expectVoters(5)).filter((id) => retired.includes(id))).toEqual([]);
  const kept = await consul.namespace.kubectl(
    "exec",
    consul.member(4),
    "--",
    "sh",
    "-c",
    "cat /quorum/volume/set-aside-*/node-id",
  );
  expect(kept).toBe(retired[1]);
});

test("destroy leaves only the disks", async () => {
  const outcome = await consul.stack.run("destroy");
  expect(outcome.ok, outcome.text).toBe(true);
  expect(await consul.namespace.names("statefulsets,services,secrets,configmaps,leases,pdb")).toEqual([
    "configmap/kube-root-ca.crt",
  ]);
  expect(await consul.namespace.servers()).toEqual([]);
  expect(await consul.namespace.names("pvc")).toHaveLength(5);
});
