import { describe, expect, test } from "vitest";
import {
  broken,
  budget,
  CLIENT,
  configMap,
  CONTAINER,
  edit,
  findings,
  hcl,
  messagesOf,
  POD,
  report,
  rulesOf,
  SETTINGS,
  statefulSet,
  VALUES,
  yaml,
} from "./support";

const JOINER = edit(SETTINGS.consul, { bootstrap_expect: undefined });
const consul = (changes = {}, ...others: object[]) =>
  yaml(configMap({ "a.hcl": hcl(JOINER) }), statefulSet("consul", changes), ...others);
const args = (...list: string[]) => ({ [`${CONTAINER}.args`]: list });
const service = (spec: object, metadata = {}) => ({
  apiVersion: "v1",
  kind: "Service",
  metadata: { name: "quorum", ...metadata },
  spec: { clusterIP: "None", publishNotReadyAddresses: true, selector: { app: "quorum" }, ...spec },
});
const LEADER_PROBE = {
  [`${CONTAINER}.readinessProbe`]: {
    exec: { command: ["sh", "-c", "curl localhost:8500/v1/status/leader | grep ."] },
  },
};
const required = (key: string, values: string[]) => ({
  nodeAffinity: {
    requiredDuringSchedulingIgnoredDuringExecution: {
      nodeSelectorTerms: [{ matchExpressions: [{ key, operator: "In", values }] }],
    },
  },
});

