/** A cluster's snapshots, in S3. Instances move them to and from the bucket by themselves, with their own role. */
import type { Readable } from "node:stream";
import { quote } from "shlex";
import { FatalError } from "../../../model/errors";
import type { Machine } from "../../../model/machine";
import type { Access } from "../../../rollout/backend";
import {
  credentialFiles,
  jobScript,
  SCHEDULED,
  TIME_FORMAT,
  timerScript,
} from "../../../rollout/snapshots/jobs";
import type { Job, Schedule, SnapshotStore, SnapshotTool } from "../../../rollout/snapshots/store";
import { unit } from "../instance/service";
import {
  ACCESS_DIR,
  HOME,
  type Location,
  SCHEDULE_UNIT,
  scheduleDir,
  type SnapshotFolder,
  snapshotFolder,
  snapshotScratch,
} from "../layout";
import { tolerate } from "./clients";
import type { Host } from "./host";
import { literal } from "./run-command";
import { paginateListObjectsV2, type S3, Upload } from "./sdk";
import { unsealCommand } from "./seal";
import type { ServerGroup } from "./server-group";

const JOB_MS = 3_600_000;
const QUICK_MS = 30_000;

/** Members take turns at a scheduled snapshot, this far apart at most. */
const MAX_TURN_SEC = 120;

function write(path: string, text: string): string {
  return `printf %s ${literal(text)} >"${path}"`;
}

export class BucketStore implements SnapshotStore {
  readonly inert = true;
  readonly location: string;
  private readonly s3: S3;
  private readonly folder: SnapshotFolder;
  private readonly scratch: string;

  constructor(
    private readonly place: Location,
    private readonly servers: ServerGroup,
    private readonly access: Access,
    private readonly tool: SnapshotTool,
  ) {
    this.folder = snapshotFolder(place);
    this.location = this.folder.url;
    this.s3 = servers.instances.clients.s3;
    this.scratch = snapshotScratch(place.system);
  }

  async list(): Promise<string[]> {
    const names: string[] = [];
    const { bucket: Bucket, prefix: Prefix } = this.folder;
    for await (const { Contents = [] } of paginateListObjectsV2({ client: this.s3 }, { Bucket, Prefix }))
      names.push(...Contents.map(({ Key = "" }) => Key.slice(Prefix.length)));
    return names;
  }

  async read(place: string): Promise<Readable | undefined> {
    const [, Bucket, Key] = /^s3:\/\/([^/]+)\/(.+)$/.exec(place) ?? [];
    if (!Bucket) throw new FatalError(`${place} cannot be read on aws; give a file, or s3://<bucket>/<name>`);
    const object = await this.s3.getObject({ Bucket, Key }).catch(tolerate("NoSuchKey", "NoSuchBucket"));
    return object?.Body as Readable | undefined;
  }

  async write(name: string, Body: Readable): Promise<void> {
    await new Upload({
      client: this.s3,
      params: { Bucket: this.folder.bucket, Key: this.folder.prefix + name, Body },
      queueSize: 1,
    }).done();
  }

  /** Keys that it writes must belong to the server, so it runs as the server's user. */
  async run(job: Job, member: Machine): Promise<void> {
    const { system } = this.place;
    const folder = `${HOME}/job`;
    const host = await this.servers.hostOf(member);
    const script = `${this.install(folder, job, member, host)}
trap 'rm -r ${folder}' EXIT
cd / && HOME=${this.scratch} setpriv --reuid ${system} --regid ${system} --clear-groups sh ${folder}/job.sh`;
    await host.run(script, JOB_MS);
  }

  /** Every member has the timer, so that the loss of one skips no snapshot. */
  async schedule(schedule: Schedule | undefined, members: Machine[]): Promise<void> {
    const put = async (member: Machine, turn: number): Promise<unknown> => {
      const host = await this.servers.hostOf(member);
      const folder = scheduleDir(host.memberId);
      const removal = `[ ! -d ${folder} ] || { systemctl disable --now ${SCHEDULE_UNIT} && rm -r ${folder}; }`;
      return host.run(schedule ? this.timer(schedule, member, host, turn) : removal, QUICK_MS);
    };
    await Promise.all(members.map(put));
  }

  /** Its client is the backend's. */
  async close(): Promise<void> {}

  private timer({ everyMinutes, ...job }: Schedule, member: Machine, host: Host, turn: number): string {
    const folder = scheduleDir(host.memberId);
    const periodSec = everyMinutes * 60;
    const unlessTaken = `since=$(date -u -d "@$(($(date +%s) / ${periodSec} * ${periodSec}))" ${TIME_FORMAT})
if list | awk -v since="$since" '/${SCHEDULED}$/ && $0 >= since { found = 1 } END { exit !found }'; then exit; fi`;
    const delaySec = turn * Math.min(MAX_TURN_SEC, periodSec / 10);
    const command = ["/bin/sh", `${folder}/timer.sh`];
    const service = { name: this.place.system, role: "snapshots", env: {}, prepare: "/bin/true", command };
    return `${this.install(folder, { ...job, text: `${unlessTaken}\n${job.text}` }, member, host)}
${write(`${folder}/timer.sh`, timerScript(`${folder}/job.sh`, everyMinutes, delaySec))}
${write(`${folder}/${SCHEDULE_UNIT}`, unit({ ...service, confined: true }))}
cp ${folder}/${SCHEDULE_UNIT} /etc/systemd/system
systemctl daemon-reload
systemctl enable ${SCHEDULE_UNIT}
systemctl restart --no-block ${SCHEDULE_UNIT}`;
  }

  /** Puts the job and its credentials in a folder that only root and the server's user can enter. */
  private install(folder: string, job: Job, member: Machine, host: Host): string {
    const { system, region } = this.place;
    const { token, ...plain } = credentialFiles(this.access);
    const { keys } = this.tool;
    const environment = {
      program: `/usr/local/bin/${system}`,
      addresses: [member.address],
      credentials: folder,
      keys: keys ? [`${host.data}/${keys.directory}`] : [],
      scratch: this.scratch,
      store: `bucket=${quote(this.location)}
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
