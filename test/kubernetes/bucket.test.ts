/** Snapshots in an S3 bucket, which outlive their namespace. Nomad 1.7 keeps its keys outside Raft, the hardest case. */
import { randomInt } from "node:crypto";
import { chmodSync, mkdirSync, readdirSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { afterAll, beforeAll, describe, expect, test } from "vitest";
import { expectFurnished, furnish } from "../recovery/state";
import versions from "./lab/versions.json";
import { CORE, Deployment, limitedKubeconfig } from "./support/deployment";
import { copyProgram, openFolder, serve } from "./support/elsewhere";
import { eventually, OWN_ADDRESS } from "./support/namespace";

describe.skipIf(CORE)("snapshotBucket", () => {
  const address = `${OWN_ADDRESS}:${randomInt(9000, 9200)}`;
  const snapshotBucket = {
    name: "backups",
    prefix: "/prod/",
    endpoint: `http://${address}`,
    credentialsSecret: "s3",
  };
  const args = {
    version: versions.nomad[0],
    servers: 1,
    snapshots: { everyMinutes: 1, keep: 1 },
    platform: { snapshotBucket },
  };
  let folder: string;
  let server: ReturnType<typeof serve>;
  let nomad: Deployment;
  let reader: string;

  beforeAll(async () => {
    folder = openFolder();
    mkdirSync(join(folder, "backups"));
    chmodSync(join(folder, "backups"), 0o777);
    const rclone = await copyProgram("rclone", folder);
    server = serve([rclone, "serve", "s3", folder, `--addr=${address}`, "--auth-key=backups,long-enough"], {
      env: { HOME: folder },
    });
    nomad = await Deployment.create("nomad", args);
    // These credentials will go with the namespace, so the state holds only their path.
    const path = join(nomad.stack.directory, "kubeconfig");
    writeFileSync(path, nomad.args.platform.kubeconfig);
    nomad.args.platform.kubeconfig = path;
  });
  afterAll(async () => {
    await nomad.dispose().finally(() => server.stop());
    rmSync(folder, { recursive: true });
  });

  const giveKeys = ({ namespace }: Deployment) =>
    namespace.kubectl(
      "create",
      "secret",
      "generic",
      "s3",
      "--from-literal=AWS_ACCESS_KEY_ID=backups",
      "--from-literal=AWS_SECRET_ACCESS_KEY=long-enough",
    );
  const stored = ({ outputs }: Deployment) =>
    readdirSync(join(folder, outputs.snapshotLocation.slice("s3://".length)));
  const nextSnapshot = (cluster: Deployment) => {
    const now = new Date(Date.now() + 1000).toISOString().replaceAll(/[-:]|\.\d+/g, "");
    return eventually(async () => {
      const name = stored(cluster).find((file) => file > now && file.endsWith("_scheduled.snap"));
      expect(stored(cluster)).toContain(`${name}.keys.tar`);
      return name;
    });
  };

  test("the schedule copies each snapshot there", async () => {
    await giveKeys(nomad);
    const platform = { snapshotBucket: { ...snapshotBucket, name: "backup" } };
    const mistyped = await nomad.try(
      "up",
      { platform },
      { killAt: /^could not install the snapshot schedule/ },
    );
    expect(mistyped.steps.at(-1), mistyped.text).toMatch(/^could not install the snapshot schedule/);
    await nomad.up();
    expect(nomad.outputs.snapshotLocation).toBe(`s3://backups/prod/${nomad.name}`);
    reader = await furnish(nomad.api, (await nomad.addresses())[0]);
    await nextSnapshot(nomad);
  });

  test("after the namespace is deleted, the cluster returns from the latest of them", async () => {
    const { namespace } = nomad;
    await namespace.kubectl("delete", "namespace", namespace.name);
    await namespace.create();
    await giveKeys(nomad);
    writeFileSync(nomad.args.platform.kubeconfig, await limitedKubeconfig(namespace));
    expect((await nomad.stack.run("refresh")).text).toMatch(/has neither the StatefulSet/);
    await nomad.up({ recover: { id: 1, from: "snapshot", snapshot: "latest" } });
    await expectFurnished(nomad.api, (await nomad.addresses())[0], reader);
  });

  test("a new cluster elsewhere starts from one, and its own schedule can reach both of its volumes", async () => {
    const fromSnapshot = `${nomad.outputs.snapshotLocation}/${stored(nomad).findLast((file) => file.endsWith("_scheduled.snap"))}`;
    const heir = await Deployment.create("nomad", { ...args, fromSnapshot });
    try {
      await giveKeys(heir);
      const missing = await heir.try("up", { fromSnapshot: `${nomad.outputs.snapshotLocation}/none.snap` });
      expect(missing.text).toMatch(/none\.snap, which does not exist/);
      await heir.up();
      await expectFurnished(heir.api, (await heir.addresses())[0], reader);
      await nextSnapshot(heir);
    } finally {
      await heir.dispose();
    }
  });
});
