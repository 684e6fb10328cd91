/** The resources that the platform declares, and what it refuses, under Pulumi's mocks. */
import * as pulumi from "@pulumi/pulumi";
import fc from "fast-check";
import { describe, expect, test } from "vitest";
import { kubernetes } from "../../components/platforms/kubernetes";
import { memberName, ordinalOf } from "../../components/platforms/kubernetes/layout";
import { bytesOf } from "../../components/platforms/kubernetes/quantity";
import { connect } from "../../components/platforms/kubernetes/runtime/servers";
import { consulProfile } from "../../components/systems/consul/profile";
import { nomadProfile } from "../../components/systems/nomad/profile";
import { searchProfile } from "../../components/systems/search/profile";

const resolved = (value: unknown): Promise<any> => (pulumi.output(value as object) as any).promise();

async function locate(args: object, change: object = {}) {
  const declared: Record<string, any> = {};
  await pulumi.runtime.setMocks({
    newResource({ type, name, inputs }) {
      declared[`${type} ${name}`] = inputs;
      return {
        id: name,
        state: { ...inputs, status: { loadBalancer: { ingress: [{ hostname: "lb.example.net" }] } } },
      };
    },
    call: () => ({}),
  });
  const cluster = {
    name: "consul",
    label: "consul",
    id: pulumi.output("0123abcd"),
    system: consulProfile,
    tls: true,
    acl: true,
    ...change,
  };
  return { declared, site: kubernetes(args).locate({ ...cluster, deleteData: pulumi.output(false) }) };
}

async function declare(args: object = {}, cluster: object = {}, files: object = {}) {
  const { site, declared } = await locate(args, cluster);
  let hostnames: unknown;
  const serverFiles = {
    version: "1.21.4",
    fingerprint: "f1",
    files: {},
    secretFiles: {},
    hooks: {},
    traits: {},
    place: JSON.stringify,
    ...files,
  };
  const servers = site.declare((names: unknown) => {
    hostnames = names;
    return Object.fromEntries(
      Object.entries(serverFiles).map(([key, value]) => [key, pulumi.output(value as any)]),
    );
  }, {});
  await resolved(Object.values(servers.nodes).map((node: any) => node.id));
  const set = declared["kubernetes:apps/v1:StatefulSet consul-servers"];
  const outputs = await resolved({
    hostnames,
    revision: servers.revision,
    address: servers.address,
    fixed: site.fixed,
  });
  return { ...outputs, declared, set, pod: set.spec.template.spec };
}

test("names and the template stay as released, since a change would replace or restart every server", async () => {
  const { declared, revision } = await declare({ loadBalancer: {} });
  expect(
    Object.entries(declared)
      .map(([key, inputs]) => `${key} ${inputs.metadata?.name ?? ""}`.trim())
      .toSorted(),
  ).toEqual([
    "kubernetes:apps/v1:StatefulSet consul-servers consul-0123abcd",
    "kubernetes:core/v1:Service consul-client consul-0123abcd-client",
    "kubernetes:core/v1:Service consul-dns consul-0123abcd-dns",
    "kubernetes:core/v1:Service consul-headless consul-0123abcd",
    "kubernetes:core/v1:Service consul-lb consul-0123abcd-lb",
    "kubernetes:policy/v1:PodDisruptionBudget consul-budget consul-0123abcd",
    "pulumi:providers:kubernetes consul-kubernetes",
  ]);
  expect(revision).toMatchInlineSnapshot(`"bb8dc39fb3e895f6"`);
});

test("by default the servers run the makers' image, never share a node, and spread over zones", async () => {
  const { pod } = await declare();
  expect(pod.containers[0].image).toBe("docker.io/hashicorp/consul:1.21.4");
  expect(pod.affinity.podAntiAffinity.requiredDuringSchedulingIgnoredDuringExecution).toMatchObject([
    { topologyKey: "kubernetes.io/hostname" },
  ]);
  expect(pod.topologySpreadConstraints).toMatchObject([{ topologyKey: "topology.kubernetes.io/zone" }]);
});

