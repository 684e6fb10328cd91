/** The changes to the StatefulSet: its size and its rollout partition. */
import { FatalError, NotYet } from "../../../model/errors";
import type { Files } from "../../../model/files";
import { withTrust } from "../../../model/trust";
import { outputFor } from "../../../rollout/output";
import { HOLD_ALL, memberName, REVISION_ANNOTATION, type Template, VERSION_ANNOTATION } from "../layout";
import { type Api, until } from "./api";
import { claimName, provide, release, requireGrown } from "./claims";
import { lastingBlindness, unlessConflict } from "./failures";
import { replaceEmptySet, uidsOf } from "./first-deploy";
import type { Holdups } from "./holdups";
import type { Leaving } from "./leaving";
import { dropBalancers, dropServices, newIncarnation, register, unregister } from "./member-list";
import { crowdedZone, dropPlacer, mostInZone, place } from "./placing";
import {
  currentAnnotations,
  describeMembers,
  isUpdated,
  restingPartition,
  type Snapshot,
  snapshot,
} from "./pods";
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
    private readonly holdups: Holdups,
    private readonly leaving: Leaving,
  ) {}

  async add(): Promise<void> {
    const now = await this.look();
    const ordinal = now.ordinals.length;
    await this.chooseZone(now, ordinal);
    await this.prepare(ordinal, true);
    await this.change(({ partition }) => ({
      replicas: ordinal + 1,
      partition: Math.min(partition, ordinal),
    }));
  }

  /** The first member may go anywhere, and one whose volume is still there goes where that is. */
  private async chooseZone(now: Snapshot, ordinal: number): Promise<void> {
    const { api, template, holdups } = this;
    const like = now.set.spec?.template.spec;
    if (!api.location.spreadsZones || ordinal === 0 || !like) return dropPlacer(api);
    const claim = claimName(this.name(ordinal));
    if ((await api.get("PersistentVolumeClaim", claim))?.spec?.volumeName) return dropPlacer(api);
    // The scheduler counts only the pods that have a node.
    const unplaced = now.ordinals.find((other) => !now.pod(other)?.spec?.nodeName);
    if (unplaced !== undefined) {
      const { holdup } = (await describeMembers(api, now, holdups))[unplaced] ?? {};
      throw new NotYet(
        `${this.name(unplaced)} to get a node${holdup ? ` (${holdup.cause})` : ""}`,
        holdup?.underWay,
      );
    }
    await provide(api, template.claim, this.name(ordinal));
    await place(api, holdups, { like, template, claims: [claim], most: mostInZone(ordinal) });
  }

  /** A StatefulSet has no gaps, so any stopped member below this one starts too. */
  async start(ordinal: number): Promise<void> {
    for (let next = (await this.look()).replicas; next <= ordinal; next++) await this.prepare(next, false);
    await this.change(({ replicas }) => ({ replicas: Math.max(replicas, ordinal + 1) }));
  }

  /**
   * The controller would delete the pod as soon as the rollout partition is lowered, so the eviction comes first. A
   * pod that returns before that is only restarted again. `observed` is what the planner judged quorum on.
   */
  async restart(ordinal: number, fresh: boolean, observed: Snapshot | undefined): Promise<void> {
    const requireTurn = (now: Snapshot): void => {
      const skipped = now.ordinals.find((other) => other > ordinal && !isUpdated(now, other));
      if (skipped !== undefined) throw new Error(`${this.name(skipped)} would restart with it`);
    };
    await this.prepare(ordinal, fresh);
    const before = await this.look();
    requireTurn(before);
    this.leaving.requireUndisturbed(observed, before, ordinal);
    await this.leaving.evict(before, ordinal);
    await this.change((now) => {
      requireTurn(now);
      return { replicas: Math.max(now.replicas, ordinal + 1), partition: ordinal };
    });
    await this.replacePod(before, ordinal);
  }

  /** Retires the members of a cluster that has stored nothing, and gives its set the wanted claim template. */
  async startOver(): Promise<void> {
    for (const ordinal of (await this.look()).ordinals.toReversed()) await this.retire(ordinal);
    await replaceEmptySet(this.api, (await this.look()).set, this.template.claim);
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
    await release(this.api, claimName(name), this.template.deleteData);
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
    const { api } = this;
    await Promise.all([this.storeFiles(), this.dropUnplaced(now), requireGrown(api, now.ordinals.length)]);
    const zone = api.location.spreadsZones && (await crowdedZone(api, now));
    if (zone)
      outputFor(api.location.name).warn(
        `most servers are in ${zone}, whose loss would take the cluster; see "Zones" in docs/kubernetes.md`,
      );
    if (restingPartition(now) !== HOLD_ALL || !now.ordinals.every((ordinal) => isUpdated(now, ordinal)))
      return;
    await Promise.all([dropUnusedSecrets(api, this.template.secret), dropBalancers(api, now.memberList)]);
  }

  /** What is left of a next member that found no place, or no address. */
  private async dropUnplaced({ ordinals }: Snapshot): Promise<void> {
    await dropPlacer(this.api);
    await release(this.api, claimName(this.name(ordinals.length)), false);
    await dropServices(this.api, ordinals.length);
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
    if (!now || !uidsOf(now.set).includes(this.template.uid)) {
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
