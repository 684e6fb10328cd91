/** What a release has stored. A change to any value here replaces or restarts users' servers. */
import { execFileSync } from "node:child_process";
import { createHash } from "node:crypto";
import * as pulumi from "@pulumi/pulumi";
import { beforeAll, expect, test } from "vitest";
import { parseRecord } from "../../components/model/record";
import { memberArgs, memberPorts } from "../../components/platforms/local/layout";
import { ConsulCluster, NomadCluster, rolloutOf, SearchCluster, useMocks, valueOf } from "../support/mocks";
import { built, ROOT } from "../support/stack";

beforeAll(() => useMocks("local"));

test("the URNs of the local stack", async () => {
  pulumi.runtime.setAllConfig({ "quorum:consulVersion": "1.21.4", "quorum:nomadVersion": "1.11.3" });
  const outputs = await built("stacks/main")();
  expect(Object.keys(outputs.consul)).toEqual([
    "address",
    "members",
    "pending",
    "token",
    "caCertificate",
    "snapshotLocation",
  ]);
  await Promise.all([outputs.consul.address, outputs.nomad.address].map(valueOf));
  const urns = [...(pulumi.runtime.getMonitor() as any).resources.keys()].filter((urn) =>
    urn.includes("quorum:index"),
  );
  expect(urns.toSorted()).toMatchInlineSnapshot(`
    [
      "urn:pulumi:local::quorum::quorum:index:ConsulCluster$pulumi-nodejs:dynamic/quorum:AdminToken::consul-token",
      "urn:pulumi:local::quorum::quorum:index:ConsulCluster$pulumi-nodejs:dynamic/quorum:Authority::consul-ca",
      "urn:pulumi:local::quorum::quorum:index:ConsulCluster$pulumi-nodejs:dynamic/quorum:Certificate::consul-certificate",
      "urn:pulumi:local::quorum::quorum:index:ConsulCluster$pulumi-nodejs:dynamic/quorum:GossipKey::consul-gossip-key",
      "urn:pulumi:local::quorum::quorum:index:ConsulCluster$pulumi-nodejs:dynamic/quorum:Guard::consul-guard",
      "urn:pulumi:local::quorum::quorum:index:ConsulCluster$pulumi-nodejs:dynamic/quorum:Identity::consul-identity",
      "urn:pulumi:local::quorum::quorum:index:ConsulCluster$pulumi-nodejs:dynamic/quorum:Restoration::consul-restoration",
      "urn:pulumi:local::quorum::quorum:index:ConsulCluster$pulumi-nodejs:dynamic/quorum:Rollout::consul-rollout",
      "urn:pulumi:local::quorum::quorum:index:ConsulCluster::consul",
      "urn:pulumi:local::quorum::quorum:index:NomadCluster$pulumi-nodejs:dynamic/quorum:AdminToken::nomad-token",
      "urn:pulumi:local::quorum::quorum:index:NomadCluster$pulumi-nodejs:dynamic/quorum:Authority::nomad-ca",
      "urn:pulumi:local::quorum::quorum:index:NomadCluster$pulumi-nodejs:dynamic/quorum:Certificate::nomad-certificate",
      "urn:pulumi:local::quorum::quorum:index:NomadCluster$pulumi-nodejs:dynamic/quorum:GossipKey::nomad-gossip-key",
      "urn:pulumi:local::quorum::quorum:index:NomadCluster$pulumi-nodejs:dynamic/quorum:Guard::nomad-guard",
      "urn:pulumi:local::quorum::quorum:index:NomadCluster$pulumi-nodejs:dynamic/quorum:Identity::nomad-identity",
      "urn:pulumi:local::quorum::quorum:index:NomadCluster$pulumi-nodejs:dynamic/quorum:Restoration::nomad-restoration",
      "urn:pulumi:local::quorum::quorum:index:NomadCluster$pulumi-nodejs:dynamic/quorum:Rollout::nomad-rollout",
      "urn:pulumi:local::quorum::quorum:index:NomadCluster::nomad",
    ]
  `);
});

test("the revisions of default clusters", async () => {
  const rollouts = [
    await rolloutOf(ConsulCluster, { version: "1.7.3" }),
    await rolloutOf(ConsulCluster, { version: "1.21.4" }),
    await rolloutOf(NomadCluster, { version: "1.11.3" }),
  ];
  expect(rollouts.map(({ revision }) => revision)).toMatchInlineSnapshot(`
    [
      "6f79a6676ee4e4a4",
      "c15b1df129901f9a",
      "574068ee58639f00",
    ]
  `);
});

