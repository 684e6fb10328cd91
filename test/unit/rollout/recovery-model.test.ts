/**
 * Recoveries by the real loop in a simulated cluster, killed anywhere. The model shares no logic with the planner: it elects
 * by Raft's rules, among whatever runs, and starts members as the platforms' scripts do.
 */
import fc from "fast-check";
import { expect, test } from "vitest";
import type { Goal } from "../../../components/model/goal";
import type { Observation } from "../../../components/model/observation";
import { parseRecord } from "../../../components/model/record";
import type { Action } from "../../../components/model/step";
import { raft } from "../../../components/planner/consensus/raft";
import { nomadVersions } from "../../../components/systems/nomad/versions";
import { generator, holds, seeds } from "../simulation/histories";
import { BlindError, FatalError, Rig, withEachCallFailing } from "../simulation/rig";

interface Server {
  name: string;
  ordinal: number;
  up: boolean;
  /** It runs and votes, but the rollout cannot reach it. */
  hidden: boolean;
  epoch?: string;
  /** Absent when blank. */
  data?: { history: string; index: number; term: number; voters: string[] };
}

const template = { revision: "r", version: "1.11.3" };

class World {
  record: any = { format: 1, phase: "sealed", ledVersion: "1.11.3", revision: "r" };
  leader?: Server;
  /** The old members whose data still exists somewhere other than where it was. */
  readonly keptAside = new Set<string>();
  readonly founded: string[] = [];
  private launched = 100;

  constructor(
    readonly goal: Goal,
    public servers: Server[],
  ) {}

  get replacement() {
    return this.goal.replacement;
  }

  private setAside(server: Server) {
    if (server.data?.history === "old") this.keptAside.add(server.name);
  }

  private boot(server: Server) {
    const { epoch, recovery, phase } = this.record;
    if (epoch && server.epoch !== epoch) {
      this.setAside(server);
      const survives = recovery?.member === server.name && recovery.address;
      server.data = survives
        ? { ...server.data!, history: `from ${server.name}`, voters: [server.name] }
        : undefined;
      server.epoch = epoch;
    }
    if (phase === "open" && !server.data) {
      this.founded.push(server.name);
      server.data = { history: "empty", index: 1, term: 1, voters: [server.name] };
    }
    server.up = true;
  }

  private start(server: Server) {
    const below =
      this.goal.replacement === "ordered"
        ? this.servers.filter((other) => other.ordinal < server.ordinal)
        : [];
    for (const each of [...below.filter(({ up }) => !up), server]) this.boot(each);
  }

  halt(keep?: string) {
    for (const server of this.servers) Object.assign(server, { up: false, hidden: false });
    if (this.goal.replacement === "surge") {
      for (const server of this.servers) if (server.name !== keep) this.setAside(server);
      this.servers = this.servers.filter(({ name }) => name === keep);
    }
    this.leader = undefined;
  }

  tick() {
    const up = this.servers.filter((server) => server.up);
    const electable = up.filter(({ name, data }) => {
      const fellows = up.filter(
        (other) => data?.voters.includes(other.name) && other.data?.history === data.history,
      );
      return data?.voters.includes(name) && fellows.length * 2 > data.voters.length;
    });
    const histories = new Set(up.flatMap(({ data }) => data?.history ?? []));
    if (histories.size > 1) throw new Error(`two histories run at once: ${[...histories]}`);
    this.leader = electable.includes(this.leader!) ? this.leader : electable[0];
    if (!this.leader) return;
    const data = { ...this.leader.data!, voters: up.map(({ name }) => name) };
    for (const server of up) server.data = data;
  }

  observe(): Observation {
    const { leader } = this;
    return {
      record: parseRecord(JSON.stringify(this.record)),
      leader: leader?.name,
      tasks: [],
      peers: (leader?.data!.voters ?? []).map((name) => ({
        id: name,
        name,
        member: name,
        voter: true,
        foreign: false,
      })),
      members: this.servers.map(({ name, ordinal, up, hidden, data }) => ({
        name,
        ordinal,
        ...template,
        state: up ? "running" : "stopped",
        blank: !up && !data,
        address: name,
        peerAddress: name,
        report:
          up && !hidden
            ? {
                caughtUp: leader !== undefined && data === leader.data,
                hasLeader: !!leader,
                foreign: false,
                voters: data?.voters ?? [],
                log: { index: data?.index ?? 0, term: data?.term ?? 0 },
              }
            : undefined,
      })),
    };
  }

  private named(name: string) {
    return this.servers.find((server) => server.name === name)!;
  }

  restore(name: string) {
    this.named(name).data = { ...this.named(name).data!, history: "snapshot" };
  }

