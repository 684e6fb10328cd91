/** A protected cluster whose first updates are wrong in every usual way, and which is never destroyed to mend them. */
import { afterAll, beforeAll, describe, expect, test } from "vitest";
import versions from "./lab/versions.json";
import { CORE, Deployment, PATIENT } from "./support/deployment";

describe.skipIf(CORE)("a first deploy", () => {
  let consul: Deployment;

  beforeAll(async () => {
    // An update that waited for this timeout would outlast the test.
    const args = {
      version: versions.consul[0],
      config: PATIENT,
      stepTimeoutSec: 3000,
      deletionProtection: true,
    };
    consul = await Deployment.create("consul", { ...args, platform: { spread: "required" } });
  });
  afterAll(() => consul.up({ deletionProtection: false }).then(() => consul.dispose()));

  test.for([
    [{ image: "localhost/missing" }, /image "localhost\/missing:1\./],
    [{ serviceAccountName: "absent" }, /serviceaccount "absent" not found/],
    [
      { storageClass: undefined },
      /storageClass is missing, and this Kubernetes cluster has no default class/,
    ],
    [{ storageClass: "gp33" }, /storageClass is "gp33", which does not exist/],
  ] as const)("with %j fails with the cause", async ([platform, cause]) => {
    const { ok, text } = await consul.try("up", { platform });
    expect([ok, text]).toEqual([false, expect.stringMatching(cause)]);
  });

  test("a pod that fits nowhere says so, and waits", async () => {
    const platform = { nodeSelector: { pool: "none" } };
    const { steps, text } = await consul.try("up", { platform }, { killAt: /fits no node/ });
    expect(steps.at(-1), text).toMatch(
      /^wait for .*it fits no node: 0\/3 nodes .* didn't match Pod's node affinity/,
    );
  });

  test("the next update forms the cluster, one server in each zone", async () => {
    await consul.up();
    await consul.expectVoters(3);
    expect((await consul.zones()).toSorted()).toEqual(["zone-1", "zone-2", "zone-3"]);
    const { spec } = await consul.namespace.get("statefulset", consul.name);
    expect(spec.volumeClaimTemplates[0].spec.storageClassName).toBe(consul.namespace.name);
    expect(spec.template.spec.nodeSelector).toBeUndefined();
    expect(await consul.namespace.names("pods,pvc")).toHaveLength(6);
    expect((await consul.try("preview")).changes).toEqual({ same: expect.any(Number) });
  });
});

test.skipIf(CORE)(
  "a search cluster has no trial, so its own pod shows a bad image, and the next update mends it",
  async (context) => {
    const args = { product: "opensearch", version: "2.19.1", servers: 1, stepTimeoutSec: 3000 };
    const search = await Deployment.create("search", args);
    context.onTestFinished(() => search.dispose(), 300_000);
    const { text } = await search.try("up", { platform: { image: "localhost/missing" } });
    expect(text).toMatch(/-0 cannot start[^]*image "localhost\/missing:2/);
    const { outputs, steps } = await search.up();
    expect(steps).toContain(`try the image of ${search.member(0)} again`);
    expect(outputs.members).toMatchObject([{ leader: true }]);
  },
);
