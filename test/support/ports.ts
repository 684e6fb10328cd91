/** Ports for the `local` platform that no other test has, in this run or in another on the same machine. */
import { once } from "node:events";
import { createServer } from "node:net";
import type { TestContext } from "vitest";

/** Apart from the default `basePort`, and below the ports of any suite's workers. */
const BLOCKS = {
  /** Room for Consul and Nomad. */
  cluster: { first: 17_400, end: 21_400, size: 200 },
  /** Room for two clusters of each system. */
  site: { first: 12_800, end: 17_000, size: 600 },
};

/** Gives a `basePort`. The block's last port, which no member takes, is held until the test has ended. */
export async function reservePorts(
  context: Pick<TestContext, "onTestFinished">,
  kind: keyof typeof BLOCKS = "cluster",
) {
  const { first, end, size } = BLOCKS[kind];
  for (let basePort = first; basePort < end; basePort += size) {
    const claim = createServer().listen(basePort + size - 1, "127.0.0.1");
    if (!(await once(claim, "listening").catch(() => false))) continue;
    context.onTestFinished(() => void claim.close());
    return basePort;
  }
  throw new Error("every block of ports is taken");
}
