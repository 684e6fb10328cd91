/** A Nomad cluster through a canary upgrade, evictions and a killed engine. Each test builds on the last. */
import execa from "execa";
import { afterAll, beforeAll, describe, expect, test } from "vitest";
import versions from "./lab/versions.json";
import { CORE, Deployment } from "./support/deployment";
import { eventually } from "./support/namespace";

const [OLD, NEW] = versions.nomad;

describe.skipIf(CORE)("Nomad", () => {
  let nomad: Deployment;
  let founders: string[];

  beforeAll(async () => {
    const args = {
      version: OLD,
      config: { log_level: "info" },
      autopilot: { serverStabilizationTimeSec: 2 },
    };
    nomad = await Deployment.create("nomad", { ...args, deleteData: true });
  });
  afterAll(() => nomad.dispose());

  /** What each server says that it runs. */
  async function running() {
    const answers = (await nomad.addresses()).map((address) =>
      nomad.api.call(address, "GET", "/v1/agent/self"),
    );
    return (await Promise.all(answers)).map(
      ({ config }) => `${config.Version.Version} ${config.LogLevel.toLowerCase()}`,
    );
  }

  /** An eviction, as a node drain makes it. The disruption budget may turn it down for a while. */
  async function evict(ordinal: number) {
    const name = nomad.member(ordinal);
    const { uid } = (await nomad.namespace.get("pod", name)).metadata;
    const input = JSON.stringify({ apiVersion: "policy/v1", kind: "Eviction", metadata: { name } });
    const path = `/api/v1/namespaces/${nomad.namespace.name}/pods/${name}/eviction`;
    await eventually(() => execa("kubectl", ["create", "--raw", path, "--filename", "-"], { input }));
    await eventually(async () => expect((await nomad.namespace.get("pod", name)).metadata.uid).not.toBe(uid));
    await nomad.expectVoters(3);
  }

  test("forms three voters", async () => {
    await nomad.up();
    founders = await nomad.expectVoters(3);
    expect(nomad.outputs.address).toBe(`https://${nomad.name}-client.${nomad.namespace.name}.svc:4646`);
    expect(await running()).toEqual(Array(3).fill(`${OLD} info`));
  });

  test("keeps its voters when two of three pods move at once", async () => {
    await nomad.writing(async () => {
      await nomad.namespace.kubectl("delete", "pods", nomad.member(0), nomad.member(1));
      expect(await nomad.expectVoters(3)).toEqual(founders);
    });
  });

  test("a canary pause holds across runs, and evicted pods return with the image and config that they had", async () => {
    const paused = [`${OLD} info`, `${OLD} info`, `${NEW} warn`];
    await nomad.writing(async () => {
      await nomad.up({ version: NEW, config: { log_level: "warn" }, pauseAfter: 1 });
      expect(nomad.outputs.pending).toEqual([nomad.member(0), nomad.member(1)]);
      expect(await running()).toEqual(paused);

      // After a refresh Pulumi writes the StatefulSet again, and so raises the rollout partition.
      const before = await nomad.namespace.lives();
      await nomad.up({}, { options: { refresh: true } });
      expect(await nomad.namespace.lives()).toEqual(before);
      expect(await nomad.partition()).toBe(2);

      await evict(0);
      await evict(2);
    });
    expect(await running()).toEqual(paused);
  });

  test("lifting the pause finishes the upgrade, and no write fails outside a leadership transfer", async () => {
    const { result, writes } = await nomad.writing(() => nomad.up({ pauseAfter: undefined }));
    expect(nomad.ordinals(result.steps, "restart")).toEqual([1, 0]);
    expect(await running()).toEqual(Array(3).fill(`${NEW} warn`));
    expect(await nomad.expectVoters(3)).toEqual(founders);
    // A leader turns writes away for the instant of a transfer.
    expect(writes.failures.filter((failure) => !/leadership/i.test(failure))).toEqual([]);
  });

  test("after the engine is killed in mid-rollout, the next template is inert and the next run finishes", async () => {
    await nomad.writing(async () => {
      const killed = await nomad.try("up", { config: { log_level: "debug" } }, { killAt: /^restart \S+-1$/ });
      expect(killed.ok).toBe(false);
      // Whatever the dead rollout had set going comes to rest.
      await eventually(async () => {
        const { spec, status } = await nomad.namespace.get("statefulset", nomad.name);
        expect(status.updatedReplicas).toBe(3 - spec.updateStrategy.rollingUpdate.partition);
        const [lease] = (await nomad.namespace.get("leases")).items;
        expect(Date.now() - Date.parse(lease?.spec.renewTime ?? 0)).toBeGreaterThan(8000);
      });
      await nomad.expectVoters(3);
      expect(await nomad.partition()).toBeLessThan(3);
      expect((await running())[0]).toBe(`${NEW} warn`);

      // Only the StatefulSet is written here, as if a second kill had come before the rollout.
      const before = await nomad.namespace.lives();
      const target = (await nomad.stack.resources())
        .filter(({ urn }) => !urn.endsWith("-rollout"))
        .map(({ urn }) => urn);
      await nomad.up({ config: { log_level: "error" } }, { options: { target } });
      const { metadata, status } = await nomad.namespace.get("statefulset", nomad.name);
      expect(status.observedGeneration).toBe(metadata.generation);
      expect(status.updatedReplicas ?? 0).toBe(0);
      expect(await nomad.partition()).toBe(1000);
      await nomad.expectVoters(3);
      expect(await nomad.namespace.lives()).toEqual(before);

      const { steps } = await nomad.up();
      expect(nomad.ordinals(steps, "restart")).toEqual([2, 1, 0]);
    });
    expect(await running()).toEqual(Array(3).fill(`${NEW} error`));
    expect(await nomad.expectVoters(3)).toEqual(founders);
  });

  test("3 to 5 to 3 restarts no pod, and with deleteData gives up the retired disks", async () => {
    const before = await nomad.namespace.lives();
    const { writes } = await nomad.writing(async () => {
      await nomad.up({ servers: 5 });
      await nomad.expectVoters(5);
    });
    expect(writes.failures).toEqual([]);
    await nomad.writing(() => nomad.up({ servers: 3 }));
    expect(await nomad.expectVoters(3)).toEqual(founders);
    expect(await nomad.namespace.lives()).toEqual(before);
    await eventually(async () =>
      expect((await nomad.namespace.names("pvc")).filter((name) => name.includes("/data-"))).toHaveLength(3),
    );
  });

  test("after all pods are deleted at once, the same cluster returns by itself", async () => {
    await nomad.writing(async () => {
      await nomad.namespace.kubectl("delete", "pods", "--selector", "statefulset.kubernetes.io/pod-name");
      expect(await nomad.expectVoters(3)).toEqual(founders);
    });
  });

  test("destroy with deleteData leaves only the snapshot from before the upgrade", async () => {
    const outcome = await nomad.stack.run("destroy");
    expect(outcome.ok, outcome.text).toBe(true);
    await eventually(async () =>
      expect(await nomad.namespace.names("pvc")).toEqual([`persistentvolumeclaim/${nomad.name}-snapshots`]),
    );
  });
});
