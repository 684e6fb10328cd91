/**
 * A cluster that picks its own voters and holds shards, on any of the three kinds of platform. Like the Raft
 * model, it holds the truth, shows the planner a late and partial view, and judges each step.
 */
import type { Goal } from "../../../components/model/goal";
import type { Replacement } from "../../../components/model/machine";
import type { Observation, ShardState } from "../../../components/model/observation";
import type { StoredRecord } from "../../../components/model/record";
import type { Action } from "../../../components/model/step";
import { chooseVoters, hasQuorum } from "../../search/stand-in/voters.cjs";
import { Dice, isBad, isStale, VERSIONS } from "./raft";

interface Node {
  name: string;
  ordinal: number;
  revision: string;
  version: string;
  /** A `pending` node has been launched, but has no machine to run on. */
  phase: "pending" | "booting" | "up" | "hung" | "stopped" | "failed";
  id: string;
  /** It has been part of the cluster, so its disk holds the cluster state. */
  seasoned: boolean;
  founders?: string[];
}

interface Shard {
  copies: number;
  /** The nodes whose disks hold every acknowledged write. */
  holders: string[];
}

function insist(holds: unknown, rule: string) {
  if (!holds) throw new Error(`invariant ${rule}`);
}

export class SearchModel extends Dice {
  record: StoredRecord = { phase: "missing" };
  servers: Node[] = [];
  leader?: Node;
  /** The newest version that has joined. */
  led = VERSIONS[0];
  shards: Shard[] = [];
  private config: string[] = [];
  /** The names of the nodes that the leader counts as connected, by ID. It notices a loss late. */
  private connected = new Map<string, string>();
  private exclusions: { id?: string; name?: string }[] = [];
  private evacuated: string[] = [];
  private ids = 0;
  private readonly holdsData = this.chance(0.7);
  private readonly autoShrink = this.chance(0.8);
  /** Whether new nodes may find no machine. */
  private scarce = false;
  /** The goal of a run without faults. */
  private calm?: Goal;

  constructor(
    readonly replacement: Replacement,
    random: () => number,
  ) {
    super(random);
  }

  private get up() {
    return this.servers.filter(({ phase }) => phase === "up");
  }

  private get serving() {
    return this.up.filter(({ id }) => this.connected.has(id));
  }

  private quorate(without?: Node) {
    return hasQuorum(
      this.config,
      this.up.filter((node) => node !== without).map(({ id }) => id),
    );
  }

  private isExcluded(id: string) {
    return this.exclusions.some(
      (entry) => entry.id === id || (entry.name && entry.name === this.connected.get(id)),
    );
  }

  private active({ holders }: Shard) {
    return this.serving.filter(({ id }) => holders.includes(id));
  }

  private down(node: Node, phase: Node["phase"]) {
    node.phase = phase;
    if (this.leader === node) this.leader = undefined;
  }

  tick() {
    if (this.calm) this.provide(this.needed(this.calm));
    for (const node of this.servers) {
      const names = this.record.phase === "open" ? this.record.names! : undefined;
      if (
        node.phase === "booting" &&
        (!names || names.includes(node.name) || this.replacement !== "surge") &&
        this.chance(0.6)
      ) {
        node.founders = names;
        node.phase = node.revision.startsWith("crash") ? "failed" : isBad(node.revision) ? "hung" : "up";
        this.connected.delete(node.id);
      } else if (node.phase === "hung" && !isBad(node.revision) && this.chance(0.3)) node.phase = "up";
    }
    this.maybeFound();
    if (!this.quorate()) this.leader = undefined;
    else if (!this.leader && this.chance(0.6)) {
      this.leader = this.pick(this.up.filter(({ id }) => this.config.includes(id)));
      this.connected = new Map();
      for (const node of this.up) if (this.config.includes(node.id)) this.admit(node);
    }
    if (this.leader) this.lead(this.leader);
  }

