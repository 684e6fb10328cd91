/** A cluster's snapshots, on a claim of their own. The rollout reaches it through a pod that it starts for the purpose. */
import { Readable } from "node:stream";
import { FatalError, rethrowIfBlind } from "../../../../model/errors";
import type { Machine } from "../../../../model/machine";
import type { Access } from "../../../../rollout/backend";
import { credentialFiles, directoryStore, jobScript } from "../../../../rollout/snapshots/jobs";
import type { Job, Schedule, SnapshotStore, SnapshotTool } from "../../../../rollout/snapshots/store";
import { CLAIM_SCHEME, DATA_DIR, INSTANCE_LABEL, snapshotsName, type Template } from "../../layout";
import { type Api, type Objects, until } from "../api";
import { run } from "../exec";
import { unlessConflict } from "../failures";
import { report } from "../pods";
import { storeSecret } from "../secrets";
import { CREDENTIALS_PATH, type SnapshotPod, snapshotPodSpec, STORE_PATH } from "./pod";
import { download, upload } from "./transfer";

/** No job may take longer, and a pod that a killed update left behind ends after it. */
const JOB_SEC = 3600;
const LONG = { timeoutMs: JOB_SEC * 1000 };

/** Where the rollout's pod holds a member's keys on their way to or from a snapshot. */
const STAGED_KEYS = "/tmp/keys";

export function cronOf(everyMinutes: number): string {
  if (everyMinutes < 60) return `*/${everyMinutes} * * * *`;
  return everyMinutes === 1440 ? "0 0 * * *" : `0 */${everyMinutes / 60} * * *`;
}

export class ClaimStore implements SnapshotStore {
  readonly inert = false;
  readonly location: string;
  private readonly name: string;
  /** Its objects are no members: no Service sends to them, and `deleteData` spares the claim. */
  private readonly apart: Api;
  /** The pods that this run has started, by name. */
  private readonly pods = new Map<string, { claim: string; image: unknown }>();

  constructor(
    private readonly api: Api,
    private readonly access: Access,
    private readonly tool: SnapshotTool,
    private readonly template: Template | undefined,
  ) {
    this.name = snapshotsName(api.location.name);
    this.location = CLAIM_SCHEME + this.name;
    this.apart = api.apart(this.name);
  }

  async list(): Promise<string[]> {
    if (!(await this.api.get("PersistentVolumeClaim", this.name))) return [];
    const listing = await run(this.api, await this.pod(this.name), 'ls -1 "$1"', [STORE_PATH]);
    return String(listing).split("\n").filter(Boolean);
  }

  async read(place: string): Promise<Readable | undefined> {
    const [, claim, file] = /^pvc:\/\/([a-z\d.-]+)\/(.+)$/.exec(place) ?? [];
    if (!claim)
      throw new FatalError(`${place} cannot be read on kubernetes; give a file, or pvc://<claim>/<name>`);
    if (!(await this.api.get("PersistentVolumeClaim", claim))) return undefined;
    const pieces = await download(this.api, await this.pod(claim), `${STORE_PATH}/${file}`);
    return pieces && Readable.from(pieces, { objectMode: false });
  }

  async write(name: string, content: Readable): Promise<void> {
    const [pod, partial] = [await this.pod(this.name), `${STORE_PATH}/.incoming`];
    await upload(this.api, pod, partial, content);
    await run(this.api, pod, 'sync && mv "$1" "$2"', [partial, `${STORE_PATH}/${name}`], LONG);
  }

  async run(job: Job, member: Machine): Promise<void> {
    const pod = await this.pod(this.name, member);
    const own = `${DATA_DIR}/${this.tool.keys?.directory}`;
    if (job.keys === "read") await this.copy([member.name, own], [pod, STAGED_KEYS]);
    await run(this.api, pod, this.script(job, [member], STAGED_KEYS), [], LONG);
    if (job.keys === "write") await this.copy([pod, STAGED_KEYS], [member.name, own]);
  }

