/** The changes to the StatefulSet: its size and its rollout partition. */
import { FatalError } from "../../../model/errors";
import type { Files } from "../../../model/files";
import { withTrust } from "../../../model/trust";
import { HOLD_ALL, memberName, REVISION_ANNOTATION, type Template, VERSION_ANNOTATION } from "../layout";
import { type Api, until } from "./api";
import { provide, release } from "./claims";
import { lastingBlindness, unlessConflict } from "./failures";
import { newIncarnation, register, unregister } from "./member-list";
import { currentAnnotations, isUpdated, restingPartition, type Snapshot, snapshot } from "./pods";
import { readRecord } from "./record";
import { dropUnusedSecrets, holds, storeSecret } from "./secrets";
import { tryTemplate } from "./trial";

/** Written with the scale-down, so that a member whose retirement was cut short never returns on its data. */
const RETIRED_ANNOTATION = "pulumi-quorum/retired";

interface Change {
  replicas?: number;
  partition?: number;
  retired?: string;
}

export class Launcher {
  constructor(
    private readonly api: Api,
    private readonly template: Template,
  ) {}

  async add(): Promise<void> {
    const ordinal = (await this.look()).ordinals.length;
    await this.prepare(ordinal, true);
    await this.change(({ partition }) => ({
      replicas: ordinal + 1,
      partition: Math.min(partition, ordinal),
    }));
  }

  /** A StatefulSet has no gaps, so any stopped member below this one starts too. */
  async start(ordinal: number): Promise<void> {
    for (let next = (await this.look()).replicas; next <= ordinal; next++) await this.prepare(next, false);
    await this.change(({ replicas }) => ({ replicas: Math.max(replicas, ordinal + 1) }));
  }

  async restart(ordinal: number, fresh: boolean): Promise<void> {
    await this.prepare(ordinal, fresh);
    const before = await this.change((now) => {
      const skipped = now.ordinals.find((other) => other > ordinal && !isUpdated(now, other));
      if (skipped !== undefined) throw new Error(`${this.name(skipped)} would restart with it`);
      return { replicas: Math.max(now.replicas, ordinal + 1), partition: ordinal };
    });
    await this.replacePod(before, ordinal);
  }

  /** Below the rollout partition, a pod returns on the set's current revision, whose Secret is still there. */
  async rollBack(ordinal: number, revision: string): Promise<boolean> {
    const now = await this.look();
    const good = await currentAnnotations(this.api, now.set);
    const version = now.pod(ordinal)?.metadata?.annotations?.[VERSION_ANNOTATION];
    if (good?.[REVISION_ANNOTATION] !== revision || good[VERSION_ANNOTATION] !== version) return false;
    await this.replacePod(
      await this.change(({ partition }) => ({ partition: Math.max(partition, ordinal + 1) })),
      ordinal,
    );
    return true;
  }

  async validate(): Promise<string[]> {
    const { set } = await this.look();
    await this.storeFiles();
    return tryTemplate(this.api, set.spec?.template.spec, this.template);
  }

  private async replacePod(before: Snapshot, ordinal: number): Promise<void> {
    const uid = before.pod(ordinal)?.metadata?.uid;
    // The controller replaces a pod only while those above it are ready, and a broken one may be why they are not.
    await this.look();
    if (uid) await this.api.remove("Pod", this.name(ordinal), { uid });
    await until(`the old pod ${this.name(ordinal)} to stop`, async () => {
      return uid === undefined || (await this.api.get("Pod", this.name(ordinal)))?.metadata?.uid !== uid;
    });
  }

  async retire(ordinal: number): Promise<void> {
    const name = this.name(ordinal);
    await this.change((now) => {
      if (ordinal < now.ordinals.length - 1)
        throw new FatalError(`${name} cannot retire before the members above it`);
      return { replicas: Math.min(now.replicas, ordinal), retired: tenure(now, ordinal) };
    });
    await until(`${name} to stop`, async () => !(await this.api.get("Pod", name)));
    await release(this.api, name, this.template.deleteData);
    await unregister(this.api, ordinal);
  }

  /** Whichever pod starts next takes the template. */
  async halt(): Promise<void> {
    const { ordinals } = await this.change(() => ({ replicas: 0, partition: 0 }));
    await until(
      "every pod to stop; if one is on a node that is gone, delete that node or force-delete the pod",
      async () => {
        const now = await this.look();
        return ordinals.every((ordinal) => !now.pod(ordinal));
      },
    );
  }

  /** Leaves the rollout partition where an evicted pod returns as it was, and drops unused configuration. */
  async tidy(): Promise<void> {
    await until("every pod to be ready", async () => restingPartition(await this.look()) !== 0);
    const now = await this.change((latest) => ({ partition: restingPartition(latest) }));
    await this.storeFiles();
    if (restingPartition(now) !== HOLD_ALL || !now.ordinals.every((ordinal) => isUpdated(now, ordinal)))
      return;
    await dropUnusedSecrets(this.api, this.template.secret);
  }

  /** Puts everything in place that a member's pod needs. */
  async prepare(ordinal: number, fresh: boolean): Promise<void> {
    const now = await this.look();
    const retired =
      ordinal >= now.replicas && now.set.metadata?.annotations?.[RETIRED_ANNOTATION] === tenure(now, ordinal);
    await Promise.all([this.storeFiles(), provide(this.api, this.template.claim, this.name(ordinal))]);
    await register(this.api, ordinal, this.template.labels, fresh || retired ? newIncarnation() : undefined);
  }

  /** Patches the set as `decide` says, provided that it has not changed since `decide` saw it. */
  change(decide: (now: Snapshot) => Change): Promise<Snapshot> {
    return until("the StatefulSet to accept a change", async () => {
      const now = await this.look();
      const { replicas = now.replicas, partition = now.partition, retired } = decide(now);
      const patched = await unlessConflict(
        this.api.patch("StatefulSet", this.api.location.name, {
          metadata: {
            resourceVersion: now.set.metadata?.resourceVersion,
            annotations: { [RETIRED_ANNOTATION]: retired },
          },
          spec: { replicas, updateStrategy: { rollingUpdate: { partition } } },
        }),
      );
      return patched && now;
    });
  }

  /** Refuses a StatefulSet, or a template, other than the one that this update declared. */
  async look(): Promise<Snapshot> {
    const { namespace, name } = this.api.location;
    const now = await snapshot(this.api);
    const which = `the StatefulSet ${namespace}/${name}`;
    if (now?.set.metadata?.uid !== this.template.uid) {
      throw lastingBlindness(
        `in ${this.api.where}, ${which} is ${now ? "not the one that this stack created" : "gone"}; ` +
          "check kubeconfig and context, and if they are right run pulumi up --refresh",
      );
    }
    if (now.set.spec?.template.metadata?.annotations?.[REVISION_ANNOTATION] !== this.template.revision)
      throw new FatalError(`${which} has another template than this update wrote; run pulumi up --refresh`);
    return now;
  }

  async storeFiles(): Promise<void> {
    await storeSecret(this.api, { ...this.template, files: await this.files() });
  }

  /** Some files change without a restart, and a member needs those at its next start. */
  async filesAreStored(): Promise<boolean> {
    return holds(await this.api.get("Secret", this.template.secret), await this.files());
  }

  private async files(): Promise<Files> {
    return withTrust(this.template.files, await readRecord(this.api));
  }

  private name(ordinal: number): string {
    return memberName(this.api.location.name, ordinal);
  }
}

function tenure({ memberList }: Snapshot, ordinal: number): string {
  return `${ordinal}/${memberList.get(ordinal)?.incarnation ?? ""}`;
}