  private maybeFound() {
    const founder = this.up.find(({ seasoned, founders, name }) => !seasoned && founders?.includes(name));
    const present = this.up.filter(({ name }) => founder?.founders!.includes(name));
    if (!founder || this.leader || present.length * 2 <= founder.founders!.length) return;
    // A founder that has a voting configuration already supports no other.
    if (present.filter(({ seasoned }) => !seasoned).length * 2 <= founder.founders!.length) return;
    insist(!this.servers.some(({ seasoned }) => seasoned), "1: one cluster");
    this.config = founder.founders!.map(
      (name) => present.find((node) => node.name === name)?.id ?? `placeholder-${name}`,
    );
    for (const node of present) node.seasoned = true;
  }

  private admit(node: Node) {
    this.connected.set(node.id, node.name);
    node.seasoned = true;
    if (node.version > this.led) this.led = node.version;
  }

  private lead(leader: Node) {
    for (const id of this.connected.keys())
      if (!this.up.some((node) => node.id === id) && this.chance(0.6)) this.connected.delete(id);
    for (const node of this.up) if (this.chance(0.6)) this.admit(node);
    if (this.chance(0.7)) {
      const live = [...this.connected.keys()];
      const excluded = [...live, ...this.config].filter((id) => this.isExcluded(id));
      const next = chooseVoters({
        live,
        config: this.config,
        excluded,
        master: leader.id,
        autoShrink: this.autoShrink,
      });
      if (
        hasQuorum(
          next,
          this.serving.map(({ id }) => id),
        )
      )
        this.config = next;
      if (!this.config.includes(leader.id)) this.leader = undefined;
    }
    if (this.holdsData && this.record.phase === "sealed" && this.shards.length < 3)
      this.shards.push({ copies: this.pick([1, 2, 2]), holders: [leader.id] });
    for (const shard of this.shards) this.allocate(shard);
  }

  /** Writes leave absent copies behind. Copies are made, moved away from evacuated nodes, and rebalanced. */
  private allocate(shard: Shard) {
    const active = this.active(shard);
    if (active.length === 0 || this.chance(0.4)) return;
    shard.holders = active.map(({ id }) => id).slice(0, shard.copies);
    const oldest = active.map(({ version }) => version).toSorted()[0];
    const target = this.pick(
      this.serving.filter(
        (node) => !active.includes(node) && !this.evacuated.includes(node.name) && node.version >= oldest,
      ),
    );
    if (!target) return;
    const source =
      active.find(({ name }) => this.evacuated.includes(name)) ?? (this.chance(0.2) ? active[0] : undefined);
    if (shard.holders.length < shard.copies) shard.holders.push(target.id);
    else if (source) shard.holders = [...shard.holders.filter((id) => id !== source.id), target.id];
  }

  /** One random misfortune. A disk is lost only while the rest can do without it. */
  fault(goal: Goal) {
    const node = this.pick(this.servers);
    const kind = this.pick(["hang", "crash", "crash", "wipe", "depose", "record", "scarce", "plenty"]);
    if (kind === "scarce") this.scarce = true;
    if (kind === "plenty") this.provide(this.servers);
    if (!node || node.phase !== "up") return;
    const expendable =
      this.leader &&
      this.record.phase === "sealed" &&
      this.quorate(node) &&
      this.shards.every((shard) => this.active(shard).some((other) => other !== node));
    if (kind === "hang") this.down(node, "hung");
    if (kind === "depose") this.leader = undefined;
    if (kind === "record" && goal.formed)
      this.record = { phase: this.pick(["missing", "unreadable"] as const) };
    if (kind === "crash") this.down(node, this.replacement === "in-place" ? "stopped" : "booting");
    if (kind === "wipe" && expendable && !isBad(goal.revision)) {
      this.down(node, this.replacement === "in-place" ? "stopped" : "booting");
      Object.assign(node, { id: `n${++this.ids}`, seasoned: false, founders: undefined });
      if (this.replacement === "surge") this.servers = this.servers.filter((other) => other !== node);
    }
  }

  /** These nodes, if they are pending, get their machines. */
  private provide(nodes: Node[]) {
    this.scarce = false;
    for (const node of nodes) if (node.phase === "pending") node.phase = "booting";
  }