describe("workloads", () => {
  test("a sound one draws nothing at all", async () => {
    expect(await findings(consul({}, budget({ maxUnavailable: 1 }), service({})))).toEqual([]);
  });

  test.each<[Record<string, unknown>, string[]]>([
    [{ "spec.replicas": 4 }, ["voter-count"]],
    [{ "spec.replicas": "2" }, ["voter-count"]],
    [{ "spec.replicas": undefined }, ["lone-server"]],
    [{ "spec.replicas": 0 }, []],
    [args("-bootstrap-expect", "5"), ["bootstrap-expect"]],
    [{ ...args("--bootstrap-expect=3"), "spec.replicas": 5 }, ["bootstrap-expect"]],
    [args("-bootstrap=false"), []],
    [args("-client", "0.0.0.0", "-enable-script-checks"), ["remote-script-checks"]],
    [args('-hcl=acl { default_policy = "allow" }'), ["acl-default-deny"]],
    [args("-dev"), ["lone-server"]],
    [
      {
        ...args("-bootstrap-expect=$(B)"),
        [`${CONTAINER}.env`]: [
          { name: "A", value: "5" },
          { name: "B", value: "$(A)" },
        ],
      },
      ["bootstrap-expect"],
    ],
    [
      { "spec.volumeClaimTemplates": undefined, [`${POD}.volumes.1`]: { name: "data", emptyDir: {} } },
      ["ephemeral-storage"],
    ],
    [
      { "spec.volumeClaimTemplates": undefined, [`${POD}.volumes.1`]: { name: "data", ephemeral: {} } },
      ["ephemeral-storage"],
    ],
    [args("-data-dir=/consul/data2"), ["ephemeral-storage"]],
    [{ [`${POD}.nodeSelector`]: { "eks.amazonaws.com/capacityType": "SPOT" } }, ["spot-capacity"]],
    [{ [`${POD}.affinity`]: required("karpenter.sh/capacity-type", ["spot"]) }, ["spot-capacity"]],
    [{ [`${POD}.nodeSelector`]: { "karpenter.sh/capacity-type": "on-demand" } }, []],
    [{ [`${POD}.nodeSelector`]: { "topology.kubernetes.io/zone": "a" } }, ["single-zone"]],
    [{ [`${POD}.affinity`]: required("topology.kubernetes.io/zone", ["a", "b", "c"]) }, []],
    [{ ...LEADER_PROBE, "spec.podManagementPolicy": undefined }, ["blocked-formation"]],
    [LEADER_PROBE, []],
    [{ [`${CONTAINER}.image`]: "mirror.example.com:5000/consul:v1.15.1@sha256:00" }, ["known-bad-version"]],
    [{ [`${CONTAINER}.image`]: "hashicorp/consul:1.15" }, []],
  ])("%j breaks %j", async (changes, rules) => {
    expect(await broken(consul(changes))).toEqual(rules);
  });

  test("what is only risky is advice", async () => {
    const text = consul({
      ...args("-bootstrap-expect=3"),
      "spec.podManagementPolicy": undefined,
      "spec.updateStrategy": undefined,
    });
    expect(rulesOf(await findings(text), "advisory")).toEqual([
      "count-in-template",
      "fragile-formation",
      "missing-disruption-budget",
      "ungated-rollout",
    ]);
    expect(await broken(text)).toEqual([]);
  });

  test.each([
    [3, { maxUnavailable: 2 }, true],
    [5, { maxUnavailable: 2 }, false],
    [3, { maxUnavailable: "34%" }, true],
    [3, { maxUnavailable: "33%" }, false],
    [3, { minAvailable: 1 }, true],
    [3, { minAvailable: "51%" }, false],
    [5, { minAvailable: "40%" }, true],
    [3, { maxUnavailable: 2, selector: {} }, true],
    [3, { maxUnavailable: 2, selector: { matchLabels: { app: "web" } } }, false],
    [
      3,
      {
        maxUnavailable: 2,
        selector: { matchExpressions: [{ key: "app", operator: "In", values: ["quorum"] }] },
      },
      true,
    ],
    [
      3,
      { maxUnavailable: 2, selector: { matchExpressions: [{ key: "app", operator: "DoesNotExist" }] } },
      false,
    ],
  ])("a budget for %i of %j loses quorum: %s", async (replicas, spec, loses) => {
    expect(await broken(consul({ "spec.replicas": replicas }, budget(spec)))).toEqual(
      loses ? ["disruption-budget"] : [],
    );
  });

  test("a budget in another namespace is not theirs", async () => {
    expect(
      await broken(
        consul(
          { "metadata.namespace": "a" },
          edit(budget({ maxUnavailable: 2 }), { "metadata.namespace": "b" }),
        ),
      ),
    ).toEqual([]);
  });

  test("Services that keep founders apart", async () => {
    expect(await broken(consul(LEADER_PROBE, service({ publishNotReadyAddresses: undefined })))).toEqual([
      "blocked-formation",
    ]);
    expect(
      await broken(consul(LEADER_PROBE, service({ publishNotReadyAddresses: undefined }, { name: "ui" }))),
    ).toEqual([]);
    expect(
      await broken(consul(args("-retry-join=quorum-0.quorum"), service({ clusterIP: undefined }))),
    ).toEqual(["blocked-formation"]);
  });

  test("a load balancer that may be public is advice", async () => {
    const spec = { type: "LoadBalancer", ports: [{ port: 443, targetPort: 8501 }] };
    expect(rulesOf(await findings(consul({}, service(spec))), "advisory")).toContain("public-load-balancer");
    const limited = service({ ...spec, loadBalancerSourceRanges: ["10.0.0.0/8"] });
    expect(rulesOf(await findings(consul({}, limited)), "advisory")).not.toContain("public-load-balancer");
  });

  test("a group for each zone makes one cluster", async () => {
    const zone = (name: string) =>
      statefulSet("consul", {
        ...args("-bootstrap-expect=3"),
        "metadata.name": name,
        "spec.replicas": 1,
        [`${POD}.nodeSelector`]: { "topology.kubernetes.io/zone": name },
      });
    const settings = configMap({ "a.hcl": hcl(JOINER) });
    expect(await broken(yaml(settings, zone("a"), zone("b"), zone("c")))).toEqual([]);
    expect(await broken(yaml(settings, zone("a"), zone("b")))).toEqual(["bootstrap-expect", "voter-count"]);
  });

  test("later files win in Consul, and cannot turn a setting off in Nomad", async () => {
    const late = { "z.json": '{"acl": {"enabled": false}}', "zz.txt": "enable_script_checks = true" };
    expect(await broken(yaml(configMap({ ...late, "a.hcl": hcl(JOINER) }), statefulSet("consul")))).toEqual([
      "acls-enabled",
    ]);
    expect(
      await broken(yaml(configMap({ ...late, "a.hcl": hcl(SETTINGS.nomad) }), statefulSet("nomad"))),
    ).toEqual([]);
  });

  test("only the mounted keys count", async () => {
    const settings = configMap({ good: hcl(JOINER), "other.hcl": "enable_script_checks = true" });
    const subPath = {
      [`${CONTAINER}.volumeMounts.1`]: { name: "config", mountPath: "/config/a.hcl", subPath: "good" },
    };
    const items = { [`${POD}.volumes.0.configMap.items`]: [{ key: "good", path: "a.hcl" }] };
    for (const changes of [subPath, items]) {
      expect(
        await findings(yaml(settings, statefulSet("consul", changes), budget({ maxUnavailable: 1 }))),
      ).toEqual([]);
    }
  });

  test("the image's entry point adds CONSUL_LOCAL_CONFIG, from a ConfigMap or a Secret", async () => {
    const text = JSON.stringify({ ...JOINER, enable_script_checks: true });
    const secret = {
      ...configMap({ CONSUL_LOCAL_CONFIG: Buffer.from(text).toString("base64") }, "env"),
      kind: "Secret",
    };
    const base = { [`${CONTAINER}.command`]: undefined, ...args("agent") };
    const env = [
      { name: "CONSUL_LOCAL_CONFIG", valueFrom: { configMapKeyRef: { name: "env", key: "text" } } },
    ];
    expect(await broken(consul({ ...base, [`${CONTAINER}.env`]: env }, configMap({ text }, "env")))).toEqual([
      "remote-script-checks",
    ]);
    expect(
      await broken(consul({ ...base, [`${CONTAINER}.envFrom`]: [{ secretRef: { name: "env" } }] }, secret)),
    ).toEqual(["remote-script-checks"]);
  });

  test("settings that cannot be seen are not checked, and hide nothing else", async () => {
    const workload = statefulSet("consul", args("-server", "-bootstrap"));
    const absent = await findings(yaml(workload));
    const unparsed = await findings(yaml(configMap({ "a.hcl": "acl {" }), workload));
    expect([rulesOf(absent), rulesOf(unparsed)]).toEqual([["bootstrap-mode"], ["bootstrap-mode"]]);
    expect(messagesOf(absent, "not-checked")).toContain("the contents of ConfigMap settings are not shown");
    expect(messagesOf(unparsed, "not-checked")).toContain("a.hcl is not valid HCL");
  });

  test.each([
    ["0.12.9", 0, true],
    ["1.0.1", undefined, true],
    ["0.11", 0, true],
    ["0.12.9", 3, false],
    ["0.12.11", 0, false],
    ["1.0.2", undefined, false],
  ])("Nomad %s with bootstrap_expect %s founds alone: %s", async (version, expected, founds) => {
    const settings = configMap({
      "a.hcl": hcl(edit(SETTINGS.nomad, { "server.bootstrap_expect": expected })),
    });
    const rules = await broken(
      yaml(settings, statefulSet("nomad", { [`${CONTAINER}.image`]: `hashicorp/nomad:${version}` })),
    );
    expect(rules.includes("joiner-founds-cluster")).toBe(founds);
  });

  test.each([
    ["hashicorp/consul:1.21.4", ["partition-support"]],
    ["hashicorp/consul-enterprise:1.10.12-ent", ["partition-support", "unsupported-setting"]],
    ["registry.example.com/mesh:7", []],
  ])("a partition on %s breaks %j", async (image, rules) => {
    const settings = configMap({ "a.hcl": hcl(edit(SETTINGS.consul, { ...CLIENT, partition: "staging" })) });
    const env = [{ name: "CONSUL_LICENSE", valueFrom: { secretKeyRef: { name: "license", key: "key" } } }];
    expect(
      await broken(
        yaml(
          settings,
          statefulSet("consul", {
            kind: "DaemonSet",
            [`${CONTAINER}.image`]: image,
            [`${CONTAINER}.env`]: env,
          }),
        ),
      ),
    ).toEqual(rules);
  });

  test("unrelated objects draw nothing", async () => {
    const web = statefulSet("consul", {
      "spec.replicas": 2,
      [CONTAINER]: { name: "web", image: "nginx:1.27", args: ["-server", "-bootstrap"] },
    });
    const exporter = statefulSet("consul", {
      [CONTAINER]: { name: "metrics", image: "prom/consul-exporter:v0.13.0" },
    });
    const tool = statefulSet("consul", { [`${CONTAINER}.command`]: ["consul", "kv", "get", "agent"] });
    const settings = configMap({
      "app.json": '{"server": true, "bootstrap": true, "acl": {"enabled": false}}',
      "vault.hcl": 'storage "raft" { retry_join {} }',
    });
    const policy = { apiVersion: "policy/v1beta1", kind: "PodSecurityPolicy", metadata: { name: "web" } };
    expect(
      await findings(yaml(web, exporter, tool, settings, policy, budget({ maxUnavailable: 2 }))),
    ).toEqual([]);
    expect(await broken(yaml(edit(policy, { "metadata.name": "consul-server" })))).toEqual([
      "unsupported-setting",
    ]);
  });
});

