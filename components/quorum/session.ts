/** A platform and a system, joined for one cluster. */
import { setTimeout as sleep } from "node:timers/promises";
import type { Driver, View } from "./driver";
import type { Fleet } from "./fleet";
import type { Goal, Observation } from "./observation";
import { plan } from "./planner";
import type { SnapshotSettings } from "./snapshots/archive";
import type { Shelf } from "./snapshots/shelf";
import type { Step } from "./step";

export interface Session {
  fleet: Fleet;
  driver: Driver;
  goal: Goal;
  snapshots?: SnapshotSettings;
  /** Loads what handles snapshots, which few rollouts need. */
  shelf(): Promise<Shelf>;
}

export interface Reading {
  view: View;
  observation: Observation;
  step: Step;
}

/** Longer than a member goes on reporting a leader that has gone. */
const SECOND_OPINION_MS = 2500;

async function readOnce({ fleet, driver, goal }: Session): Promise<Reading> {
  const [record, view] = await Promise.all([
    fleet.readRecord(),
    fleet.list().then((all) => driver.observe(all)),
  ]);
  const { control: _control, progress: _progress, ...seen } = view;
  const chores = view.chores.map(({ run: _run, ...chore }) => chore);
  const observation = { ...seen, record, chores };
  return { view, observation, step: plan(observation, goal) };
}

/** Observes and plans. Members do not answer at one instant, so a refusal must be seen twice to count. */
export async function read(session: Session): Promise<Reading> {
  const first = await readOnce(session);
  if (first.step.kind !== "refuse") return first;
  await sleep(SECOND_OPINION_MS);
  return readOnce(session);
}

/** Like `read`, but looks again when a member lags, so that one slow moment is not taken for a change. */
export async function readSteadily(session: Session): Promise<Reading> {
  const first = await read(session);
  if (first.step.kind !== "wait") return first;
  await sleep(500);
  return read(session);
}
