// Discovery, bootstrap, elections and the voting configuration, by polling. It is a sketch, fit for a calm network.
const { randomBytes } = require("node:crypto");
const { existsSync, mkdirSync, readFileSync, renameSync, writeFileSync } = require("node:fs");
const { createServer } = require("node:http");
const { setTimeout: sleep } = require("node:timers/promises");
const { chooseVoters, hasQuorum } = require("./voters.cjs");

const newId = () => randomBytes(16).toString("base64url");
const isAhead = (a, b) => a.term > b.term || (a.term === b.term && a.version > b.version);

/** A node stays connected through this many missed polls. */
const PATIENCE = 4;

module.exports = class Coordination {
  constructor(settings, founders) {
    this.founders = founders;
    this.name = settings["node.name"];
    this.address = `${settings["network.publish_host"]}:${settings["transport.port"]}`;
    this.known = new Set(settings["discovery.seed_hosts"]);
    this.heard = new Map();
    this.file = `${settings["path.data"]}/state.json`;
    mkdirSync(settings["path.data"], { recursive: true });
    const blank = {
      term: 0,
      version: 0,
      nodes: {},
      config: [],
      exclusions: [],
      persistent: {},
      transient: {},
    };
    Object.assign(
      this,
      existsSync(this.file) ? JSON.parse(readFileSync(this.file, "utf8")) : { id: newId(), state: blank },
    );
    createServer((request, response) => {
      this.known.add(request.url.slice(1));
      const { id, name, state, leading } = this;
      response.end(JSON.stringify({ id, name, state, leading, known: [...this.known] }));
    }).listen(settings["transport.port"], settings["network.bind_host"]);
  }

  async run() {
    for (;;) {
      await Promise.all(
        [...this.known].filter((address) => address !== this.address).map((address) => this.poll(address)),
      );
      this.decide();
      writeFileSync(`${this.file}.new`, JSON.stringify({ id: this.id, state: this.state }));
      renameSync(`${this.file}.new`, this.file);
      await sleep(400);
    }
  }

  async poll(address) {
    try {
      const peer = await (
        await fetch(`http://${address}/${this.address}`, { signal: AbortSignal.timeout(1000) })
      ).json();
      for (const other of peer.known) this.known.add(other);
      if (peer.id !== this.id) this.heard.set(address, { ...peer, misses: 0 });
    } catch (error) {
      const peer = this.heard.get(address);
      if (peer && (++peer.misses > PATIENCE || error.cause?.code === "ECONNREFUSED"))
        this.heard.delete(address);
    }
  }

  decide() {
    const peers = [...this.heard.values()].filter(
      ({ state }) => !state.uuid || !this.state.uuid || state.uuid === this.state.uuid,
    );
    const everyone = [this, ...peers];
    const live = everyone.map(({ id }) => id);
    for (const { state } of peers) {
      if (state.term > this.state.term) this.leading = false;
      if (!this.leading && isAhead(state, this.state)) this.state = state;
    }
    const leader = everyone.find(({ leading, state }) => leading && state.term === this.state.term);
    if (!this.state.uuid) this.bootstrap(everyone);
    const quorate = hasQuorum(this.state.config, live);
    const candidates = live.filter((id) => this.state.config.includes(id)).toSorted();
    // Nobody votes here, so two that have not yet heard of each other can take the same term.
    const rival = peers.some(
      ({ id, leading, state }) => leading && state.term === this.state.term && id > this.id,
    );
    if ((!leader && quorate && candidates[0] === this.id) || (this.leading && rival)) {
      this.state = { ...this.state, term: this.state.term + 1 };
      this.leading = true;
    }
    this.leading &&= quorate && this.state.config.includes(this.id);
    this.master = this.leading ? this.id : leader === this ? undefined : leader?.id;
    if (!this.leading) return;
    const { config, exclusions } = this.state;
    const excluded = exclusions.flatMap((entry) => [
      entry.node_id,
      everyone.find(({ name }) => name === entry.node_name)?.id,
    ]);
    this.change({
      nodes: Object.fromEntries(everyone.map(({ id, name }) => [id, { name }]).toSorted()),
      config: chooseVoters({ live, config, excluded, master: this.id }).toSorted(),
    });
  }

  /** The first founder by name does it, once it sees a majority of the list. */
  bootstrap(everyone) {
    const found = this.founders.filter((founder) => everyone.some(({ name }) => name === founder)).toSorted();
    if (found[0] !== this.name || found.length * 2 <= this.founders.length) return;
    const config = this.founders.map(
      (founder) => everyone.find(({ name }) => name === founder)?.id ?? `{bootstrap-placeholder}-${founder}`,
    );
    console.log(`founding a cluster of ${this.founders}`);
    this.change({ uuid: newId(), config });
  }

  /** In place of a commit: a master's reply waits until the others hold the state that it speaks of. */
  async published() {
    const { state } = this;
    for (let tries = 0; this.master === this.id && tries < 30; tries++) {
      if (![...this.heard.values()].some((peer) => peer.state.uuid && isAhead(state, peer.state))) return;
      await sleep(100);
    }
  }

  change(fields) {
    const next = { ...this.state, ...fields };
    if (JSON.stringify(next) !== JSON.stringify(this.state))
      this.state = { ...next, version: next.version + 1 };
  }
};
