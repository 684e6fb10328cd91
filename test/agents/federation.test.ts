import { beforeAll, expect, test, vi } from "vitest";
import { CORE } from "../support/stack";
import { buildConsul, CONSUL, consulPlugin } from "./programs";
import { Service, webJob } from "./service";
import { consul, nomad, pool, Site } from "./site";

beforeAll(buildConsul);

const voters = async (call: any) =>
  (await call("GET", "/v1/operator/raft/configuration")).Servers.map((server: any) => server.Node).toSorted();

/** A token that the primary makes opens in the secondary what its policy says, and nothing else. */
async function expectSharedTokens(site: Site, primary: string, other: Site, secondary: string) {
  const [first, second] = [site.caller(primary), other.caller(secondary)];
  if (site.outputs[primary].connection.system === "consul") {
    await first("PUT", "/v1/acl/policy", { Name: "app", Rules: 'key_prefix "app/" { policy = "write" }' });
    const { SecretID } = await first("PUT", "/v1/acl/token", { Policies: [{ Name: "app" }] });
    await vi.waitFor(() => second("PUT", "/v1/kv/app/x", 1, SecretID), { timeout: 60_000, interval: 1000 });
    await expect(second("PUT", "/v1/kv/other", 1, SecretID)).rejects.toThrow("403");
    await expect(first("GET", "/v1/kv/app/x")).rejects.toThrow("404");
    expect(await second("GET", "/v1/acl/replication")).toMatchObject({
      Running: true,
      ReplicationType: "tokens",
    });
  } else {
    await first("PUT", "/v1/acl/policy/reader", { Name: "reader", Rules: 'node { policy = "read" }' });
    const { SecretID } = await first("PUT", "/v1/acl/token", {
      Type: "client",
      Policies: ["reader"],
      Global: true,
    });
    await vi.waitFor(() => second("GET", "/v1/nodes", undefined, SecretID), {
      timeout: 60_000,
      interval: 1000,
    });
    await expect(second("GET", "/v1/acl/tokens", undefined, SecretID)).rejects.toThrow("403");
  }
}

test("in one stack, a secondary datacenter and a second region share tokens and nothing else", async (context) => {
  const site = await Site.declare(context, {}, await consulPlugin());
  const platform = { basePort: site.platform.basePort + 300 };
  site.extra = { keys: 'key "declared" { policy = "read" }' };
  await site.up({
    consul: consul({ version: "1.7.3" }),
    west: consul({ version: "1.7.3", datacenter: "west", primary: "@consul", platform }),
    nomad: nomad({ version: "1.11.3" }),
    eu: nomad({ version: "1.11.3", region: "eu", primary: "@nomad", platform }),
  });
  await expectSharedTokens(site, "consul", site, "west");
  await expectSharedTokens(site, "nomad", site, "eu");
  expect(
    await Promise.all(["consul", "west", "nomad", "eu"].map((name) => voters(site.caller(name)))),
  ).toEqual([["consul-0"], ["west-0"], ["nomad-0.global"], ["eu-0.eu"]]);
  // The program declared this one through the cluster's provider.
  const policies = await site.caller("consul")("GET", "/v1/acl/policies");
  expect(policies.map((policy: any) => policy.Name)).toContain("declared");
});

test.skipIf(CORE)(
  "across stacks, secondaries of three servers run workers and keep quorum",
  async (context) => {
    const first = await Site.declare(context, {
      consul: consul({ version: CONSUL }),
      nomad: nomad({ version: "1.11.3" }),
    });
    await first.up();
    const second = await Site.declare(
      context,
      {
        // They take the names of their primaries, and so do their members.
        consul: consul({ version: CONSUL, datacenter: "west", primary: "@test/consul", servers: 3 }),
        nomad: nomad({
          version: "1.11.3",
          region: "eu",
          primary: "@test/nomad",
          consul: "@consul",
          servers: 3,
        }),
        workers: pool({ nomad: "@nomad", nodePool: "europe" }),
      },
      { PULUMI_BACKEND_URL: first.stack.env.PULUMI_BACKEND_URL },
      "second",
    );
    await second.up();
    await expectSharedTokens(first, "consul", second, "consul");
    await expectSharedTokens(first, "nomad", second, "nomad");
    await second.caller("nomad")(
      "PUT",
      "/v1/jobs",
      webJob("web", 1, { job: { Region: "eu", NodePool: "europe" } }),
    );
    expect(await new Service(second.caller("consul"), "web").reach(1)).toEqual(second.workers("workers"));

    const rolled = await second.up({ consul: { restart: 1 }, nomad: { restart: 1 } });
    expect(rolled.steps.filter((step) => step.startsWith("restart"))).toHaveLength(6);
    expect(await voters(first.caller("nomad"))).toEqual(["nomad-0.global"]);
    expect(await voters(second.caller("nomad"))).toEqual(["nomad-0.eu", "nomad-1.eu", "nomad-2.eu"]);
    expect(await voters(second.caller("consul"))).toEqual(["consul-0", "consul-1", "consul-2"]);

    const orphaned = await second.attempt("preview", { consul: { primary: undefined } });
    expect(orphaned.text).toContain('primary goes from "dc1" to "none"');
  },
);
