/** How a rollout of servers ends when it cannot go on. */
import { converge, type Turn } from "../converge";
import { BlindError, messageOf } from "../../model/errors";
import { type Acting, perform } from "./perform";
import { discarding, lastGoodRevision } from "../../planner/roll-back";
import { awaitSeat } from "../../planner/safety";
import { survey } from "../../planner/state";
import { readOnce, type Reading, type Session } from "./session";
import { describeStep, type Hold } from "../../model/step";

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
    hold.discard ? await discard(session, member.name, acting) : outcome,
  );
}

/** Retires a newcomer, unless it has got in after all, or may hold a shard by now. */
async function discard(session: Session, name: string, acting: Acting): Promise<string> {
  async function next(): Promise<Turn<string>> {
    const reading = await readOnce(session);
    const cluster = survey(reading.observation, session.goal);
    const seat = cluster.seats.find((candidate) => candidate.name === name);
    if (!seat) return { kind: "end", result: `${name} never voted, and was retired.` };
    const step = discarding(cluster, seat);
    if (!step) return { kind: "end", result: `${name} was left as it is, because it may be needed.` };
    return { kind: "act", line: describeStep(step), run: () => perform(session, reading, step, acting) };
  }
  return aftermath(session, `retire ${name}`, next, acting).catch(
    (error) => `${name} never voted, and could not be retired: ${messageOf(error)}`,
  );
}

/** Work after a failure has its own time, and goes on although the user has asked to stop. */
function aftermath<Result>(
  { fleet }: Session,
  purpose: string,
  next: () => Promise<Turn<Result>>,
  acting: Acting,
): Promise<Result> {
  const task = { purpose, pollMs: fleet.pollMs, mayAct: acting.mayAct, next };
  return converge(task, { ...acting, stopRequested: undefined });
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

  return aftermath(session, `put ${name} back`, next, acting).then(
    (healthy) =>
      healthy ? `${name} was put back on its last good configuration, and is healthy.` : undefined,
    (error) => `${name} could not be brought back on its last good configuration: ${messageOf(error)}`,
  );
}
