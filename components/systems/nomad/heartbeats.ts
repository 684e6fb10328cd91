/**
 * A Nomad client learns of new servers only from the replies to its heartbeats, and never searches again. If all
 * that it knows leave between two of them, it is cut off until it restarts.
 */
import { rethrowIfBlind } from "../../model/errors";
import type { Member } from "../../model/observation";
import type { Call } from "../hashicorp/api";

const DEFAULT_MIN_TTL_MS = 10_000;

export class Heartbeats {
  /** When this rollout first saw each member serve. A rollout that starts over only waits longer. */
  private since = new Map<string, number>();

  note(members: Member[]): void {
    const serving = members.filter(({ name, report }) => this.since.has(name) || report?.caughtUp);
    this.since = new Map(serving.map(({ name }) => [name, this.since.get(name) ?? Date.now()]));
  }

  /** How long it may be until every client knows a server other than `leaving`. */
  async noticeMs(leader: Call, leaving: string): Promise<number> {
    const others = [...this.since].flatMap(([name, time]) => (name === leaving ? [] : [time]));
    if (others.length === 0) return 0;
    const { config } = await leader<{ config: { Server: { MinHeartbeatTTL: number } } }>(
      "GET",
      "/v1/agent/self",
    );
    // Each client's interval is drawn from between the minimum and twice that.
    const longest = 2 * (config.Server.MinHeartbeatTTL / 1e6 || DEFAULT_MIN_TTL_MS);
    const knownAt = Math.min(...others) + longest;
    if (knownAt <= Date.now()) return 0;
    // Before 1.3 the list has no pages, and may be too long to fetch.
    const clients = await leader<unknown[]>("GET", "/v1/nodes?per_page=1").catch(rethrowIfBlind);
    return clients?.length === 0 ? 0 : Math.max(0, knownAt - Date.now());
  }
}
