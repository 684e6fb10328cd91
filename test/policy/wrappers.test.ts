/** Agents that are one step removed: behind a delivery tool, an image of the user's own, or a script. */
import { expect, test } from "vitest";
import {
  broken,
  configMap,
  CONTAINER,
  edit,
  findings,
  hcl,
  messagesOf,
  POD,
  SETTINGS,
  statefulSet,
  VALUES,
  yaml,
} from "./support";

const object = (apiVersion: string, kind: string, spec: object) => ({
  apiVersion,
  kind,
  metadata: { name: "mesh" },
  spec,
});
const flux = (chart: string, rest: object) =>
  object("helm.toolkit.fluxcd.io/v2", "HelmRelease", { chart: { spec: { chart } }, ...rest });
const argo = (chart: string, helm: object) =>
  object("argoproj.io/v1alpha1", "Application", { source: { chart, helm } });

test.each<[string, (chart: string, replicas: number) => object]>([
  ["Flux", (chart, replicas) => flux(chart, { values: { ...VALUES, server: { replicas } } })],
  ["Argo CD's text", (chart, replicas) => argo(chart, { values: yaml({ ...VALUES, server: { replicas } }) })],
  [
    "Argo CD's parameters",
    (chart, replicas) =>
      argo(chart, { valuesObject: VALUES, parameters: [{ name: "server.replicas", value: `${replicas}` }] }),
  ],
  [
    "k3s",
    (chart, replicas) =>
      object("helm.cattle.io/v1", "HelmChart", {
        chart,
        valuesContent: yaml(VALUES),
        set: { "server.replicas": replicas },
      }),
  ],
])("a release through %s is judged by its values", async (_, release) => {
  expect(await broken(yaml(release("consul", 3)))).toEqual([]);
  expect(await broken(yaml(release("consul", 4)))).toEqual(["voter-count"]);
  expect(await findings(yaml(release("redis", 4)))).toEqual([]);
});

test("values from elsewhere hide only what they could set", async () => {
  const release = flux("consul", { valuesFrom: [{ name: "more" }], values: { server: { replicas: 4 } } });
  expect(await broken(yaml(release))).toEqual(["voter-count"]);
});

test("a parent chart's values are read under the name consul", async () => {
  expect(await broken(yaml({ consul: edit(VALUES, { "server.replicas": 4 }), redis: {} }))).toEqual([
    "voter-count",
  ]);
});

const FAULTY = hcl({ ...SETTINGS.consul, bootstrap_expect: 5 });

test.each<[string, Record<string, unknown>, object]>([
  [
    "an image of the user's own",
    {
      [`${CONTAINER}.image`]: "example.com/consul-server:7",
      [`${CONTAINER}.command`]: undefined,
      [`${CONTAINER}.args`]: ["agent", "-config-dir=/config"],
    },
    { "a.hcl": FAULTY },
  ],
  [
    "a mounted script",
    { [`${CONTAINER}.image`]: "example.com/base", [`${CONTAINER}.command`]: ["bash", "/config/start.sh"] },
    { "a.hcl": FAULTY, "start.sh": "exec consul agent -config-dir=/config" },
  ],
  [
    "an init container's copy",
    {
      [`${POD}.volumes`]: [
        { name: "config", emptyDir: {} },
        { name: "source", configMap: { name: "settings" } },
      ],
      [`${POD}.initContainers`]: [
        {
          command: ["sh", "-c", "cp /from/* /to/"],
          volumeMounts: [
            { name: "source", mountPath: "/from" },
            { name: "config", mountPath: "/to" },
          ],
        },
      ],
    },
    { "a.hcl": FAULTY },
  ],
])("settings are found through %s", async (_, changes, data) => {
  expect(await broken(yaml(statefulSet("consul", changes), configMap(data)))).toEqual(["bootstrap-expect"]);
});

test("a search node is found in an image of the user's own, which may hold more settings", async () => {
  const env = [{ name: "cluster.initial_master_nodes", value: "quorum-0" }];
  const text = yaml(statefulSet("consul", { [CONTAINER]: { image: "example.com/opensearch-icu:3", env } }));
  expect(await broken(text)).toEqual(["search-founders"]);
  expect(messagesOf(await findings(text), "not-checked")).toContain("settings of its own");
});

test.each([
  { image: "hashicorp/nomad-autoscaler:0.4.5", args: ["agent", "-config", "/config"] },
  { image: "hashicorp/consul:1.21.4", command: ["consul", "snapshot", "agent"] },
  { image: "elasticsearch:8.19.1", command: ["bin/elasticsearch-certutil", "ca"] },
])("the tool %j draws nothing", async (container) => {
  expect(await findings(yaml(statefulSet("consul", { [CONTAINER]: container })))).toEqual([]);
});

test.each([
  ["/tmp/consul", ["ephemeral-storage"]],
  ["/var/lib/consul", []],
])("data in the host path %s breaks %j", async (path, rules) => {
  const pods = statefulSet("consul", {
    "spec.volumeClaimTemplates": [],
    [`${POD}.volumes.1`]: { name: "data", hostPath: { path } },
  });
  expect(await broken(yaml(pods, configMap({ "a.hcl": hcl(SETTINGS.consul) })))).toEqual(rules);
});

test.each([
  [undefined, "-dev in container agent comes with the image's default command, and runs a lone server"],
  [["consul", "agent", "-dev"], "in memory; remove it"],
])("a development server with the command %j is told where the flag comes from", async (command, words) => {
  const pods = statefulSet("consul", { [`${CONTAINER}.command`]: command });
  expect(messagesOf(await findings(yaml(pods)), "lone-server")).toContain(words);
});
