/** How a pool that is being removed hands over its work. */
import { FatalError, messageOf } from "../../model/errors";
import { hasNeighbours, type PoolSession } from "./perform";

/** `destroy` runs no program, so this cannot be an argument. */
const SKIP_DRAIN = "QUORUM_SKIP_DRAIN";

function skipsDrain(env: NodeJS.ProcessEnv): boolean {
  const text = (env[SKIP_DRAIN] ?? "").trim().toLowerCase();
  if (["true", "1"].includes(text)) return true;
  if (["false", "0", ""].includes(text)) return false;
  throw new FatalError(`${SKIP_DRAIN} is ${JSON.stringify(text)}, which is not a boolean; use true or false`);
}

/** The session that empties the pool. There is none where no work could be handed over. */
export async function removalOf(
  session: PoolSession,
  note: (line: string) => void,
  env: NodeJS.ProcessEnv = process.env,
): Promise<PoolSession | undefined> {
  if (!session.registries.some((registry) => registry.drain)) return undefined;
  const skipDrain = skipsDrain(env);
  const helped = await hasNeighbours(session).catch((error) =>
    note(`no drain, because the servers could not be asked: ${messageOf(error)}`),
  );
  if (helped === undefined) return undefined;
  const gently = helped && !skipDrain;
  if (gently)
    note(`draining into the other workers; with ${SKIP_DRAIN}=true, allocations are stopped at once`);
  const { size, batchSize } = session.goal;
  const goal = { ...session.goal, size: 0, batchSize: gently ? batchSize : size + batchSize };
  return { ...session, goal, removing: true, skipDrain };
}
