/** Values for Elastic's chart and for OpenSearch's. */
import { expect, test } from "vitest";
import { broken, findings, preview, report, rulesOf, yaml } from "./support";

const ELASTIC = { clusterName: "logs", nodeGroup: "master" };
const OPENSEARCH = { opensearchJavaOpts: "-Xmx1g" };
const variable = (name: string, value: string) => ({ extraEnvs: [{ name, value }] });

test.each<[object, string[]]>([
  [ELASTIC, []],
  [OPENSEARCH, []],
  [{ ...ELASTIC, replicas: "5" }, []],
  [{ ...ELASTIC, replicas: 2 }, ["voter-count"]],
  [{ elasticsearch: { ...ELASTIC, replicas: 4 } }, ["voter-count"]],
  [{ ...ELASTIC, nodeGroup: "data", roles: ["data"], replicas: 2, persistence: { enabled: false } }, []],
  [{ ...ELASTIC, persistence: { enabled: false } }, ["ephemeral-storage"]],
  [{ ...OPENSEARCH, maxUnavailable: 2 }, ["disruption-budget"]],
  [
    { ...ELASTIC, createCert: false, ...variable("xpack.security.enabled", "false") },
    ["acls-enabled", "tls-enabled"],
  ],
  [{ ...ELASTIC, imageTag: "7.17.28" }, ["acls-enabled", "tls-enabled"]],
  [{ ...ELASTIC, esConfig: { "elasticsearch.yml": "xpack.security.enabled: false" } }, []],
  [{ ...OPENSEARCH, ...variable("DISABLE_SECURITY_PLUGIN", "true") }, ["acls-enabled"]],
  [{ config: { "opensearch.yml": { plugins: { security: { disabled: true } } } } }, ["acls-enabled"]],
  [{ ...OPENSEARCH, ...variable("discovery.type", "single-node") }, ["search-discovery"]],
])("%j breaks %j", async (values, rules) => {
  expect(await broken(yaml(values))).toEqual(rules);
});

test("minimumMasterNodes counts only before version 7, as in the chart", async () => {
  const settings = async (imageTag: string) =>
    (await findings(yaml({ ...ELASTIC, imageTag, minimumMasterNodes: 1 }))).map(({ setting }) => setting);
  expect(await settings("6.8.23")).toContain("minimumMasterNodes");
  expect(await settings("7.17.28")).not.toContain("minimumMasterNodes");
});

test.each([
  { elasticsearchHosts: "https://logs:9200", replicas: 2, image: "docker.elastic.co/kibana/kibana" },
  { clusterName: "production", region: "eu-west-1", replicas: 2 },
])("%j is another chart's", async (values) => {
  expect((await report(yaml(values))).files).toEqual([]);
});

test.each(["elasticsearch", "opensearch"])(
  "a release of the %s chart is judged in a stack",
  async (chart) => {
    const release = {
      type: "kubernetes:helm.sh/v3:Release",
      name: "logs",
      props: { chart, values: { replicas: 2 } },
    };
    expect(rulesOf(await preview([release]))).toEqual(["voter-count"]);
  },
);
