/** Which Kubernetes cluster a stack goes to, and stays in. The laptop's own kubeconfig always names another. */
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { afterAll, beforeAll, expect, test } from "vitest";
import { Api } from "../../components/platforms/kubernetes/runtime/api";
import { register } from "../../components/platforms/kubernetes/runtime/member-list";
import versions from "./lab/versions.json";
import { CORE, Deployment } from "./support/deployment";
import { otherCluster } from "./support/elsewhere";

const ELSEWHERE = /the context "laptop" \(https:.*\) is another Kubernetes cluster than the one in which/;

let consul: Deployment;
let other: Awaited<ReturnType<typeof otherCluster>>;
let ours: string;
let namespace: string;
let lives: string[];

beforeAll(async () => {
  consul = await Deployment.create("consul", { version: versions.consul[0], servers: 1 });
  ({ kubeconfig: ours, namespace } = consul.args.platform);
  other = await otherCluster(namespace);
  consul.stack.env.KUBECONFIG = other.kubeconfig;
  Object.assign(consul.args.platform, { kubeconfig: undefined, namespace: undefined });
});
afterAll(() => consul.dispose().finally(() => other.stop()));

async function expectUntouched() {
  expect(await consul.namespace.lives()).toEqual(lives);
  const kinds = "statefulsets,services,secrets,configmaps,leases,pdb";
  expect(await other.kubectl("get", kinds, "--output=name")).toBe("configmap/kube-root-ca.crt");
}

test("a provider in the options decides, also when this update makes its cluster", async () => {
  const provider = { through: "providers", late: true, kubeconfig: ours, namespace };
  const preview = await consul.try("preview", { provider });
  expect(preview.plan, preview.text).toEqual(["found a new cluster of 1 on 1.7.3"]);
  await consul.up({ provider });
  await consul.expectVoters(1);
  lives = await consul.namespace.lives();
  await expectUntouched();
  expect((await consul.try("preview")).changes).toEqual({ same: expect.any(Number) });
});

test("so do the stack's settings, and a move between the two restarts nobody", async () => {
  const path = join(consul.stack.directory, "kubeconfig");
  writeFileSync(path, ours);
  await consul.stack.pulumi(
    "config",
    "set-all",
    `--plaintext=kubernetes:kubeconfig=${path}`,
    `--plaintext=kubernetes:namespace=${namespace}`,
  );
  const { changes } = await consul.up({ provider: undefined });
  expect(changes).not.toHaveProperty("replace");
  await expectUntouched();
});

test("up, destroy and refresh are refused once that kubeconfig leads elsewhere, and the next update mends the state", async () => {
  const path = join(consul.stack.directory, "kubeconfig");
  const urns = async () => (await consul.stack.resources()).map(({ urn }) => urn).toSorted();
  const before = await urns();
  writeFileSync(path, other.text);
  for (const operation of ["up", "destroy", "refresh"] as const) {
    const { ok, text } = await consul.stack.run(operation, consul.args);
    expect([ok, text]).toEqual([false, expect.stringMatching(ELSEWHERE)]);
    // The engine refreshes each resource by itself, so it has dropped those that it did not find.
    if (operation !== "refresh")
      expect((await urns()).filter((urn) => !urn.endsWith("-restoration"))).toEqual(
        before.filter((urn) => !urn.endsWith("-restoration")),
      );
  }
  writeFileSync(path, ours);
  await consul.up();
  expect(await urns()).toEqual(before);
  await expectUntouched();
});

test.skipIf(CORE)("a parent's provider comes before the stack's settings", async () => {
  const provider = { through: "parent", kubeconfig: other.text, namespace };
  const refused = await consul.try("preview", { provider });
  expect(refused.text).toMatch(ELSEWHERE);
  const rendering = await consul.try("preview", {
    provider: { through: "parent", kubeconfig: "", renderYamlToDirectory: "out" },
  });
  expect(rendering.text).toContain("renderYamlToDirectory of the Kubernetes provider is set");
  await expectUntouched();
});

test("a cluster without IPv4 Services is refused by name", async () => {
  const ports = [{ name: "api", number: 8500 }];
  const api = await Api.connect({ kubeconfig: other.text, namespace, name: "six", ports });
  await expect(register(api, 0, {})).rejects.toThrow(/has no IPv4 Services/);
});