  apply(step: Action) {
    if (step.kind === "start" || step.kind === "restart") this.start(this.named(step.member));
    else if (step.kind === "add") {
      const ordinal = this.goal.replacement === "surge" ? this.launched++ : step.ordinal;
      this.servers.push({ name: `s${ordinal}`, ordinal, up: false, hidden: false });
      this.start(this.servers.at(-1)!);
    } else throw new Error(`a recovery has no use for ${step.kind}`);
  }
}

const outage = fc.record({
  size: fc.constantFrom(3, 5, 7),
  order: fc.shuffledSubarray([0, 1, 2, 3, 4, 5, 6], { minLength: 7 }),
  holders: fc.array(
    fc.record({
      index: fc.integer({ min: 1, max: 9 }),
      term: fc.integer({ min: 1, max: 3 }),
      state: fc.constantFrom("up", "stopped", "hidden"),
    }),
    { maxLength: 3 },
  ),
  fromSnapshot: fc.boolean(),
  seed: seeds,
});

type Outage = typeof outage extends fc.Arbitrary<infer Value> ? Value : never;

/** Without `hazard`, calls fail, probes are missed and updates are killed at random. Gives how the last one ended. */
async function recoverFrom(
  { size, order, holders, fromSnapshot, seed }: Outage,
  replacement: Goal["replacement"],
  hazard?: Rig["hazard"],
) {
  const ordinals = order.filter((ordinal) => ordinal < size);
  const voters = ordinals.map((ordinal) => `s${ordinal}`);
  const servers = ordinals.map((ordinal, rank): Server => {
    const held = rank < (size - 1) / 2 ? holders[rank] : undefined;
    const up = held ? held.state !== "stopped" || replacement === "ordered" : replacement !== "in-place";
    return {
      name: `s${ordinal}`,
      ordinal,
      up,
      hidden: held?.state === "hidden",
      data: held && { ...held, history: "old", voters },
    };
  });
  const withData = servers.filter(({ data }) => data).map(({ name }) => name);
  const [best] = servers
    .filter(({ data, hidden }) => data && !hidden)
    .toSorted(
      (a, b) => b.data!.term - a.data!.term || b.data!.index - a.data!.index || a.ordinal - b.ordinal,
    );
  const recover = { id: "once", snapshot: fromSnapshot ? "latest" : undefined };
  const goal: Goal = {
    ...template,
    servers: size,
    formed: true,
    replacement,
    checksPrograms: true,
    versions: nomadVersions,
    consensus: raft,
    snapshots: { beforeUpgrade: true },
    recover,
  };
  const world = new World(goal, servers);
  const recoverable = fromSnapshot || best !== undefined;

  const rig = new Rig(world);
  const random = generator(seed);
  rig.hazard =
    hazard ??
    ((call, when) => {
      if (call === "readRecord" && random() < 0.5) rig.passTime();
      if (when === "after" && random() < 0.2) throw new FatalError("killed");
      if (random() < 0.005) throw new BlindError("503");
    });
  rig.lens = (observation) => {
    for (const member of observation.members) if (!hazard && random() < 0.01) member.report = undefined;
    return observation;
  };

  let end = await rig.up(goal, recoverable ? 3000 : 150);
  while (end.message?.includes("killed")) end = await rig.up(goal, recoverable ? 3000 : 150);
  if (!recoverable) {
    expect([end.kind, world.record.epoch]).toEqual([undefined, undefined]);
    return /^(quorum is lost|no progress)/.exec(end.message)?.[0];
  }
  if (end instanceof Error) throw end;
  expect(world.servers.map(({ data }) => data?.history)).toEqual(
    Array(size).fill(fromSnapshot ? "snapshot" : `from ${best.name}`),
  );
  expect([world.record.spent.length, world.record.recovery, world.founded.length]).toEqual([
    1,
    undefined,
    Number(fromSnapshot),
  ]);
  expect([...world.keptAside].toSorted()).toEqual(withData.toSorted());
  return end.kind;
}

const REPLACEMENTS = ["in-place", "ordered", "surge"] as const;

test.for(REPLACEMENTS)(
  "%s: a recovery ends with one history, once, and keeps all old data",
  async (replacement) => {
    const ends = new Set<string>();
    await holds(0.06, outage, async (each) => void ends.add(await recoverFrom(each, replacement)));
    expect([...ends].toSorted()).toEqual(["done", "no progress", "quorum is lost"]);
  },
);

test.for(REPLACEMENTS)("%s: an error at any one call does not end a recovery", async (replacement) => {
  for (const fromSnapshot of [false, true]) {
    const holders = [{ index: 9, term: 2, state: "stopped" as const }];
    const lost = { size: 3 as const, order: [1, 0, 2], holders, fromSnapshot, seed: 1 };
    await withEachCallFailing(async (hazard) =>
      expect(await recoverFrom(lost, replacement, hazard)).toBe("done"),
    );
  }
});
