/** A cluster of which nothing is left in its namespace, which looks just like a wrong context. */
import { join } from "node:path";
import { expect, test } from "vitest";
import versions from "./lab/versions.json";
import { CORE, Deployment } from "./support/deployment";

test.skipIf(CORE)(
  "it is never founded anew, and returns from a snapshot after a refresh",
  async (context) => {
    const lone = await Deployment.create("consul", { version: versions.consul[0], servers: 1 });
    context.onTestFinished(() => lone.dispose(), 300_000);
    await lone.up();
    const snapshot = join(lone.stack.directory, "consul.snap");
    const [address] = await lone.addresses();
    await lone.api.write(address, "kept");
    await lone.api.saveSnapshot(address, snapshot);
    const everything = "statefulsets,pods,pvc,services,configmaps,secrets,pdb";
    await lone.namespace.kubectl(
      "delete",
      everything,
      "--selector",
      `app.kubernetes.io/instance=${lone.name}`,
    );

    for (const operation of ["up", "refresh"] as const) {
      const { ok, text } = await lone.stack.run(operation, lone.args);
      expect(ok).toBe(false);
      expect(text).toMatch(/has neither the StatefulSet \S+ nor its genesis record/);
    }
    await lone.up({ recover: { id: 1, from: "snapshot", snapshot } });
    expect(await lone.api.keys((await lone.addresses())[0])).toContain("kept");
  },
);
