/** A cluster and a pool that the first release made, with the Role of its manual, under today's package. */
import { expect, test } from "vitest";
import { buildRelease } from "../support/release.cjs";
import { ROOT } from "../support/stack";
import versions from "./lab/versions.json";
import { CORE, Deployment, limitedKubeconfig, PATIENT } from "./support/deployment";

test("the corrected pod template comes by one guarded rollout, which preview announces", async (context) => {
  const release = await buildRelease();
  const args = { version: versions.consul[0], config: PATIENT, autopilot: { serverStabilizationTimeSec: 2 } };
  const consul = await Deployment.create(
    "consul",
    { ...args, platform: { drainSec: undefined } },
    { INSTALLED: "1" },
  );
  context.onTestFinished(() => consul.dispose(), 300_000);
  const urns = async () => (await consul.stack.resources()).map(({ urn }) => urn);

  consul.stack.install(release);
  const kubeconfig = await limitedKubeconfig(consul.namespace, undefined, release);
  const platform = { kubeconfig, namespace: consul.namespace.name };
  await consul.up({ platform, pool: CORE ? undefined : { kind: "kubernetes", platform } });
  const founders = await consul.expectVoters(3);
  const [before, lives, { token, caCertificate, address }] = [
    await urns(),
    await consul.namespace.lives(),
    consul.outputs,
  ];

  consul.stack.install(ROOT);
  const preview = await consul.try("preview");
  const cause = "pulumi-quorum corrects the pod template of 0.1.0 (see docs/upgrading.md)";
  expect(preview.openings, preview.text).toEqual([
    `3 of 3 voters healthy; ${cause}`,
    ...(CORE ? [] : [expect.stringContaining(cause)]),
  ]);
  expect(consul.ordinals(preview.plan, "restart")).toEqual([2, 1, 0]);
  expect(await consul.namespace.lives()).toEqual(lives);

  const { result } = await consul.writing(() => consul.up());
  expect(consul.ordinals(result.steps, "restart")).toEqual([2, 1, 0]);
  expect(Object.keys(result.changes!).toSorted()).toEqual(["create", "same", "update"]);
  expect(result.text).toContain("the credentials lack create on pods/eviction");
  expect(await consul.expectVoters(3)).toEqual(founders);
  expect(consul.outputs).toMatchObject({ token, caCertificate, address });
  expect(await urns()).toEqual(expect.arrayContaining(before));
  expect((await consul.try("preview")).changes).toEqual({ same: expect.any(Number) });
});
