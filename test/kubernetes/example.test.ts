/** The example stack, with lone servers and the kubeconfig of the environment. */
import { join } from "node:path";
import { expect, onTestFinished, test } from "vitest";
import { TestStack } from "../support/stack";
import versions from "./lab/versions.json";
import { CORE } from "./support/deployment";
import { Namespace } from "./support/namespace";

test.skipIf(CORE)(
  "the kubernetes stack deploys Consul and Nomad, and restarts them for a change",
  async () => {
    const namespace = await new Namespace().create();
    const stack = await TestStack.create(join(__dirname, "example.cjs"));
    onTestFinished(() => stack.dispose().finally(() => namespace.remove()));
    const preview = await stack.run("preview");
    expect(preview.ok, preview.text).toBe(true);

    const config = {
      namespace: namespace.name,
      storageClass: namespace.name,
      servers: 1,
      consulVersion: versions.consul.at(-1),
      nomadVersion: versions.nomad.at(-1),
      deletionProtection: false,
    };
    await stack.pulumi(
      "config",
      "set-all",
      ...Object.entries(config).map(([key, value]) => `--plaintext=${key}=${value}`),
    );
    const { outputs } = await stack.up({});
    for (const { members } of [outputs.consul, outputs.nomad])
      expect(members).toMatchObject([{ voter: true, leader: true }]);

    const before = await namespace.lives();
    await stack.pulumi("config", "set", "logLevel", "warn");
    await stack.up({});
    expect((await namespace.lives()).filter((life) => !before.includes(life))).toHaveLength(2);
  },
);
