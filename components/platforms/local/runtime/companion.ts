/** The agent that runs beside a member. */
import { setTimeout as sleep } from "node:timers/promises";
import { FatalError } from "../../../model/errors";
import { companionPort, type Location } from "../layout";
import type { LocalMember } from "./member";
import { isFree, isListening } from "./ports";

const LISTEN_MS = 60_000;

export function lacksCompanion({ running, companion, launched }: LocalMember): boolean {
  return running && launched?.companion !== undefined && !companion.running;
}

export async function launchCompanion(location: Location, member: LocalMember): Promise<void> {
  const plan = member.launched?.companion;
  if (!plan || member.companion.running) return;
  const port = companionPort(location, member.ordinal);
  if (!(await isFree(port, "tcp")))
    throw new FatalError(`the agent beside ${member.name} needs port ${port}; stop what listens there`);
  const { obtainProgram } = await import("./programs.js");
  await member.companion.start(await obtainProgram(plan.program, plan.version), plan);
}

/** Waits until it has opened its API, which it does late in its start. Throws if it cannot stay up. */
export async function awaitCompanion(location: Location, member: LocalMember): Promise<void> {
  const { companion, name, ordinal } = member;
  const deadline = Date.now() + LISTEN_MS;
  while (companion.running && Date.now() < deadline) {
    if (await isListening(companionPort(location, ordinal))) return;
    await sleep(25);
  }
  if (!companion.running && !companion.process.failed) return;
  const headline = `the agent beside ${name} cannot start, so the rollout stopped there`;
  throw new FatalError([headline, "Its log:", await companion.logTail()].join("\n"));
}
