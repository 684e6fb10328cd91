/** A web service on Nomad that registers in Consul, and a watch on how many of its copies answer. */
import { setTimeout as sleep } from "node:timers/promises";
import { expect, vi } from "vitest";

type Call = (method: "GET" | "PUT" | "DELETE", path: string, body?: unknown) => Promise<any>;

const SERVER =
  'require("http").createServer((_, reply) => reply.end("up")).listen(process.env.NOMAD_PORT_http, process.env.NOMAD_IP_http)';
const SECOND = 1e9;

export function webJob(name: string, count: number, { job = {}, group = {} } = {}) {
  const check = { Type: "http", Path: "/", Interval: SECOND, Timeout: 3 * SECOND };
  const web = {
    Name: "web",
    Count: count,
    Networks: [{ DynamicPorts: [{ Label: "http" }] }],
    Services: [{ Name: name, PortLabel: "http", Provider: "consul", Checks: [check] }],
    Migrate: { MinHealthyTime: SECOND },
    Update: { MinHealthyTime: SECOND },
    ReschedulePolicy: { Delay: 5 * SECOND, DelayFunction: "constant", Unlimited: true },
    Tasks: [
      {
        Name: "web",
        Driver: "raw_exec",
        Config: { command: process.execPath, args: ["-e", SERVER] },
        Resources: { CPU: 50, MemoryMB: 64 },
      },
    ],
    ...group,
  };
  return { Job: { ID: name, Datacenters: ["dc1"], TaskGroups: [web], ...job } };
}

export class Service {
  /** The fewest copies that were both healthy in Consul and answering. */
  fewest = Infinity;
  samples = 0;
  private watching?: Promise<void>;

  constructor(
    private readonly consul: Call,
    private readonly name: string,
    private readonly query = "",
  ) {}

  /** The workers whose copy answers right now. */
  async copies(): Promise<string[]> {
    const entries = await this.consul("GET", `/v1/health/service/${this.name}?passing&stale${this.query}`);
    const answers = await Promise.all(
      entries.map(({ Node, Service: { Address, Port } }: any) =>
        fetch(`http://${Address}:${Port}`, { signal: AbortSignal.timeout(10_000) }).then(
          (reply) => reply.text().then(() => [Node.Node]),
          () => [],
        ),
      ),
    );
    return answers.flat();
  }

  async reach(count: number) {
    await vi.waitFor(async () => expect(await this.copies()).toHaveLength(count), {
      timeout: 90_000,
      interval: 500,
    });
    return this.copies();
  }

  watch() {
    const watching: Promise<void> = (this.watching = sleep(0).then(async () => {
      while (this.watching === watching) {
        // While Consul itself restarts, there is nothing to count.
        const copies = await this.copies().catch(() => undefined);
        if (copies) [this.fewest, this.samples] = [Math.min(this.fewest, copies.length), this.samples + 1];
        await sleep(250);
      }
    }));
  }

  async stop() {
    const { watching } = this;
    this.watching = undefined;
    await watching;
  }
}
