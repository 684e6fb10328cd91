/**
 * Recoveries in a simulated cluster, killed anywhere. The model shares no logic with the planner: it elects
 * by Raft's rules, among whatever runs, and starts members as the platforms' scripts do.
 */
import fc from "fast-check";
import { expect, test } from "vitest";
import type { Goal, Observation } from "../../components/quorum/observation";
import { plan } from "../../components/quorum/planner";
import { parseRecord } from "../../components/quorum/record";
import type { Action } from "../../components/quorum/step";
import { nomadVersions } from "../../components/systems/nomad/versions";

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

  private halt(keep?: string) {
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
      chores: [],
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

  /** With `killed`, a step's deed is done but its record is not written. */
  apply(step: Action, killed: boolean) {
    const named = (name: string) => this.servers.find((server) => server.name === name)!;
    const deed = "deed" in step ? step.deed : undefined;
    if (deed?.kind === "halt") this.halt(deed.keep);
    if (deed?.kind === "restore") {
      named(deed.member).data = { ...named(deed.member).data!, history: "snapshot" };
      this.halt(deed.member);
    }
    if (killed) return;
    if (step.kind === "seal") this.record = step.record;
    else if (step.kind === "found")
      this.record = { format: 1, phase: "open", founders: step.founders, config: "", ...step.ledger };
    else if (step.kind === "start" || step.kind === "restart") this.start(named(step.member));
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
  kills: fc.infiniteStream(fc.constantFrom(false, false, false, true)),
  ticks: fc.infiniteStream(fc.boolean()),
});

test.for(["in-place", "ordered", "surge"] as const)(
  "%s: a recovery ends with one history, once, and keeps all old data",
  (replacement) => {
    const ends = new Set<string>();
    const property = fc.property(outage, ({ size, order, holders, fromSnapshot, kills, ticks }) => {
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
        snapshots: { beforeUpgrade: true },
        recover,
      };
      const world = new World(goal, servers);
      const recoverable = fromSnapshot || best !== undefined;

      let step = plan(world.observe(), goal);
      for (let count = 0; count < 300 && step.kind !== "done" && step.kind !== "refuse"; count++) {
        const action = step.kind === "wait" ? step.otherwise : step;
        if (action) world.apply(action as Action, kills.next().value);
        if (!action || ticks.next().value) world.tick();
        step = plan(world.observe(), goal);
      }
      ends.add(step.kind);
      if (!recoverable)
        return void expect([step.kind === "done", world.record.epoch]).toEqual([false, undefined]);
      expect(step.kind).toBe("done");
      expect(world.servers.map(({ data }) => data?.history)).toEqual(
        Array(size).fill(fromSnapshot ? "snapshot" : `from ${best.name}`),
      );
      expect([world.record.spent.length, world.record.recovery, world.founded.length]).toEqual([
        1,
        undefined,
        Number(fromSnapshot),
      ]);
      expect([...world.keptAside].toSorted()).toEqual(withData.toSorted());
    });
    fc.assert(property, { seed: 2026, numRuns: 100, includeErrorInReport: true });
    expect([...ends].toSorted()).toEqual(["done", "refuse", "wait"]);
  },
);