  /** In a calm run, only the nodes that the goal needs get a machine. The rest stay pending for good. */
  private needed({ servers, revision }: Goal) {
    if (this.record.phase === "open") return this.servers;
    if (this.replacement !== "surge") return this.servers.filter(({ ordinal }) => ordinal < servers);
    // One member too many beside outdated ones is a replacement.
    const replacing = this.servers.some(
      (node) => node.revision !== revision || isStale(this.record, node.name),
    );
    return this.servers.length <= servers + Number(replacing) ? this.servers : [];
  }

  newRun(goal: Goal, faults: boolean) {
    this.calm = faults ? undefined : goal;
    if (this.replacement !== "in-place") return;
    for (const node of this.servers) if (node.phase === "failed") node.phase = "stopped";
  }

  private shardState(node: Node, answers: Node[]): ShardState {
    if (!this.connected.has(node.id)) {
      const orphaned = this.shards.some(({ holders }) => !holders.some((id) => this.connected.has(id)));
      return { shards: 0, beforeDiscard: orphaned ? "a lost primary" : undefined };
    }
    const others = this.servers.filter((other) => other !== node && this.connected.has(other.id));
    const kept = ({ holders }: Shard) =>
      others.filter((other) => answers.includes(other) && holders.includes(other.id)).length;
    const held = this.shards.filter(({ holders }) => holders.includes(node.id));
    const copyable = others.some(({ version }) => version >= node.version);
    return {
      shards: held.filter((shard) => others.length === 0 || kept(shard) < others.length).length,
      beforeRestart:
        copyable && held.some((shard) => shard.copies > 1 && kept(shard) === 0) ? "a second copy" : undefined,
    };
  }

  /** With `noise`, members that are fine sometimes fail to answer. */
  observe(_goal: Goal, noise: boolean): Observation {
    const answers = this.up.filter(() => !(noise && this.chance(0.05)));
    const leader = answers.find((node) => node === this.leader);
    const members = this.servers.map((node) => ({
      name: node.name,
      ordinal: node.ordinal,
      revision: node.revision,
      version: node.version,
      state: node.phase === "stopped" || node.phase === "failed" ? node.phase : ("running" as const),
      blank: node.phase === "stopped" && !node.seasoned,
      address: "",
      peerAddress: "",
      shardState: leader && this.holdsData ? this.shardState(node, answers) : undefined,
      report: answers.includes(node)
        ? {
            caughtUp: leader !== undefined && this.connected.has(node.id),
            hasLeader: this.leader !== undefined,
            foreign: false,
            voters: leader ? this.config : [],
          }
        : undefined,
    }));
    if (!leader) return { record: this.record, members, peers: [], tasks: [] };
    const peers = [...new Set([...this.connected.keys(), ...this.config])].map((id) => {
      const name = this.connected.get(id);
      const member = this.servers.find(
        (node) => node.name === name && (node.id === id || !answers.includes(node)),
      );
      return {
        id,
        name: name ?? id,
        voter: this.config.includes(id),
        member: member?.name,
        foreign: false,
        connected: name !== undefined,
        excluded: this.isExcluded(id),
      };
    });
    return {
      record: this.record,
      leader: leader.name,
      members,
      peers,
      tasks: [],
      exclusions: { evacuated: this.evacuated, excluded: this.exclusions.map(({ id, name }) => name ?? id!) },
      widestIndex: { name: "docs", copies: Math.max(1, ...this.shards.map(({ copies }) => copies)) },
    };
  }

  spares(name: string) {
    const node = this.servers.find((candidate) => candidate.name === name)!;
    return !this.leader || this.servers.length === 1 || node.phase !== "up" || this.quorate(node);
  }

