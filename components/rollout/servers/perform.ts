/** Carries out one of the planner's actions. */
import { describeWait, systemClock } from "../clock";
import { type LoopOptions, note } from "../converge";
import type { View } from "../driver";
import type { Member } from "../../model/observation";
import type { GenesisRecord } from "../../model/record";
import type { Reading, Session } from "./session";
import type { Action, Deed } from "../../model/step";
import { afterRestart } from "../../model/trust";

function required<Value>(value: Value | undefined): Value {
  if (value === undefined) throw new Error("the step names something that was not observed");
  return value;
}

function memberOf({ members }: View, name: string): Member {
  return required(members.find((candidate) => candidate.name === name));
}

export interface Acting extends LoopOptions {
  /** Throws once the right to act is gone, which long work may outlast. */
  mayAct(): Promise<unknown>;
}

export async function perform(
  session: Session,
  { view, observation }: Reading,
  step: Action,
  acting: Acting,
): Promise<unknown> {
  const { fleet, driver } = session;
  const member = (name: string): Member => memberOf(view, name);
  const write = (record: GenesisRecord): Promise<void> => fleet.writeRecord(record, observation.record);
  if ("deed" in step && step.deed) {
    await carryOut(session, view, step.deed, (line) => note(acting, line));
    await acting.mayAct();
  }
  switch (step.kind) {
    case "found": {
      const { founders } = step;
      const foreseen = Array.from({ length: founders }, (_, ordinal) => fleet.nameAt?.(ordinal) ?? []).flat();
      const names = step.names ?? foreseen;
      return write({
        format: 1,
        phase: "open",
        founders,
        ...(driver.traits?.namesFounders && { names }),
        config: driver.foundingConfig(founders, names),
        ...step.ledger,
      });
    }
    case "seal":
      return write(step.record);
    case "configure":
      return required(view.chores.find((chore) => chore.description === step.description)).run();
    case "add":
      return fleet.add(step.replaces === undefined ? undefined : member(step.replaces));
    case "start":
      return fleet.start(member(step.member));
    case "restart": {
      await view.control?.beforeRestart?.(member(step.member));
      await fleet.restart(member(step.member), { fresh: step.fresh });
      // A kill before this write costs only a second restart.
      const record = afterRestart(observation.record, step.member);
      if (!record) return undefined;
      await acting.mayAct();
      return write(record);
    }
    case "transfer":
      return required(view.control?.transfer)(required(view.peers.find((peer) => peer.member === step.to)));
    case "evacuate":
      return required(view.control?.evacuate)(member(step.member));
    case "unmark":
      return required(view.control?.unmark)();
    case "remove":
      // Diverting takes long enough for the observation to go stale, so the removal is planned again.
      if (step.peer.member !== undefined && (await divert(session, view, member(step.peer.member), acting)))
        return undefined;
      return required(view.control).remove(step.peer);
    case "stop":
      return fleet.retire(member(step.member));
  }
}

/** Turns callers and clients to the other members. Resolves to whether that took any time. */
async function divert(
  { fleet }: Session,
  { control }: View,
  leaving: Member,
  { log, stopRequested, clock = systemClock }: Acting,
): Promise<boolean> {
  if (await fleet.drain?.(leaving)) return true;
  // Only under `surge` can all the addresses that a client knows go away.
  const noticeMs = fleet.replacement === "surge" && (await control?.noticeMs?.(leaving));
  if (!noticeMs) return false;
  const end = clock.now() + noticeMs;
  log(describeWait(`every client to know a server other than ${leaving.name}`, end));
  while (clock.now() < end && !stopRequested?.()) await clock.sleep(Math.min(end - clock.now(), 500));
  return true;
}

async function carryOut(
  session: Session,
  view: View,
  deed: Deed,
  say: (line: string) => void,
): Promise<void> {
  const { fleet, goal } = session;
  const shelf = await session.shelf();
  switch (deed.kind) {
    case "save":
      await shelf.save(memberOf(view, deed.member), deed.reason);
      return say(`the snapshot is in ${shelf.archive.location}`);
    case "schedule":
      return shelf.schedule(session.snapshots, view.members);
    case "adopt":
      return say(`${await shelf.adopt({ ...deed, version: goal.version }, deed.name)} is sound`);
    case "halt":
      await shelf.schedule(undefined, []);
      return fleet.halt(view.members, deed.keep);
    case "restore":
      await shelf.restore(memberOf(view, deed.member), deed.name);
      return fleet.halt(view.members, deed.member);
  }
}