test("no mesh puts a proxy beside a server, unless the user asks for it", async () => {
  const metadata = async (...given: object[]) => (await declare(...given)).set.spec.template.metadata;
  expect(await metadata()).toMatchObject({
    labels: { app: "consul", "sidecar.istio.io/inject": "false" },
    annotations: { "consul.hashicorp.com/connect-inject": "false", "linkerd.io/inject": "disabled" },
  });
  expect((await metadata({}, { system: nomadProfile })).labels).not.toHaveProperty("app");
  const asked = await metadata({
    annotations: { "sidecar.istio.io/inject": true, "linkerd.io/inject": "enabled" },
  });
  expect(Object.keys(asked.labels).join()).not.toContain("istio");
  expect(asked.annotations["linkerd.io/inject"]).toBe("enabled");
});

test("a server asks for what Autopilot and its heap need, and has time to stop", async () => {
  const { pod } = await declare();
  expect(pod.containers[0].resources).toEqual({ requests: { cpu: "500m", memory: "256Mi" } });
  expect(pod.terminationGracePeriodSeconds).toBe(33);
  expect((await declare({ loadBalancer: {} })).pod.terminationGracePeriodSeconds).toBe(45);
  const search = await declare(
    {},
    { system: searchProfile("opensearch") },
    { version: "2.8.0", traits: { heapMiB: 1024 } },
  );
  expect(search.pod.containers[0].resources.requests.memory).toBe("2048Mi");
  expect(search.pod.terminationGracePeriodSeconds).toBe(183);
  expect(search.pod.containers[0].volumeMounts.at(-1).mountPath).toBe("/usr/share/opensearch/extensions");
  expect((await declare({}, { system: searchProfile("elasticsearch") })).pod.containers[0].image).toMatch(
    /^docker.elastic.co\//,
  );
});

test("on OpenShift a pod names no user or group", async () => {
  expect(Object.keys((await declare({ openshift: "True" })).pod.securityContext).toSorted()).toEqual([
    "fsGroupChangePolicy",
    "runAsNonRoot",
    "seccompProfile",
  ]);
});

test("a load balancer before an open API admits only private addresses, unless told otherwise", async () => {
  const ranges = async (loadBalancer: object, cluster: object) =>
    (await declare({ loadBalancer }, cluster)).declared["kubernetes:core/v1:Service consul-lb"].spec
      .loadBalancerSourceRanges;
  expect(await ranges({}, {})).toEqual([]);
  for (const open of [{ acl: false }, { tls: false }]) expect(await ranges({}, open)).toContain("10.0.0.0/8");
  expect(await ranges({ sourceRanges: ["0.0.0.0/0"] }, { acl: false })).toEqual(["0.0.0.0/0"]);
});

test("a NetworkPolicy lets the members talk, callers use only their ports, and an empty list lets nobody in", async () => {
  const policy = async (networkPolicy: object) =>
    (await declare({ networkPolicy })).declared[
      "kubernetes:networking.k8s.io/v1:NetworkPolicy consul-network"
    ].spec;
  const { podSelector, ingress, egress } = await policy({ callers: [{ namespaceSelector: {} }], peers: [] });
  expect(podSelector.matchExpressions[0].values).toEqual(["consul-0123abcd", "consul-0123abcd-snapshots"]);
  expect(ingress[0]).toEqual({ from: [{ podSelector }] });
  expect(ingress[1].ports.map(({ port, protocol }: any) => `${port}/${protocol}`).join(" ")).toBe(
    "8501/TCP 8503/TCP 8600/TCP 8600/UDP",
  );
  expect(egress).toEqual([{}]);
  const closed = await policy({ callers: [], peers: [], egress: [] });
  expect(closed.ingress).toHaveLength(1);
  expect(closed.egress).toEqual([
    { to: [{ podSelector }] },
    { ports: expect.arrayContaining([{ port: 53, protocol: "UDP" }]) },
  ]);
});

test("a kubeconfig may be an object, as that of an EKS cluster is", async () => {
  const { declared } = await declare({ kubeconfig: pulumi.output({ apiVersion: "v1" }) });
  expect(declared["pulumi:providers:kubernetes consul-kubernetes"].kubeconfig.value).toBe(
    '{"apiVersion":"v1"}',
  );
});

test("the certificate follows another cluster domain", async () => {
  const { hostnames } = await declare({ clusterDomain: "Prod.Internal", hostnames: ["*.example.com"] });
  expect(hostnames).toEqual(
    expect.arrayContaining(["consul-0123abcd-client.default.svc.prod.internal", "*.example.com"]),
  );
});