  /** Throws if the step breaks an invariant, given the truth at the moment of the observation. */
  judge(step: Action, goal: Goal) {
    const node = this.servers.find(({ name }) => "member" in step && name === step.member)!;
    const sealed = this.record.phase === "sealed";
    const staying = this.servers.filter(
      ({ ordinal }) => this.replacement === "surge" || ordinal < goal.servers,
    );
    const firstBadMember =
      !isBad(goal.revision) || !staying.some((other) => other !== node && other.revision === goal.revision);
    insist(step.kind !== "transfer", "4: there is no transfer");
    if (step.kind === "found")
      insist(
        !goal.formed && !this.servers.some(({ seasoned }) => seasoned),
        "2: founders are named only for a blank cluster",
      );
    if (step.kind === "add" && sealed) insist(firstBadMember, "6: a bad change stops at one member");
    if (step.kind === "remove") insist(this.exclusions.length < 10, "5: the exclusions fit their limit");
    if (step.kind === "stop" && this.record.phase !== "open")
      insist(
        !this.serving.includes(node) || !this.config.includes(node.id),
        "3: a member leaves the voter set first",
      );
    if (step.kind === "stop" && this.replacement === "ordered")
      insist(node === this.servers.at(-1), "4: ordinals go down");
    if (step.kind !== "restart") return;
    insist(
      (node.revision !== goal.revision || isStale(this.record, node.name)) && !step.fresh,
      "2: only an outdated member restarts, with its data",
    );
    if (this.replacement === "ordered")
      insist(
        !this.servers.some((other) => other.ordinal > node.ordinal && other.revision !== goal.revision),
        "4: ordinals go down",
      );
    if (!sealed || !this.leader || this.servers.length === 1) return;
    insist(node.phase !== "up" || this.quorate(node), "3: the rest hold quorum during a restart");
    insist(firstBadMember, "6: a bad change stops at one member");
    const last = this.servers.every(
      (other) => other === node || other.revision === goal.revision || other.ordinal >= goal.servers,
    );
    insist(node !== this.leader || last || this.replacement === "ordered", "4: the elected master goes last");
  }

  /** With `killed`, the engine dies half-way through the step. */
  apply(step: Action, goal: Goal, killed: boolean) {
    const node = this.servers.find(({ name }) => "member" in step && name === step.member)!;
    const template = { revision: goal.revision, version: goal.version };
    if (killed && this.replacement === "in-place" && (step.kind === "restart" || step.kind === "stop"))
      return this.down(node, "stopped");
    switch (step.kind) {
      case "add": {
        const ordinal = this.replacement === "surge" ? this.ids : step.ordinal;
        const phase = this.scarce ? "pending" : "booting";
        this.servers.push({
          name: `s${ordinal}`,
          ordinal,
          ...template,
          phase,
          id: `n${++this.ids}`,
          seasoned: false,
        });
        break;
      }
      case "restart":
        this.down(Object.assign(node, template), node.phase === "pending" ? "pending" : "booting");
        break;
      case "start":
        node.phase = "booting";
        break;
      case "evacuate":
        this.evacuated = [...this.evacuated, step.member];
        break;
      case "remove":
        this.exclusions.push(
          step.peer.connected ? { id: step.peer.id, name: step.peer.name } : { id: step.peer.id },
        );
        break;
      case "clearExclusions":
        this.exclusions = [];
        if (!killed) this.evacuated = [];
        break;
      case "stop":
        this.stop(node);
    }
  }

  private stop(node: Node) {
    if (this.record.phase === "sealed" && this.leader) {
      const sound = this.connected.size === this.serving.length;
      // It gets its machine at the last moment, after the observation that called it absent.
      if (node.phase === "pending" && sound && this.chance(0.5)) {
        node.phase = "booting";
        for (let count = 0; count < 6; count++) this.tick();
      }
      insist(!this.quorate() || this.quorate(node), "3: the rest hold quorum after a stop");
      insist(
        this.shards.every(({ holders }) =>
          holders.some((id) => this.servers.some((other) => other !== node && other.id === id)),
        ),
        "7: no shard is lost",
      );
    }
    this.down(node, "stopped");
    this.servers = this.servers.filter((other) => other !== node);
    if (this.record.phase === "open" && !this.servers.some(({ seasoned }) => seasoned))
      Object.assign(this, { config: [], led: VERSIONS[0] });
  }

  /** Throws unless the cluster is exactly what was asked for. */
  judgeDone(goal: Goal, pending: string[]) {
    const voters = this.serving.filter(({ id }) => this.config.includes(id));
    insist(
      this.record.phase === "sealed" &&
        [this.servers.length, this.config.length, voters.length].every((count) => count === goal.servers) &&
        this.exclusions.length + this.evacuated.length === 0 &&
        this.servers.every(({ name, revision }) => (revision !== goal.revision) === pending.includes(name)),
      "8: success means done",
    );
  }
}
