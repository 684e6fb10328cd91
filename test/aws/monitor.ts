/** Watches a cluster from outside while it changes, and writes to it through its load balancer. */
import { setTimeout as sleep } from "node:timers/promises";
import { Api, type SystemName } from "../support/api";
import { Writer } from "../support/writer";

export interface Outputs {
  address: string;
  token: string;
  caCertificate: string;
  group: string;
  snapshotLocation: string;
  members: { name: string; address: string; voter: boolean; leader: boolean; zone: string }[];
}

const ipOf = (peer: any): string => peer.Address.split(":")[0];

/** Each zone's subnet is a /20. */
const zoneOf = (ip: string) => Number(ip.split(".")[2]) >> 4;

export class Monitor {
  /** The fewest further voters that could have failed, at any moment when a leader was known. */
  lowestTolerance = Infinity;
  /** The fewest zones that held a voter. */
  fewestZones = Infinity;
  /** By address: whether a server led when it was last seen among the peers. */
  readonly ledAtLast = new Map<string, boolean>();
  samples = 0;
  readonly writer: Writer;
  private readonly members: Api;
  private known: string[];
  private running = true;
  private readonly watching: Promise<void>;

  constructor(
    system: SystemName,
    private readonly outputs: Outputs,
  ) {
    this.members = new Api(system, { ...outputs, serverName: "localhost" });
    this.known = outputs.members.map(({ address }) => new URL(address).hostname);
    // A connection for each call, so that the load balancer spreads them over its targets.
    const alone = <T>(work: (api: Api) => Promise<T>) => {
      const api = new Api(system, outputs);
      return work(api).finally(() => api.close());
    };
    const viaBalancer = {
      write: (address: string, key: string) => alone((api) => api.write(address, key)),
      keys: (address: string) => alone((api) => api.keys(address)),
    };
    this.writer = new Writer(viaBalancer as Api, () => [outputs.address], 250);
    this.watching = this.watch();
  }

  private url(ip: string) {
    const { protocol, port } = new URL(this.outputs.address);
    return `${protocol}//${ip}:${port}`;
  }

  /** The committed voters' addresses. */
  private async voters() {
    const ask = (ip: string) => this.members.call(this.url(ip), "GET", "/v1/operator/raft/configuration");
    const { Servers } = await Promise.any(this.known.slice(-2).map(ask));
    this.known = Servers.map(ipOf);
    if (Servers.some((peer: any) => peer.Leader))
      for (const peer of Servers) this.ledAtLast.set(ipOf(peer), peer.Leader);
    return (Servers.filter((peer: any) => peer.Voter).map(ipOf) as string[]).toSorted();
  }

  private async sample() {
    const voters = await this.voters();
    // A busy machine can miss one answer, but a server that is down misses both.
    const ping = (ip: string) => this.members.call(this.url(ip), "GET", "/v1/status/leader?stale");
    const answers = await Promise.allSettled(voters.map((ip) => ping(ip).catch(() => ping(ip))));
    // A voter that was removed and stopped while it was being asked did not fail.
    if (String(await this.voters()) !== String(voters)) return;
    const alive = answers.filter(({ status }) => status === "fulfilled").length;
    this.lowestTolerance = Math.min(this.lowestTolerance, alive - Math.floor(voters.length / 2) - 1);
    this.fewestZones = Math.min(this.fewestZones, new Set(voters.map(zoneOf)).size);
    this.samples += 1;
  }

  private async watch() {
    // A sample that waits on a dead member can outlast the whole change, so a few more tries may follow it.
    for (let spare = 20; this.running || (this.samples === 0 && spare-- > 0);) {
      await this.sample().catch(() => this.known.unshift(this.known.pop()!));
      await sleep(500);
    }
  }

  async stop() {
    this.running = false;
    await Promise.all([this.watching, this.writer.stop()]);
    await this.members.close();
  }
}
