/** Ports for the `local` platform that no other test has, in this run or in another on the same machine. */
import { once } from "node:events";
import { createServer } from "node:net";
import type { TestContext } from "vitest";

/** Above the default `basePort`, and below the ports of any suite's workers. A block has room for Consul and Nomad. */
const BLOCKS = { first: 17_400, end: 21_400, size: 200 };

/** Gives a `basePort`. The block's last port, which no member takes, is held until the test has ended. */
export async function reservePorts(context: Pick<TestContext, "onTestFinished">) {
  for (let basePort = BLOCKS.first; basePort < BLOCKS.end; basePort += BLOCKS.size) {
    const claim = createServer().listen(basePort + BLOCKS.size - 1, "127.0.0.1");
    if (!(await once(claim, "listening").catch(() => false))) continue;
    context.onTestFinished(() => void claim.close());
    return basePort;
  }
  throw new Error("every block of ports is taken");
}
