/** A fault is reported before the resource that completes it changes, so it blocks without a preview too. */
import { expect, test } from "vitest";
import { RULES } from "../../policy/rules";
import {
  budget,
  CLIENT,
  configMap,
  CONTAINER,
  type Declared,
  edit,
  GOSSIP_KEY,
  hcl,
  kubernetes,
  messagesOf,
  POD,
  preview,
  rulesOf,
  script,
  SETTINGS,
  statefulSet,
  template,
  TOKEN,
  VALUES,
} from "./support";

const consul = (changes: Record<string, unknown>) => script("consul", edit(SETTINGS.consul, changes));
const release = (changes: Record<string, unknown>): Declared => ({
  type: "kubernetes:helm.sh/v3:Release",
  name: "mesh",
  props: { chart: "consul", values: edit(VALUES, changes) },
});
const workload = (changes: Record<string, unknown>) =>
  kubernetes(
    statefulSet("consul", {
      [`${CONTAINER}.command`]: [
        "consul",
        "agent",
        "-server",
        "-bootstrap-expect=3",
        "-data-dir=/consul/data",
      ],
      ...changes,
    }),
  );
const searchPods = (env: object, replicas: number) =>
  workload({
    "spec.replicas": replicas,
    [CONTAINER]: {
      name: "node",
      image: "opensearchproject/opensearch:2.19.1",
      env: Object.entries(env).map(([name, value]) => ({ name, value })),
    },
  });
const SINGLE = { "discovery.type": "single-node" };
const partitioned = (partition: string) => ({ ...CLIENT, partition });

const ALONE: [string, Declared][] = [
  ["voter-count", release({ "server.replicas": 4 })],
  ["voter-count", workload({ "spec.replicas": 4 })],
  ["voter-count", template(consul({ bootstrap_expect: 2 }))],
  ["lone-server", release({ "server.replicas": 1 })],
  ["lone-server", searchPods(SINGLE, 1)],
  ["lone-server", template("#!/bin/sh\necho 'discovery.type: single-node' > /etc/opensearch/opensearch.yml")],
  ["bootstrap-expect", workload({ "spec.replicas": 5 })],
  ["bootstrap-mode", template(consul({ bootstrap: true }))],
  [
    "joiner-founds-cluster",
    template(
      `${script("nomad", edit(SETTINGS.nomad, { "server.bootstrap_expect": 0 }))}yum install nomad-1.0.1`,
    ),
  ],
  ["server-join", workload({ [`${POD}.volumes`]: [], [`${CONTAINER}.volumeMounts`]: [] })],
  ["loopback-address", template(consul({ bind_addr: "127.0.0.1" }))],
  ["default-token", template(consul({ "acl.tokens": { initial_management: TOKEN, default: TOKEN } }))],
  ["search-founders", searchPods({ "cluster.initial_master_nodes": "quorum-0" }, 3)],
  ["search-discovery", searchPods(SINGLE, 3)],
  ["disruption-budget", release({ "server.disruptionBudget.maxUnavailable": 2 })],
  [
    "ephemeral-storage",
    workload({ "spec.volumeClaimTemplates": [], [`${POD}.volumes.1`]: { name: "data" } }),
  ],
  ["spot-capacity", template(consul({}), { instanceMarketOptions: { marketType: "spot" } })],
  [
    "blocked-formation",
    workload({
      "spec.podManagementPolicy": undefined,
      [`${CONTAINER}.readinessProbe.httpGet.path`]: "/v1/status/leader",
    }),
  ],
  ["single-zone", workload({ [`${POD}.nodeSelector`]: { "topology.kubernetes.io/zone": "a" } })],
  ["partition-name", template(consul(partitioned("Not_valid")))],
  ["partition-support", release({ "global.adminPartitions.enabled": true })],
  ["partition-license", template(consul(partitioned("staging")))],
  ["partition-on-server", template(consul({ partition: "staging" }))],
  [
    "partition-mismatch",
    template(
      `${consul(partitioned("staging"))}${script("nomad")}echo CONSUL_PARTITION=other > /etc/nomad.d/nomad.env`,
    ),
  ],
  ["acls-enabled", release({ "global.acls": undefined })],
  ["acl-default-deny", kubernetes(configMap({ "a.hcl": 'acl { default_policy = "allow" }' }))],
  ["tls-enabled", release({ "global.tls": undefined })],
  ["tls-server-name", template(consul({ "tls.internal_rpc": undefined }))],
  ["gossip-encryption", release({ "global.gossipEncryption": undefined })],
  [
    "remote-script-checks",
    kubernetes({ ...configMap({}), kind: "Secret", stringData: { "a.hcl": "enable_script_checks = true" } }),
  ],
  ["secrets-in-user-data", template(consul({ encrypt: GOSSIP_KEY }))],
  [
    "open-ports",
    {
      type: "aws:vpc/securityGroupIngressRule:SecurityGroupIngressRule",
      name: "rule",
      props: { ipProtocol: "tcp", fromPort: 8500, toPort: 8500, cidrIpv4: "0.0.0.0/0" },
    },
  ],
  ["known-bad-version", release({ "global.image": "hashicorp/consul:1.7.3" })],
  ["unsupported-setting", release({ "global.enablePodSecurityPolicies": true })],
];

async function timely(declared: Declared[]) {
  const found = await preview(declared);
  const [early, late] = [true, false].map((when) => rulesOf(found.filter((each) => each.early === when)));
  return { early, late, open: messagesOf(found, "not-checked") };
}

test.each(ALONE)("%s needs only its one resource (%#)", async (rule, declared) => {
  expect(await timely([declared])).toMatchObject({ early: expect.arrayContaining([rule]), late: [] });
});

test("only one mandatory rule always needs two resources: a group, and the template that shows its voters", () => {
  const others = RULES.filter(
    ({ name, level }) => level === "mandatory" && !ALONE.some(([rule]) => rule === name),
  );
  expect(others.map(({ name }) => name)).toEqual(["instance-replacement"]);
});

const pods = kubernetes(
  statefulSet("consul", { [`${CONTAINER}.readinessProbe.httpGet.path`]: "/v1/status/leader" }),
);
const settings = (changes = {}) => kubernetes(configMap({ "a.hcl": hcl(edit(SETTINGS.consul, changes)) }));
const service = {
  apiVersion: "v1",
  kind: "Service",
  metadata: { name: "quorum" },
  spec: { selector: { app: "quorum" } },
};
const selector = { matchExpressions: [{ key: "app", operator: "Exists" }] };

test.each<[string[], Declared[]]>([
  [["acls-enabled"], [settings({ acl: undefined })]],
  [["bootstrap-expect"], [settings({ bootstrap_expect: 5 })]],
  [["disruption-budget"], [settings(), kubernetes(budget({ maxUnavailable: 2 }))]],
  [["disruption-budget"], [kubernetes(budget({ minAvailable: 1, selector })), settings()]],
  [["disruption-budget"], [settings(), kubernetes(budget({ minAvailable: 1, selector }))]],
  [["blocked-formation"], [settings(), kubernetes(service)]],
  [[], [settings(), kubernetes(edit(budget({ maxUnavailable: 2 }), { "metadata.namespace": "other" }))]],
])("%j is found in time, wherever the workload is declared (%#)", async (rules, others) => {
  for (let place = 0; place <= others.length; place++)
    expect(await timely(others.toSpliced(place, 0, pods))).toEqual({ early: rules, late: [], open: "" });
});
