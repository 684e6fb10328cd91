/** How a rollout of servers ends when it cannot go on. */
import { converge, type Turn } from "./converge";
import { BlindError, messageOf } from "./errors";
import type { Member } from "./observation";
import { type Acting, perform } from "./perform";
import { lastGoodRevision } from "./planner/roll-back";
import { awaitSeat } from "./planner/safety";
import { survey } from "./planner/survey";
import { readOnce, type Reading, type Session } from "./session";
import type { Hold } from "./step";

/** The error, with the log of the member that held the rollout up. That member is first put back or retired. */
export async function failure(
  session: Session,
  { view, observation }: Reading,
  hold: Hold,
  headline: string,
  acting: Acting,
): Promise<Error> {
  const member = view.members.find((candidate) => candidate.name === hold.member);
  const silence = member?.silence && member.state === "running" ? ` (${member.silence})` : "";
  const error = (...lines: (string | false | undefined)[]): Error =>
    new (hold.blind ? BlindError : Error)([headline + silence, ...lines].filter(Boolean).join("\n"));
  if (!member) return error(hold.advice);

  const log = await session.fleet.logs(member).catch((cause) => `(not available: ${messageOf(cause)})`);
  const revision = lastGoodRevision(survey(observation, session.goal), member.name);
  const outcome = revision === undefined ? undefined : await putBack(session, member.name, revision, acting);
  return error(
    outcome === undefined && hold.advice,
    `Log of ${member.name}:`,
    log,
    hold.discard ? await discard(session, member, acting) : outcome,
  );
}

async function discard({ fleet }: Session, member: Member, { mayAct }: Acting): Promise<string> {
  const outcome = await mayAct()
    .then(() => fleet.retire(member))
    .then(
      () => "was retired",
      (error) => `could not be retired: ${messageOf(error)}`,
    );
  return `${member.name} never voted, and ${outcome}.`;
}

/** Returns a member to `revision`, and waits until it is healthy. Says how that went, if the platform could try. */
async function putBack(
  session: Session,
  name: string,
  revision: string,
  acting: Acting,
): Promise<string | undefined> {
  const { fleet, goal } = session;
  if (!fleet.rollBack) return undefined;
  let begun = false;

  async function next(): Promise<Turn<boolean>> {
    const reading = await readOnce(session);
    const seat = survey(reading.observation, goal).seats.find((candidate) => candidate.name === name);
    if (!seat) return { kind: "end", result: false };
    if (!begun) {
      await acting.mayAct();
      if (seat.revision !== revision && !(await fleet.rollBack?.(seat, revision)))
        return { kind: "end", result: false };
      begun = true;
      acting.log(`put ${name} back on its last good configuration`);
      return next();
    }
    if (seat.state === "stopped") return { kind: "act", line: `start ${name}`, run: () => fleet.start(seat) };
    if (seat.state === "failed")
      return { kind: "fail", failure: async () => new Error("it fails there too") };
    if (!seat.settled) return { kind: "wait", reason: awaitSeat(seat).reason };
    // What `beforeRestart` left is undone by a chore.
    const { step } = reading;
    if (step.kind !== "configure") return { kind: "end", result: true };
    return { kind: "act", line: step.description, run: () => perform(session, reading, step, acting) };
  }

  const task = { purpose: `put ${name} back`, pollMs: fleet.pollMs, mayAct: acting.mayAct, next };
  return converge(task, { ...acting, stopRequested: undefined }).then(
    (healthy) =>
      healthy ? `${name} was put back on its last good configuration, and is healthy.` : undefined,
    (error) => `${name} could not be brought back on its last good configuration: ${messageOf(error)}`,
  );
}