test("the user's settings reach the pod and the claim", async () => {
  const placing = {
    tolerations: [{ key: "servers", operator: "Exists" }],
    nodeSelector: { pool: "servers" },
  };
  const { set, pod } = await declare({
    ...placing,
    resources: { limits: { cpu: 2, memory: pulumi.output("4Gi") } },
    storageClass: "fast",
    storageSize: " 50Gi\r\n",
    spread: "Preferred",
    imagePullSecrets: ["registry"],
    labels: { team: "infra" },
    annotations: { "prometheus.io/scrape": true },
  });
  expect(pod).toMatchObject({ ...placing, imagePullSecrets: [{ name: "registry" }] });
  expect(pod.containers[0].resources).toEqual({ limits: { cpu: "2", memory: "4Gi" } });
  expect(Object.keys(pod.affinity.podAntiAffinity)).toEqual([
    "preferredDuringSchedulingIgnoredDuringExecution",
  ]);
  expect(set.spec.template.metadata).toMatchObject({
    labels: { team: "infra" },
    annotations: { "prometheus.io/scrape": "true" },
  });
  expect(set.spec.volumeClaimTemplates[0].spec).toMatchObject({
    storageClassName: "fast",
    resources: { requests: { storage: "50Gi" } },
  });
});

test.for([
  ["mirror.example.com:5000/consul", "mirror.example.com:5000/consul:1.21.4"],
  ["mirror.example.com/consul:1.21.4-ubi", "mirror.example.com/consul:1.21.4-ubi"],
  ["consul@sha256:0a1b", "consul@sha256:0a1b"],
])("image %s runs %s", async ([image, expected]) => {
  expect((await declare({ image })).pod.containers[0].image).toBe(expected);
});

test("the certificate covers the load balancer and a renamed client Service", async () => {
  const transform = { clientService: { metadata: { name: "consul" } } };
  const { address, hostnames } = await declare({
    loadBalancer: { hostnames: ["Consul.example.com"] },
    transform,
  });
  expect(address).toBe("https://consul.example.com");
  expect(hostnames).toEqual(
    expect.arrayContaining(["consul.example.com", "lb.example.net", "consul.default.svc"]),
  );
});

test("a transform of the pod changes the revision; a larger disk changes neither that nor what is fixed", async () => {
  const plain = await declare();
  const statefulSet = (args: any) => void (args.spec.template.spec.priorityClassName = "high");
  const edited = await declare({ transform: { statefulSet } });
  expect(edited.pod.priorityClassName).toBe("high");
  expect(edited.revision).not.toBe(plain.revision);
  expect(edited.fixed).toEqual(plain.fixed);
  expect(await declare({ storageSize: "20Gi" })).toMatchObject({
    revision: plain.revision,
    fixed: plain.fixed,
  });
});

test("a transform that replaces the metadata keeps the name and what makes the template inert", async () => {
  const { set } = await declare({
    transform: { statefulSet: { metadata: { annotations: { note: "mine" } } } },
  });
  expect(set.metadata).toMatchObject({
    name: "consul-0123abcd",
    annotations: { note: "mine", "pulumi.com/skipAwait": "true", "pulumi.com/patchForce": "true" },
  });
});