describe("Helm values", () => {
  const ENTERPRISE = {
    "global.image": "hashicorp/consul-enterprise:1.21.4-ent",
    "global.adminPartitions.enabled": true,
  };
  const LICENSED = { ...ENTERPRISE, "global.enterpriseLicense.secretName": "license" };

  test.each<[Record<string, unknown>, string[]]>([
    [{}, []],
    [{ server: undefined }, ["lone-server"]],
    [{ "server.replicas": "4" }, ["voter-count"]],
    [{ "server.bootstrapExpect": 5 }, ["bootstrap-expect"]],
    [{ "server.bootstrapExpect": 1 }, ["bootstrap-expect"]],
    [{ "server.disruptionBudget.enabled": false }, ["disruption-budget"]],
    [{ "server.nodeSelector": 'cloud.google.com/gke-spot: "true"\n' }, ["spot-capacity"]],
    [{ "server.affinity": yaml(required("topology.kubernetes.io/zone", ["a"])) }, ["single-zone"]],
    [{ "global.acls": undefined }, ["acls-enabled"]],
    [{ "global.acls": undefined, "server.extraConfig": '{"acl": {"enabled": true}}' }, ["acl-default-deny"]],
    [{ "global.acls": undefined, "server.extraVolumes": [{ type: "secret", name: "acl", load: true }] }, []],
    [{ "global.tls": undefined }, ["tls-enabled"]],
    [{ "global.tls.verify": false }, ["tls-enabled", "tls-server-name"]],
    [{ "global.gossipEncryption": undefined }, ["gossip-encryption"]],
    [{ "global.gossipEncryption": { secretName: "gossip", secretKey: "key" } }, []],
    [{ "global.enablePodSecurityPolicies": true }, ["unsupported-setting"]],
    [{ "server.image": "hashicorp/consul:1.13.0" }, ["known-bad-version"]],
    [{ "client.extraConfig": '{"enable_script_checks": true}' }, []],
    [
      { "client.enabled": true, "client.extraConfig": '{"enable_script_checks": true}' },
      ["remote-script-checks"],
    ],
    [{ "client.enabled": true, "client.extraConfig": '{"bootstrap_expect": 3}' }, ["bootstrap-expect"]],
    [
      { "server.extraConfig": '{"datacenter": "{{ .Release.Name }}", "enable_script_checks": true}' },
      ["remote-script-checks"],
    ],
    [{ "global.enabled": false, "server.replicas": 2 }, []],
    [LICENSED, []],
    [ENTERPRISE, ["partition-license"]],
    [{ ...LICENSED, "global.image": undefined }, ["partition-support"]],
    [{ ...LICENSED, "global.image": "hashicorp/consul-enterprise:1.10.12-ent" }, ["partition-support"]],
    [{ ...LICENSED, "global.adminPartitions.name": "staging" }, ["partition-on-server"]],
    [{ ...ENTERPRISE, "global.adminPartitions.name": "staging", "server.enabled": false }, []],
    [{ ...ENTERPRISE, "global.adminPartitions.name": "-x", "server.enabled": false }, ["partition-name"]],
  ])("%j breaks %j", async (changes, rules) => {
    expect(await broken(yaml(edit(VALUES, changes)))).toEqual(rules);
  });

  test("a message uses the chart's name for a setting, and says that it is a default", async () => {
    expect(messagesOf(await findings(yaml(edit(VALUES, { "global.acls": undefined }))), "acls-enabled")).toBe(
      "global.acls.manageSystemACLs is not set and defaults to false, so anyone who reaches the API can read and change everything; set it to true",
    );
  });

  test("YAML 1.1 booleans and merge keys read as Helm reads them", async () => {
    const text = `shared: &shared\n  enabled: no\n${yaml(VALUES).replace("    enabled: true", "    <<: *shared")}`;
    expect(await broken(text)).toEqual(["tls-enabled"]);
  });

  test("a quoted false is taken as meant, and its ambiguity is named", async () => {
    const found = await findings(yaml(edit(VALUES, { "global.tls.enabled": "false" })));
    expect(rulesOf(found)).toEqual(["tls-enabled"]);
    expect(messagesOf(found, "not-checked")).toContain("remove the quotes");
  });

  test("broken extraConfig hides nothing else", async () => {
    const found = await findings(yaml(edit(VALUES, { "server.extraConfig": "{oops", "server.replicas": 4 })));
    expect(rulesOf(found)).toEqual(["voter-count"]);
    expect(messagesOf(found, "not-checked")).toContain(
      "server.extraConfig starts like JSON but is not valid JSON",
    );
  });
});

test("a file with too many agents is refused", async () => {
  const pod = (index: number) => ({
    apiVersion: "v1",
    kind: "Pod",
    metadata: { name: `n${index}` },
    spec: { containers: [{ image: "hashicorp/nomad:1.10.5", args: ["agent", "-config=/etc"] }] },
  });
  const items = Array.from({ length: 5002 }, (_, index) => pod(index));
  expect(
    (await report(JSON.stringify({ apiVersion: "v1", kind: "List", items }, null, 1))).errors,
  ).toMatchObject([{ message: expect.stringContaining("more than 5000 agents") }]);
});
