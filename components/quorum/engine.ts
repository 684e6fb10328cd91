/** Notices that the Pulumi engine has gone. A provider process outlives an engine that was killed. */
import { connect } from "node:net";
import { FatalError } from "./errors";

/** The engine passes its own address to each provider. */
const port = process.argv.map((argument) => /^127\.0\.0\.1:(\d+)$/.exec(argument)?.[1]).findLast(Boolean);

function engineIsGone(): Promise<boolean> {
  if (port === undefined) return Promise.resolve(false);
  return new Promise((resolve) => {
    const socket = connect(Number(port), "127.0.0.1", () => {
      socket.destroy();
      resolve(false);
    });
    socket.on("error", (error: NodeJS.ErrnoException) => resolve(error.code === "ECONNREFUSED"));
  });
}

export async function checkEngine(): Promise<void> {
  if (await engineIsGone()) throw new FatalError("the Pulumi engine has gone");
}

/** Ends this process soon after the engine. The next rollout picks up from whatever it then observes. */
export function exitWithEngine(): void {
  setInterval(() => checkEngine().catch(() => process.exit(1)), 1000).unref();
}