test.for([
  [{ namespace: "My Team" }, /namespace is "My Team", .* lower-case/],
  [{ storageSize: "10GB" }, /storageSize is "10GB", .* such as 10Gi/],
  [{ storageSize: 10 }, /storageSize is 10, .* such as 10Gi/],
  [{ storage: "10Gi" }, /storage is not an argument/],
  [{ spread: "zones" }, /spread must be "required" or "preferred"/],
  [{ image: "https://mirror.example.com/consul" }, /image is .* repository\[:tag\]/],
  [{ resources: { memory: "1Gi" } }, /resources has no setting memory/],
  [{ resources: { limits: { memory: "1 GB" } } }, /resources.limits.memory is "1 GB"/],
  [{ labels: { "app.kubernetes.io/instance": "mine" } }, /labels sets app.kubernetes.io\/instance/],
  [{ labels: { team: "a b" } }, /labels.team is "a b"/],
  [{ annotations: { "pulumi-quorum/revision": "1" } }, /annotations sets pulumi-quorum\/revision/],
  [{ loadBalancer: { sourceRanges: ["10.0.0.1"] } }, /loadBalancer.sourceRanges.0 is not a CIDR block/],
  [
    { loadBalancer: { hostnames: ["https://example.com"] } },
    /loadBalancer.hostnames.0 is .* a host name alone/,
  ],
  [{ memberLoadBalancer: {} }, /memberLoadBalancer would be open to the internet/],
  [{ zoneSpread: true }, /zoneSpread has the wrong type/],
  [{ drainSec: "0" }, /drainSec is 0, which is out of range/],
  [{ snapshotBucket: { name: "s3://backups" } }, /snapshotBucket.name is .* without s3:/],
  [{ snapshotBucket: { name: "backups", prefix: "$(id)" } }, /snapshotBucket.prefix is/],
  [{ snapshotBucket: { name: "backups", prefix: "../up" } }, /snapshotBucket.prefix is/],
  [{ loadBalancer: pulumi.output({}) }, /loadBalancer is an output/],
  [{ transform: { statefulSet: { spec: { minReadySeconds: 5 } } } }, /drops the container "server"/],
  [
    { transform: { statefulSet: (args: any) => void (args.spec = pulumi.output(args.spec)) } },
    /hides it in an output/,
  ],
  [{ transform: { statefulSet: { metadata: { name: "consul" } } } }, /changes metadata.name/],
  [
    { transform: { statefulSet: (args: any) => void (args.spec.selector.matchLabels.a = "b") } },
    /changes spec.selector/,
  ],
  [
    {
      transform: { statefulSet: (args: any) => void (args.spec.updateStrategy.rollingUpdate.partition = 0) },
    },
    /changes spec.updateStrategy/,
  ],
  [{ transform: { statefulset: {} } }, /transform has no setting statefulset/],
  [
    { transform: { statefulSet: (_: any, opts: any) => void (opts.replaceOnChanges = ["*"]) } },
    /option replaceOnChanges/,
  ],
] as const)("refuses bad arguments: %$", async ([args, message]) => {
  await expect(locate(args)).rejects.toThrow(message);
});

test("refuses a transform that cuts a Service off from the servers", async () => {
  await expect(declare({ transform: { headlessService: { metadata: { name: "other" } } } })).rejects.toThrow(
    /changes metadata.name/,
  );
  await expect(declare({ transform: { clientService: { spec: { type: "NodePort" } } } })).rejects.toThrow(
    /drops spec.selector/,
  );
});

test.for([
  [{ kubeconfig: "/no/such/file" }, /kubeconfig is neither/],
  [
    { kubeconfig: "users: [token: hunter2" },
    /^kubeconfig is neither a valid kubeconfig nor the path of one; correct it$/,
  ],
  [{ kubeconfig: process.env.KUBECONFIG, context: "prod" }, /context is "prod", .* use one of lab/],
] as const)("refuses bad credentials: %$", async ([location, message]) => {
  await expect(connect({ location, access: {} })).rejects.toThrow(message);
});

describe("parsers", () => {
  const seeded = { seed: 1 };

  test("a size is the same in any unit", () => {
    const property = fc.property(fc.integer({ min: 1, max: 100_000 }), (count) => {
      for (const text of [`${count}Gi`, `${count * 1024}Mi`, `${count * 2 ** 30}`])
        expect(bytesOf(text)).toBe(count * 2 ** 30);
      for (const text of [`${count}G`, `${count * 1000}M`, `${count}e9`, `${count}000000k`])
        expect(bytesOf(text)).toBe(count * 1e9);
    });
    fc.assert(property, seeded);
    expect(bytesOf("1181116006400m")).toBe(bytesOf("1.1Gi"));
  });

  test("only a member's own name gives its ordinal", () => {
    const property = fc.property(fc.nat(999), fc.string(), (ordinal, suffix) => {
      expect(ordinalOf("a-1", memberName("a-1", ordinal))).toBe(ordinal);
      const found = ordinalOf("a-1", `a-1${suffix}`);
      if (found !== undefined) expect(memberName("a-1", found)).toBe(`a-1${suffix}`);
    });
    fc.assert(property, seeded);
  });
});
