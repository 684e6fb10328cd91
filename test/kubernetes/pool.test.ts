/** A DaemonSet of Consul agents, Nomad servers with Consul agents beside them, and a secondary datacenter. */
import { join } from "node:path";
import { expect, test } from "vitest";
import { actions, consul, nomad, pool } from "../agents/site";
import { Api } from "../support/api";
import { TestStack } from "../support/stack";
import { CORE, Deployment, limitedKubeconfig } from "./support/deployment";
import { eventually, Namespace } from "./support/namespace";

const SERVERS = { deletionProtection: false, stepTimeoutSec: 300 };

test.skipIf(CORE)("agents join through Services, and only the rollout replaces them", async (context) => {
  const namespace = await new Namespace().create();
  const stack = await TestStack.create(join(__dirname, "../agents/program.cjs"), {
    KUBECONFIG: "/nonexistent",
  });
  context.onTestFinished(() => stack.dispose().finally(() => namespace.remove()), 600_000);
  const kubeconfig = await limitedKubeconfig(namespace);
  const platform = {
    kubeconfig,
    namespace: namespace.name,
    storageClass: namespace.name,
    spread: "preferred",
    resources: {},
  };
  const components = {
    consul: consul({ version: "1.14.11", ...SERVERS }),
    west: consul({ version: "1.14.11", datacenter: "west", primary: "@consul", ...SERVERS }),
    nomad: nomad({ version: "1.9.7", consul: "@consul", ...SERVERS }),
    // The tests reach Services through this node.
    agents: pool({
      consul: "@consul",
      stepTimeoutSec: 300,
      platform: { nodeSelector: { "kubernetes.io/hostname": "node-1" } },
    }),
  };
  const args = (change: object | null) => ({
    kind: "kubernetes",
    platform,
    components: { ...components, agents: change ? { ...components.agents, ...change } : undefined },
  });
  const { outputs } = await stack.up(args({}));
  const api = new Api("consul", {
    ...outputs.consul,
    serverName: new URL(outputs.agents.agentAddress).hostname,
  });
  context.onTestFinished(() => api.close());
  const [first] = outputs.agents.workers;
  const name = first.name.replace(/-\w+$/, "");
  // Each call goes through the agents' Service, and verifies the name that workloads use.
  const agent = `https://${(await namespace.get("service", name)).spec.clusterIP}:8501`;
  await eventually(async () => {
    expect((await api.call(agent, "GET", "/v1/agent/self")).Config).toMatchObject({
      NodeName: first.name,
      Server: false,
    });
    expect(await api.call(agent, "GET", "/v1/health/service/nomad?passing&tag=http")).toHaveLength(1);
  });
  await api.call(agent, "PUT", "/v1/kv/across?dc=west", 1);
  const methods = await api.call(agent, "GET", "/v1/acl/auth-methods");
  const { Config } = await api.call(agent, "GET", `/v1/acl/auth-method/${methods[0].Name}`);
  expect(Config.JWKSURL).toBe(`${outputs.nomad.address}/.well-known/jwks.json`);

  const failed = await stack.run("up", args({ consulConfig: { no_such_setting: 1 } }));
  expect(failed.ok).toBe(false);
  expect(failed.text).toContain("no_such_setting");
  expect(actions(failed.text)).toEqual([]);
  const revision = (pod: any) => pod.metadata.annotations["pulumi-quorum/revision"];
  const good = revision(await namespace.get("pod", first.name));
  expect(revision((await namespace.get("daemonset", name)).spec.template)).toBe(good);

  const crashed = await stack.run("up", args({ consulConfig: { pid_file: "/missing/pid" } }));
  expect(crashed.text).toMatch(/agents-\w+-\w+ cannot start[^]*\/missing\/pid/);
  await eventually(async () => {
    const { items } = await namespace.get("pods", "--selector", `app.kubernetes.io/instance=${name}`);
    expect(items.map((pod: any) => [revision(pod), pod.status.containerStatuses[0].ready])).toEqual([
      [good, true],
    ]);
  });

  // The next pod can join only if the running agents have moved to the key that it starts with.
  Object.assign(components.consul, { rotate: { gossipKey: 1, ca: 1, token: 1 } });
  const rotated = await stack.up(args({ consulConfig: { log_level: "warn" } }));
  expect(rotated.steps.slice(rotated.steps.findIndex((step) => step.startsWith("retire")))).toContain(
    "record that no member trusts the old CA",
  );
  api.access.token = rotated.outputs.consul.token;
  const [second] = rotated.outputs.agents.workers;
  await eventually(async () => {
    const nodes = (await api.call(agent, "GET", "/v1/catalog/nodes")).map((node: any) => node.Node);
    expect(nodes.filter((node: string) => node.startsWith(name))).toEqual([second.name]);
  });

  // The restored server has a new address and knows nobody, so the agents and the secondary must find it again.
  const snapshot = join(stack.directory, "consul.snap");
  await api.saveSnapshot(agent, snapshot);
  Object.assign(components.consul, { recover: { id: 1, from: "snapshot", snapshot } });
  const [third] = (await stack.up(args({ consulConfig: { log_level: "warn" } }))).outputs.agents.workers;
  expect(third.name).not.toBe(second.name);
  await eventually(async () => {
    expect(await api.call(agent, "GET", "/v1/health/service/nomad?passing&tag=http")).toHaveLength(1);
    expect(await api.call(agent, "GET", "/v1/kv/across?dc=west&raw")).toBe(1);
  });

  const own = async () =>
    (await namespace.names("secrets,pods,leases,services")).filter((object) => object.includes(name));
  expect((await own()).filter((object) => object.startsWith("secret/"))).toHaveLength(1);

  await stack.up(args(null));
  expect(await own()).toEqual([]);
});

test.skipIf(CORE)("a node that has no room for an agent does not hold up the others", async (context) => {
  const servers = await Deployment.create("consul", { version: "1.7.3", servers: 1 });
  context.onTestFinished(() => servers.dispose(), 300_000);
  const { kubeconfig, namespace } = servers.args.platform;
  const room = `example.com/${namespace}`;
  const patch = JSON.stringify({ status: { capacity: { [room]: 1 }, allocatable: { [room]: 1 } } });
  for (const node of ["node-1", "node-2"])
    await servers.namespace.kubectl(
      "patch",
      "node",
      node,
      "--subresource=status",
      "--type=merge",
      `--patch=${patch}`,
    );
  const agents = {
    kind: "kubernetes",
    platform: { kubeconfig, namespace, resources: { limits: { [room]: 1 } } },
  };
  for (const restart of [1, 2]) {
    const { text } = await servers.up({ pool: { ...agents, restart } });
    expect(text).toMatch(/the node node-3 has no agent: .*Insufficient example.com/);
  }
  const { items } = await servers.namespace.get("pods", "--selector=app.kubernetes.io/component=client");
  expect(items.map(({ status }: any) => status.phase).toSorted()).toEqual(["Pending", "Running", "Running"]);
  expect(new Set(items.map(({ metadata }: any) => metadata.annotations["pulumi-quorum/revision"])).size).toBe(
    1,
  );
});
