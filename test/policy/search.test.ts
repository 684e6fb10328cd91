import { describe, expect, test } from "vitest";
import {
  broken,
  configMap,
  CONTAINER,
  edit,
  findings,
  messagesOf,
  POD,
  rulesOf,
  statefulSet,
  yaml,
} from "./support";

const FOUNDERS = "cluster.initial_master_nodes";
const SOUND: Record<string, unknown> = {
  "cluster.name": "events",
  "node.roles": ["master"],
  "network.host": "_site_",
  "discovery.seed_hosts": ["quorum"],
  [FOUNDERS]: ["quorum-0", "quorum-1", "quorum-2"],
  "xpack.security.enabled": true,
  "xpack.security.transport.ssl.enabled": true,
  "xpack.security.http.ssl.enabled": true,
};
const settings = (changes: object) => JSON.parse(JSON.stringify({ ...SOUND, ...changes }));

const pods = (values: object, changes = {}) =>
  statefulSet("consul", {
    [CONTAINER]: {
      name: "node",
      image: "docker.elastic.co/elasticsearch/elasticsearch:8.19.1",
      env: Object.entries(values).map(([name, value]) => ({ name, value: String(value) })),
      volumeMounts: [{ name: "data", mountPath: "/usr/share/elasticsearch/data" }],
    },
    ...changes,
  });
const MOUNTED = {
  [`${CONTAINER}.volumeMounts.1`]: {
    name: "config",
    mountPath: "/usr/share/elasticsearch/config/elasticsearch.yml",
    subPath: "main",
  },
};

const FORMATS: Record<string, (values: Record<string, unknown>) => string> = {
  "dotted keys": (values) => yaml(values),
  "nested keys": (values) => yaml(edit({}, values)),
  environment: (values) => yaml(pods(values)),
  "ES_SETTING_ variables": (values) =>
    yaml(
      pods(
        Object.fromEntries(
          Object.entries(values).map(([key, value]) => [
            `ES_SETTING_${key.replaceAll("_", "__").replaceAll(".", "_").toUpperCase()}`,
            value,
          ]),
        ),
      ),
    ),
  "-E arguments": (values) =>
    yaml(
      pods(
        {},
        {
          [`${CONTAINER}.args`]: [
            "elasticsearch",
            ...Object.entries(values).map(([key, value]) => `-E${key}=${value}`),
          ],
        },
      ),
    ),
  "mounted file": (values) => yaml(configMap({ main: yaml(values) }), pods({}, MOUNTED)),
  "user data": (values) =>
    `#!/bin/sh\ncat >/etc/elasticsearch/elasticsearch.yml <<'END'\n${yaml(values)}END\n`,
};

describe.each(Object.entries(FORMATS))("%s", (_, render) => {
  test.each<[object, string[]]>([
    [{}, []],
    [{ [FOUNDERS]: undefined }, []],
    [{ [FOUNDERS]: ["quorum-0"] }, ["search-founders"]],
    [{ [FOUNDERS]: ["quorum-0", "quorum-1"] }, ["voter-count"]],
    [{ [FOUNDERS]: ["quorum-0", "quorum-1", "quorum-1"] }, ["search-founders"]],
    [{ "node.name": "quorum-0.example.com" }, ["search-founders"]],
    [{ "discovery.seed_hosts": undefined, [FOUNDERS]: undefined }, ["search-discovery"]],
    [{ "discovery.seed_hosts": undefined, "discovery.seed_providers": "ec2" }, []],
    [{ "discovery.seed_hosts": ["127.0.0.1"] }, ["search-discovery"]],
    [{ "discovery.seed_hosts": ["localhost"], "discovery.seed_providers": "ec2" }, []],
    [{ "plugins.security.ssl_only": true }, ["acls-enabled"]],
    [{ "xpack.security.enabled": false }, ["acls-enabled"]],
    [{ "xpack.security.transport.ssl.enabled": undefined }, ["tls-enabled"]],
    [{ "xpack.security.transport.ssl.verification_mode": "none" }, ["tls-server-name"]],
    [{ "xpack.security.transport.ssl.verification_mode": "certificate" }, []],
    [{ "xpack.security.authc.anonymous.roles": "superuser" }, ["acl-default-deny"]],
    [{ "path.data": "/tmp/data" }, ["ephemeral-storage"]],
    [{ "path.data": "/tmp/data", "node.roles": ["data"], [FOUNDERS]: undefined }, []],
    [
      { [FOUNDERS]: undefined, "cluster.initial_cluster_manager_nodes": SOUND[FOUNDERS] },
      ["unsupported-setting"],
    ],
  ])("%j breaks %j", async (changes, rules) => {
    expect(await broken(render(settings(changes)))).toEqual(rules);
  });

  test("single-node discovery contradicts a founder list", async () => {
    expect(await broken(render(settings({ "discovery.type": "single-node" })))).toContain("search-discovery");
  });
});