  async schedule(schedule: Schedule | undefined, members: Machine[]): Promise<void> {
    if (!schedule) return this.api.remove("CronJob", this.name);
    await this.provide();
    const script = this.script(schedule, members, `${DATA_DIR}/${this.tool.keys?.directory}`);
    const spec = snapshotPodSpec(this.api, {
      like: await this.serverSpec(members.find(({ version }) => version === schedule.version)),
      claim: this.name,
      // Kubernetes would expand $(NAME) in a command.
      command: ["sh", "-c", script.replaceAll("$", "$$$$")],
      besideMember: schedule.keys !== undefined,
    });
    const template = { metadata: { labels: this.labels() }, spec };
    await this.apart.apply("CronJob", this.name, {
      metadata: template.metadata,
      spec: {
        schedule: cronOf(schedule.everyMinutes),
        timeZone: "Etc/UTC",
        concurrencyPolicy: "Forbid",
        successfulJobsHistoryLimit: 1,
        jobTemplate: { spec: { backoffLimit: 2, activeDeadlineSeconds: JOB_SEC, template } },
      },
    });
  }

  async close(): Promise<void> {
    await Promise.all([...this.pods.keys()].map((pod) => this.api.remove("Pod", pod)));
  }

  private labels(): Record<string, string> {
    return {
      ...this.template?.labels,
      "app.kubernetes.io/component": "snapshots",
      [INSTANCE_LABEL]: this.name,
    };
  }

  private script(job: Job, members: Machine[], keys: string): string {
    // A member's Service answers at once, where the DNS name of a pod that has just started may not.
    const addresses = members.map(
      ({ address, peerAddress }) =>
        Object.assign(new URL(address), { hostname: peerAddress.split(":")[0] }).origin,
    );
    const at = { program: this.tool.program, addresses, credentials: CREDENTIALS_PATH, keys: [keys] };
    return jobScript(
      this.tool,
      this.access,
      { ...at, scratch: STORE_PATH, store: directoryStore(STORE_PATH) },
      job,
    );
  }

  private async copy([from, source]: [string, string], [to, target]: [string, string]): Promise<void> {
    const input = await run(this.api, from, 'tar -cf - -C "$1" .', [source]);
    const unpack = `umask 077 && mkdir -p "$1" && head -c ${input.length} | tar -xof - -C "$1"`;
    await run(this.api, to, unpack, [target], { input });
  }

  private async provide(): Promise<void> {
    const labels = this.labels();
    if (!this.template) throw new Error("only a rollout can reach the snapshots");
    const { spec } = this.template.claim as Objects["PersistentVolumeClaim"];
    await Promise.all([
      storeSecret(this.apart, { uid: "", secret: this.name, files: credentialFiles(this.access), labels }),
      unlessConflict(this.apart.create("PersistentVolumeClaim", this.name, { metadata: { labels }, spec })),
    ]);
  }

  /** A member's image is known to work, which the template's is not. */
  private async serverSpec(member: Machine | undefined): Promise<SnapshotPod["like"]> {
    const pod = member && (await this.api.get("Pod", member.name));
    const spec =
      pod?.spec ?? (await this.api.get("StatefulSet", this.api.location.name))?.spec?.template.spec;
    if (!spec) throw new Error(`the StatefulSet ${this.api.location.name} is gone`);
    return spec;
  }

  /** Gives the name of a running pod that mounts this claim and, if one is given, has this member's image. */
  private async pod(claim: string, member?: Machine): Promise<string> {
    const name = `${this.name}-${claim === this.name ? "keeper" : "reader"}`;
    const like = await this.serverSpec(member);
    const spec = snapshotPodSpec(this.api, { like, claim, command: ["sleep", String(JOB_SEC)] });
    const image = spec.containers[0]?.image;
    const phase = async (): Promise<string | undefined> => (await this.api.get("Pod", name))?.status?.phase;
    const started = this.pods.get(name);
    if (
      started?.claim !== claim ||
      (member && started.image !== image) ||
      ((await phase()) ?? "Failed").match(/Failed|Succeeded/)
    ) {
      await Promise.all([this.provide(), this.api.remove("Pod", name)]);
      await until(`the old pod ${name} to go`, async () => (await phase()) === undefined);
      await this.apart.create("Pod", name, { metadata: { labels: this.labels() }, spec });
      this.pods.set(name, { claim, image });
    }
    await until(`the pod ${name} to run`, async () => (await phase()) === "Running").catch(
      async (error: Error) => {
        rethrowIfBlind(error);
        throw new Error(`${error.message}\n${await report(this.api, name)}`);
      },
    );
    return name;
  }
}
