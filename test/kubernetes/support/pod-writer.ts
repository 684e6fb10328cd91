/** A writer inside the cluster. It goes through a Service, as an application would. */
import { randomBytes } from "node:crypto";
import { setTimeout as sleep } from "node:timers/promises";
import { expect } from "vitest";
import type { SystemName } from "../../support/api";
import { eventually, type Namespace } from "./namespace";

export interface Target {
  system: SystemName;
  address: string;
  token: string;
  caCertificate: string;
  /** @default 200 */
  intervalMs?: number;
}

export interface Writes {
  /** The keys of the writes that were acknowledged. */
  acknowledged: string[];
  failures: string[];
  /** The longest time between two acknowledgements. */
  longestGapMs: number;
}

/** Writes from before `work` starts until two seconds after it ends. */
export async function whileWriting<Result>(
  namespace: Namespace,
  target: Target,
  work: () => Promise<Result>,
) {
  const name = `writer-${randomBytes(3).toString("hex")}`;
  const env = {
    URL: `${target.address}/v1/${target.system === "consul" ? "kv" : "var"}/${name}/`,
    CA: target.caCertificate,
    TOKEN_HEADER: `X-${target.system}-Token`,
    TOKEN: target.token,
    INTERVAL: `${target.intervalMs ?? 200}ms`,
  };
  await namespace.run(name, {
    image: "localhost/writer:lab",
    command: ["writer"],
    env: Object.entries(env).map(([key, value]) => ({ name: key, value })),
  });
  try {
    await eventually(async () =>
      expect(await namespace.kubectl("logs", name, "--tail=5")).toMatch(/^(.* ok\n){4}.* ok$/),
    );
    const from = Date.now();
    const result = await work();
    await sleep(2000);
    return { result, writes: tally(name, await namespace.kubectl("logs", name), from) };
  } finally {
    await namespace.kubectl("delete", "pod", name, "--wait=false");
  }
}

function tally(name: string, log: string, from: number): Writes {
  const writes: Writes = { acknowledged: [], failures: [], longestGapMs: 0 };
  let last = from;
  // The writer is still running, so the last line may be cut short.
  for (const line of log.split("\n").slice(0, -1)) {
    expect(line).toMatch(/^\d+ \d+ \d+ \S/);
    const [number, start, end, ...outcome] = line.split(" ");
    if (Number(start) < from) continue;
    if (outcome[0] !== "ok") {
      writes.failures.push(`${new Date(Number(start)).toISOString()} ${outcome.join(" ")}`);
      continue;
    }
    writes.acknowledged.push(`${name}/${number}`);
    writes.longestGapMs = Math.max(writes.longestGapMs, Number(end) - last);
    last = Math.max(last, Number(end));
  }
  return writes;
}
