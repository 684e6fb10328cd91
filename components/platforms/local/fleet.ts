/** The rollout's view of a local cluster. */
import { existsSync } from "node:fs";
import { readFile, rm, writeFile } from "node:fs/promises";
import { join } from "node:path";
import writeFileAtomic from "write-file-atomic";
import { FatalError } from "../../quorum/errors";
import type { Fleet, FleetOptions, Machine } from "../../quorum/fleet";
import { apiClient } from "../../quorum/http";
import { parseRecord, type StoredRecord } from "../../quorum/record";
import { MAX_SERVERS } from "../../rules/servers";
import { accessProblem, folderMode } from "./account";
import { homeOf, type Location, memberName, snapshotDir, type Template } from "./layout";
import { fileLease, vacate } from "./lease";
import { LocalMember } from "./member";
import { portProblem } from "./ports";
import { allProcesses } from "./processes";
import { LocalTimer } from "./timer";

export function connect({ location, template, access }: FleetOptions<Location, Template>): Fleet {
  const home = homeOf(location);
  const recordFile = join(home, "genesis.json");
  const client = apiClient(access);
  const members = Array.from({ length: MAX_SERVERS }, (_, ordinal) => new LocalMember(location, ordinal));
  const timer = new LocalTimer(location);
  const programs = new Map<string, Promise<string>>();

  function findProcesses(): void {
    const processes = allProcesses();
    for (const each of [...members, timer]) each.findProcess(processes);
  }

  function memberOf({ ordinal }: Machine): LocalMember {
    return members[ordinal] as LocalMember;
  }

  function desired(): Template {
    if (!template) throw new FatalError("members can be launched only by a rollout");
    return template;
  }

  function program(version: string): Promise<string> {
    const path =
      programs.get(version) ??
      import("./programs.js").then(({ obtainProgram }) =>
        obtainProgram(location.program, version, location.distribution),
      );
    programs.set(version, path);
    return path;
  }

  async function readRecord(): Promise<StoredRecord> {
    const text = await readFile(recordFile, "utf8").catch((error) =>
      error.code === "ENOENT" ? undefined : "",
    );
    return parseRecord(text);
  }

  async function launch(member: LocalMember): Promise<void> {
    const launched = member.launched ?? desired();
    const [path, record] = await Promise.all([program(launched.version), readRecord()]);
    await member.start(path, launched, record);
    await launchCompanion(member);
  }

  async function launchCompanion({ companion, launched }: LocalMember): Promise<void> {
    const plan = launched?.companion;
    if (!plan || companion.running) return;
    const { obtainProgram } = await import("./programs.js");
    await companion.start(await obtainProgram(plan.program, plan.version), plan);
  }

  async function start(member: LocalMember): Promise<void> {
    const problem = await portProblem(location, member.ordinal);
    if (problem) throw new FatalError(problem);
    // The same revision may be spelled differently now, and the newest spelling is the one to run.
    const isCurrent = (member.launched?.revision ?? desired().revision) === desired().revision;
    // A template from before a recovery may name the very version that the recovery went back from.
    if (isCurrent || member.predates(await readRecord())) {
      const adopt = await member.stage(desired());
      await adopt();
    }
    await launch(member);
  }

  findProcesses();
  return {
    replacement: "in-place",
    pollMs: 50,
    checksPrograms: true,
    owns: (name) => members.some((member) => member.name === name),
    nameAt: (ordinal) => memberName(location, ordinal),
    readRecord,
    request: (machine, request) => client.request(machine.address, request),
    listFiles: async (machine, directory) => memberOf(machine).listFiles(directory),
    writeFile: (machine, path, text) => writeFile(memberOf(machine).dataPath(path), text),
    archive: async (tool) =>
      (await import("./archive.js")).localArchive({ location, access, tool, timer, program, members }),
    logs: (machine) => memberOf(machine).logTail(),
    close: () => client.close(),

    async preflight({ servers, version }) {
      const starting = members.slice(0, servers).filter((member) => !member.running);
      const problems = await Promise.all([
        ...starting.map((member) => portProblem(location, member.ordinal)),
        program(version).then(
          (path) => accessProblem(location, path),
          (error: Error) => error.message,
        ),
      ]);
      return problems.filter((problem) => problem !== undefined);
    },

    async list() {
      const record = await readRecord();
      const assumed = record.phase === "sealed" ? record.ledVersion : (template?.version ?? "0.0.0");
      return members.filter((member) => member.exists).map((member) => member.describe(assumed, record));
    },

    repairs: async () => [
      ...members
        .filter(({ running, companion, launched }) => running && launched?.companion && !companion.running)
        .map((member) => ({
          description: `start the agent beside ${member.name}`,
          run: () => launchCompanion(member),
        })),
      ...(timer.idle ? [{ description: "start the snapshot schedule", run: () => timer.start() }] : []),
    ],

    async lease() {
      const lease = await fileLease(home, folderMode(location));
      // Until now, another rollout may have been starting servers.
      if (lease) findProcesses();
      return lease;
    },

    async writeRecord(record) {
      await writeFileAtomic(recordFile, `${JSON.stringify(record, undefined, 2)}\n`);
      if (record.phase === "sealed") await Promise.all(members.map((member) => member.forgetGenesis()));
    },

    async add() {
      const member = members.find((candidate) => !candidate.exists);
      if (!member) throw new FatalError(`a local cluster has room for ${MAX_SERVERS} members`);
      await start(member);
    },

    start: (machine) => start(memberOf(machine)),

    async restart(machine, { fresh }) {
      const member = memberOf(machine);
      // Everything slow comes first: callers are turned away for as long as a leader's port is closed.
      const [adopt] = await Promise.all([member.stage(desired()), program(desired().version)]);
      await member.stop();
      if (fresh) await member.setAside("data");
      await adopt();
      await launch(member);
    },

    async retire(machine) {
      const member = memberOf(machine);
      await member.stop();
      const shelved = await member.setAside("member");
      if (desired().deleteData) await rm(shelved, { recursive: true, force: true });
    },

    async halt() {
      await Promise.all(members.map((member) => member.stop()));
    },

    async teardown({ deleteData }) {
      await Promise.all([...members.map((member) => member.stop()), timer.remove()]);
      if (existsSync(snapshotDir(location)))
        console.log(`${location.label}: the snapshots stay in ${snapshotDir(location)}`);
      await vacate(home, location.label, deleteData);
    },
  };
}