test.each<[object, object, string[]]>([
  [{ [FOUNDERS]: "a,b,c" }, {}, ["search-founders"]],
  [{ [FOUNDERS]: "quorum-1,quorum-2,quorum-3", "node.name": "${HOSTNAME}" }, {}, ["search-founders"]],
  [{}, { "spec.replicas": 4 }, ["voter-count"]],
  [{ "node.roles": "master,data" }, { "spec.replicas": 4 }, []],
  [{ "node.roles": "data", [FOUNDERS]: undefined }, { "spec.replicas": 2 }, []],
  [{ "discovery.type": "single-node", [FOUNDERS]: undefined }, {}, ["search-discovery"]],
  [{ "discovery.zen.minimum_master_nodes": 2 }, {}, ["unsupported-setting"]],
  [{ "xpack.security.enabled": undefined }, {}, []],
  [
    { "xpack.security.enabled": undefined },
    { [`${CONTAINER}.image`]: "elasticsearch:7.17.9" },
    ["acls-enabled"],
  ],
  [{}, { [`${CONTAINER}.image`]: "elasticsearch:7.16.0" }, ["known-bad-version"]],
  [{ [FOUNDERS]: undefined }, { [`${CONTAINER}.image`]: "elasticsearch:6.8.23" }, ["search-discovery"]],
  [
    {},
    {
      [`${CONTAINER}.envFrom`]: [{ secretRef: { name: "unseen" } }],
      "spec.volumeClaimTemplates": [],
      [`${POD}.volumes`]: [{ name: "data", emptyDir: {} }],
    },
    ["ephemeral-storage"],
  ],
])("pods with %j and %j break %j", async (values, changes, rules) => {
  expect(await broken(yaml(pods(settings(values), changes)))).toEqual(rules);
});

test.each<[object, string[]]>([
  [{}, []],
  [{ "network.host": undefined }, ["loopback-address"]],
  [{ "plugins.security.disabled": true }, ["acls-enabled"]],
  [{ "plugins.security.ssl.http.enabled": false }, ["tls-enabled"]],
  [{ "plugins.security.allow_unsafe_democertificates": true }, ["tls-enabled"]],
  [{ "plugins.security.ssl.transport.enforce_hostname_verification": false }, ["tls-server-name"]],
])("OpenSearch with %j breaks %j", async (changes, rules) => {
  const sound = {
    "node.name": "a",
    "network.host": "_site_",
    "discovery.seed_hosts": ["a", "b", "c"],
    "cluster.initial_cluster_manager_nodes": ["a", "b", "c"],
  };
  expect(await broken(yaml({ ...sound, ...changes }))).toEqual(rules);
});

test("a default that depends on an unknown version is not checked", async () => {
  const text = yaml(settings({ "xpack.security.enabled": undefined }));
  expect(messagesOf(await findings(text), "not-checked")).toContain("its default depends on the version");
  expect(rulesOf(await findings(text, { agentVersion: "7.17.9" }))).toEqual(["acls-enabled"]);
});