test("the URNs, revisions and places of search clusters", async () => {
  const rollouts = [
    await rolloutOf(SearchCluster, { product: "opensearch", version: "3.5.0" }),
    await rolloutOf(SearchCluster, { product: "elasticsearch", version: "8.19.4" }),
  ];
  expect(rollouts.map(({ revision }) => revision)).toMatchInlineSnapshot(`
    [
      "aec92c73b82d6694",
      "eb160b209f5f593b",
    ]
  `);
  const urns = [...(pulumi.runtime.getMonitor() as any).resources.keys()].filter((urn) =>
    urn.includes("SearchCluster"),
  );
  expect(urns.map((urn) => urn.replace("urn:pulumi:local::quorum::", "")).toSorted()).toMatchInlineSnapshot(`
    [
      "quorum:index:SearchCluster$pulumi-nodejs:dynamic/quorum:AdminToken::test-token",
      "quorum:index:SearchCluster$pulumi-nodejs:dynamic/quorum:Authority::test-ca",
      "quorum:index:SearchCluster$pulumi-nodejs:dynamic/quorum:Certificate::test-admin-certificate",
      "quorum:index:SearchCluster$pulumi-nodejs:dynamic/quorum:Certificate::test-certificate",
      "quorum:index:SearchCluster$pulumi-nodejs:dynamic/quorum:Certificate::test-node-certificate",
      "quorum:index:SearchCluster$pulumi-nodejs:dynamic/quorum:Guard::test-guard",
      "quorum:index:SearchCluster$pulumi-nodejs:dynamic/quorum:Identity::test-identity",
      "quorum:index:SearchCluster$pulumi-nodejs:dynamic/quorum:Rollout::test-rollout",
      "quorum:index:SearchCluster::test",
    ]
  `);
  expect(memberArgs(rollouts[0].location, 2)).toEqual([
    "-Enode.attr.config_dir=/srv/test-0123abcd/test-2/config",
  ]);
  expect(memberPorts(rollouts[0].location, 2)).toEqual({ api: 17_220, peer: 17_221 });
});

test("the provider stub, and the places where members live", async () => {
  const { __provider, location } = await rolloutOf(NomadCluster, { version: "1.11.3" });
  expect(createHash("sha256").update(__provider).digest("hex").slice(0, 16)).toMatchInlineSnapshot(
    `"091e31ece5d6ece6"`,
  );
  expect(memberArgs(location, 2)).toEqual(["agent", "-config=/srv/test-0123abcd/test-2/config"]);
  expect(memberPorts(location, 2)).toEqual({ api: 17_120, peer: 17_121, gossip: 17_122 });
});

test("genesis records of format 1", () => {
  for (const text of [
    '{"format":1,"phase":"open","founders":3,"config":"{}"}',
    '{"format":1,"phase":"open","founders":1,"names":["a"],"config":"{}"}',
    '{"format":1,"phase":"sealed","ledVersion":"1.16.0+ent","revision":"abc"}',
    '{"format":1,"phase":"open","founders":1,"config":"{}","epoch":"e","spent":["e"],"recovery":{"epoch":"e","stage":"found","snapshot":"s"}}',
    '{"format":1,"phase":"sealed","ledVersion":"1.9.7","revision":"abc","recovery":{"epoch":"e","stage":"halt","member":"m","address":"a:1"}}',
    '{"format":1,"phase":"sealed","ledVersion":"1.9.7","revision":"abc","snapshotBefore":"1.10.0","schedule":"s","dependents":["b"],"moved":["a b"],"distrusted":["a"],"stale":["m"]}',
  ]) {
    expect(parseRecord(text)).toEqual(JSON.parse(text));
  }
  expect(() => parseRecord('{"format":2}')).toThrow("upgrade the package");
});

test("importing the package loads no cloud SDK", () => {
  const script =
    'require("pulumi-quorum"); require("pulumi-quorum/local"); console.log(Object.keys(require.cache).join())';
  const loaded = execFileSync(process.execPath, ["-e", script], { cwd: ROOT, encoding: "utf8" });
  expect(loaded).toContain("consul-cluster.js");
  expect(loaded).not.toMatch(/@aws-sdk|@kubernetes|@pulumi\/(aws|kubernetes|policy)/);
});
