/** A cluster's snapshots, in S3. Instances move them to and from the bucket by themselves, with their own role. */
import type { Readable } from "node:stream";
import { quote } from "shlex";
import { FatalError } from "../../../model/errors";
import type { Machine } from "../../../model/machine";
import type { Access } from "../../../rollout/backend";
import { outputFor } from "../../../rollout/output";
import {
  credentialFiles,
  jobScript,
  SCHEDULED,
  TIME_FORMAT,
  timerScript,
} from "../../../rollout/snapshots/jobs";
import type { Job, Schedule, SnapshotStore, SnapshotTool } from "../../../rollout/snapshots/store";
import { unit } from "../instance/user-data";
import { ACCESS_DIR, BUCKET_SCHEME, dataDir, HOME, type Location } from "../layout";
import { clientOptions, tolerate } from "./clients";
import { watched } from "./failures";
import type { InstanceGroup } from "./instance-group";
import { literal } from "./run-command";
import { paginateListObjectsV2, S3, Upload } from "./sdk";
import { unsealCommand } from "./seal";

const JOB_MS = 3_600_000;
const QUICK_MS = 30_000;

const TIMER_UNIT = "quorum-snapshots.service";
const TIMER_DIR = `${HOME}/schedule`;

/** Members take turns at a scheduled snapshot, this far apart at most. */
const MAX_TURN_SEC = 120;

function write(path: string, text: string): string {
  return `printf %s ${literal(text)} >"${path}"`;
}

export class BucketStore implements SnapshotStore {
  readonly inert = true;
  readonly location: string;
  private readonly s3: S3;
  private readonly scratch: string;

  constructor(
    private readonly place: Location,
    private readonly instanceGroup: InstanceGroup,
    private readonly access: Access,
    private readonly tool: SnapshotTool,
  ) {
    this.location = BUCKET_SCHEME + place.group;
    this.s3 = watched(new S3({ ...clientOptions(place), followRegionRedirects: true }));
    this.scratch = `/var/lib/${place.system}/snapshot-jobs`;
  }

  async list(): Promise<string[]> {
    const names: string[] = [];
    for await (const { Contents = [] } of paginateListObjectsV2(
      { client: this.s3 },
      { Bucket: this.place.group },
    ))
      names.push(...Contents.map(({ Key = "" }) => Key));
    return names;
  }

  async read(place: string): Promise<Readable | undefined> {
    const [, Bucket, Key] = /^s3:\/\/([^/]+)\/(.+)$/.exec(place) ?? [];
    if (!Bucket) throw new FatalError(`${place} cannot be read on aws; give a file, or s3://<bucket>/<name>`);
    const object = await this.s3.getObject({ Bucket, Key }).catch(tolerate("NoSuchKey", "NoSuchBucket"));
    return object?.Body as Readable | undefined;
  }

  async write(Key: string, Body: Readable): Promise<void> {
    await new Upload({
      client: this.s3,
      params: { Bucket: this.place.group, Key, Body },
      queueSize: 1,
    }).done();
  }

  /** Keys that it writes must belong to the server, so it runs as the server's user. */
  async run(job: Job, member: Machine): Promise<void> {
    const { system } = this.place;
    const folder = `${HOME}/job`;
    const script = `${this.install(folder, job, member)}
trap 'rm -r ${folder}' EXIT
cd / && HOME=${this.scratch} setpriv --reuid ${system} --regid ${system} --clear-groups sh ${folder}/job.sh`;
    await this.instanceGroup.runner(this.instanceGroup.idOf(member))(script, JOB_MS);
  }

  /** Every member has the timer, so that the loss of one skips no snapshot. */
  async schedule(schedule: Schedule | undefined, members: Machine[]): Promise<void> {
    const removal = `[ ! -d ${TIMER_DIR} ] || { systemctl disable --now ${TIMER_UNIT} && rm -r ${TIMER_DIR}; }`;
    await Promise.all(
      members.map((member, turn) =>
        this.instanceGroup.runner(this.instanceGroup.idOf(member))(
          schedule ? this.timer(schedule, member, turn) : removal,
          QUICK_MS,
        ),
      ),
    );
  }

  async close(): Promise<void> {
    this.s3.destroy();
  }

  private timer({ everyMinutes, ...job }: Schedule, member: Machine, turn: number): string {
    const periodSec = everyMinutes * 60;
    const unlessTaken = `since=$(date -u -d "@$(($(date +%s) / ${periodSec} * ${periodSec}))" ${TIME_FORMAT})
if list | awk -v since="$since" '/${SCHEDULED}$/ && $0 >= since { found = 1 } END { exit !found }'; then exit; fi`;
    const delaySec = turn * Math.min(MAX_TURN_SEC, periodSec / 10);
    const command = ["/bin/sh", `${TIMER_DIR}/timer.sh`];
    const service = { name: this.place.system, role: "snapshots", env: {}, prepare: "/bin/true", command };
    return `${this.install(TIMER_DIR, { ...job, text: `${unlessTaken}\n${job.text}` }, member)}
${write(`${TIMER_DIR}/timer.sh`, timerScript(`${TIMER_DIR}/job.sh`, everyMinutes, delaySec))}
${write(`/etc/systemd/system/${TIMER_UNIT}`, unit({ ...service, confined: true }))}
systemctl daemon-reload
systemctl enable ${TIMER_UNIT}
systemctl restart --no-block ${TIMER_UNIT}`;
  }

  /** Puts the job and its credentials in a folder that only root and the server's user can enter. */
  private install(folder: string, job: Job, member: Machine): string {
    const { system, group, region } = this.place;
    const { token, ...plain } = credentialFiles(this.access);
    const { keys } = this.tool;
    const environment = {
      program: `/usr/local/bin/${system}`,
      addresses: [member.address],
      credentials: folder,
      keys: keys ? [`${dataDir(system, this.instanceGroup.idOf(member))}/${keys.directory}`] : [],
      scratch: this.scratch,
      store: `bucket=${quote(BUCKET_SCHEME + group)}
s3() { aws s3 "$@" --region ${quote(region)}; }
list() { s3 ls "$bucket/" | awk '{ print $4 }'; }
put() { s3 cp "$1" "$bucket/$2" --only-show-errors; }
get() { s3 cp "$bucket/$1" "$2" --only-show-errors; }
drop() { s3 rm "$bucket/$1" --only-show-errors; }`,
    };
    const files = { ...plain, "job.sh": jobScript(this.tool, this.access, environment, job) };
    return `set -e
umask 022
install -d -m 750 -o root -g ${system} ${folder}
install -d -m 700 -o ${system} -g ${system} ${this.scratch}
${unsealCommand(token, this.access.secrets.recoveryToken, `${HOME}/${ACCESS_DIR}/recoveryToken`)} >${folder}/token
${Object.entries(files)
  .map(([name, text]) => write(`${folder}/${name}`, text))
  .join("\n")}`;
  }
}

/** At `destroy`. S3 itself refuses to delete a bucket that holds anything. */
export async function dropIfEmpty(place: Location): Promise<void> {
  const s3 = watched(new S3(clientOptions(place)));
  await s3
    .deleteBucket({ Bucket: place.group })
    .catch((error: Error) => {
      if (error.name !== "BucketNotEmpty") return tolerate("NoSuchBucket")(error);
      return outputFor(place.label).note(`the snapshots stay in ${BUCKET_SCHEME}${place.group}`);
    })
    .finally(() => s3.destroy());
}
