/** Sends writes at a steady rate, without retries, and remembers which were acknowledged. */
import { randomBytes } from "node:crypto";
import type { Api } from "./api";

export class Writer {
  readonly acknowledged: string[] = [];
  readonly failures: string[] = [];
  /** The longest time between two acknowledgements. */
  longestGapMs = 0;
  private readonly inFlight = new Set<Promise<unknown>>();
  private readonly timer: NodeJS.Timeout;

  /** `targets` gives the addresses that may be written to right now. They take turns. */
  constructor(
    private readonly api: Pick<Api, "write" | "keys">,
    targets: () => string[],
    intervalMs = 100,
  ) {
    const run = randomBytes(3).toString("hex");
    let count = 0;
    let lastAt = performance.now();
    this.timer = setInterval(() => {
      const addresses = targets();
      if (addresses.length === 0) return;
      const key = `w-${run}-${count}`;
      const address = addresses[count++ % addresses.length];
      const write = api
        .write(address, key)
        .then(
          () => {
            this.acknowledged.push(key);
            this.longestGapMs = Math.max(this.longestGapMs, performance.now() - lastAt);
            lastAt = performance.now();
          },
          (error) => this.failures.push(`${address}: ${error.message}`),
        )
        .finally(() => this.inFlight.delete(write));
      this.inFlight.add(write);
    }, intervalMs);
  }

  async stop() {
    clearInterval(this.timer);
    await Promise.all(this.inFlight);
  }

  /** The acknowledged writes that the cluster does not hold. */
  async lost(address: string) {
    const expected = [...this.acknowledged];
    const held = new Set(await this.api.keys(address));
    return expected.filter((key) => !held.has(key));
  }
}
