/** One member's folder and process. */
import type { ChildProcess } from "node:child_process";
import { existsSync, readdirSync, readFileSync } from "node:fs";
import { mkdir, rename, rm } from "node:fs/promises";
import { join } from "node:path";
import writeFileAtomic from "write-file-atomic";
import { EPOCH_MARK, epochOrders, epochScript } from "../../quorum/epoch";
import type { Machine } from "../../quorum/fleet";
import { GENESIS_FILE, PLACEMENT_FILE } from "../../quorum/platform";
import type { StoredRecord } from "../../quorum/record";
import { withTrust } from "../../quorum/trust";
import { accountFor, folderMode } from "./account";
import { LocalAgent } from "./agent";
import { writeConfig } from "./config-folder";
import {
  type AgentLaunch,
  COMPANION_DIR,
  homeOf,
  HOST,
  type Location,
  memberArgs,
  memberHome,
  memberName,
  memberPorts,
  memberUrl,
  type Template,
} from "./layout";
import { logTail, startLog } from "./logs";
import { isRunning, launch, runShell, runsWith, terminate } from "./processes";

/** All that it takes to start this member again as it was. It is one file, so that it changes in one step. */
type Launch = Omit<Template, "placements" | "companions" | "deleteData"> & { companion?: AgentLaunch };

export class LocalMember {
  readonly name: string;
  readonly companion: LocalAgent;
  private readonly home: string;
  private readonly args: string[];
  private pids: number[] = [];
  /** The process, if this run launched it. */
  private child?: ChildProcess;

  constructor(
    private readonly location: Location,
    readonly ordinal: number,
  ) {
    this.name = memberName(location, ordinal);
    this.home = memberHome(location, ordinal);
    this.args = memberArgs(location, ordinal);
    this.companion = new LocalAgent(join(this.home, COMPANION_DIR));
  }

  findProcess(processes: Map<number, string>): void {
    this.pids = [...processes].filter(([, line]) => runsWith(line, this.args)).map(([pid]) => pid);
    this.companion.findProcess(processes);
  }

  get running(): boolean {
    const ownChild = this.child?.exitCode === null && this.child.signalCode === null;
    return ownChild || this.pids.some((pid) => isRunning(pid, this.args));
  }

  get exists(): boolean {
    return existsSync(this.home) || this.running;
  }

  get launched(): Launch | undefined {
    try {
      return JSON.parse(readFileSync(join(this.home, "launch.json"), "utf8"));
    } catch {
      return undefined;
    }
  }

  /** `assumedVersion` stands in when the member's launch file is lost. */
  describe(assumedVersion: string, record: StoredRecord): Machine {
    const { name, ordinal, running, launched } = this;
    return {
      name,
      ordinal,
      state: running ? "running" : this.child ? "failed" : "stopped",
      revision: launched?.revision ?? "",
      version: launched?.version ?? assumedVersion,
      blank: !running && (this.listFiles(this.location.stateDir).length === 0 || this.predates(record)),
      address: memberUrl(this.location, ordinal),
      peerAddress: `${HOST}:${memberPorts(this.location, ordinal).peer}`,
    };
  }

  dataPath(path: string): string {
    return join(this.home, "data", path);
  }

  listFiles(directory: string): string[] {
    const path = this.dataPath(directory);
    return existsSync(path) ? readdirSync(path) : [];
  }

  /** Puts the template on disk beside the member's own. The function that it gives makes the switch. */
  async stage({
    placements,
    companions,
    deleteData: _,
    ...template
  }: Template): Promise<() => Promise<void>> {
    const files = { ...template.files, [PLACEMENT_FILE]: placements[this.ordinal] };
    const staged = join(this.home, "launch.next.json");
    await mkdir(this.home, { recursive: true, mode: folderMode(this.location) });
    await writeFileAtomic(
      staged,
      JSON.stringify({ ...template, files, companion: companions?.[this.ordinal] }),
      { mode: 0o600 },
    );
    return () => rename(staged, join(this.home, "launch.json"));
  }

  async start(
    program: string,
    { files, secretFiles, extraArgs, env }: Launch,
    record: StoredRecord,
  ): Promise<void> {
    await this.enterEpoch(record);
    const founding = record.phase === "open" && record.config;
    const user = accountFor(this.location);
    await writeConfig(
      this.home,
      { ...files, ...withTrust(secretFiles, record), ...(founding && { [GENESIS_FILE]: founding }) },
      user,
    );
    const log = await startLog(this.home, "server");
    const wrapper = memberArgs(this.location, this.ordinal, this.location.wrapper ?? []);
    const [first = program, ...words] = [...wrapper, program, ...this.args, ...extraArgs];
    this.child = await launch(first, words, { cwd: this.home, env, log, user });
    this.pids = this.child.pid === undefined ? [] : [this.child.pid];
  }

  async stop(): Promise<void> {
    await Promise.all([...this.pids.map((pid) => terminate(pid, this.args)), this.companion.stop()]);
    this.child = undefined;
  }

  forgetGenesis(): Promise<void> {
    return rm(join(this.home, "config", GENESIS_FILE), { force: true });
  }

  /** Moves the whole member, or only its data, to where no server will start on it. Gives the new path. */
  async setAside(part: "member" | "data"): Promise<string> {
    const source = part === "data" ? join(this.home, "data") : this.home;
    const target = `${await this.asidePrefix()}-${part}-${new Date().toISOString().replaceAll(":", "")}`;
    if (existsSync(source)) await rename(source, target);
    return target;
  }

  logTail(): Promise<string> {
    return logTail(this.home, "server");
  }

  private async asidePrefix(): Promise<string> {
    const folder = join(homeOf(this.location), "set-aside");
    await mkdir(folder, { recursive: true });
    return join(folder, this.name);
  }

  /** Its data is from before a recovery, and will be set aside when it starts. */
  predates(record: StoredRecord): boolean {
    const { epoch, survivor } = epochOrders(record);
    const mark = this.dataPath(EPOCH_MARK);
    return (
      epoch !== "" &&
      survivor !== this.name &&
      !(existsSync(mark) && readFileSync(mark, "utf8").trim() === epoch)
    );
  }

  private async enterEpoch(record: StoredRecord): Promise<void> {
    const orders = epochOrders(record);
    if (!orders.epoch) return;
    const paths = { data: this.dataPath(""), aside: await this.asidePrefix() };
    await runShell(`set -eu\n${epochScript(this.location.stateDir)}`, { ...orders, ...paths, me: this.name });
  }
}
