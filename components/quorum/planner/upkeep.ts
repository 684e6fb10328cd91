/** The steps around a rollout whose progress is kept in the record: snapshots, and the end of a CA's rotation. */
import { digest } from "../digest";
import type { SealedRecord } from "../record";
import type { Step } from "../step";
import { movedMark } from "../trust";
import type { Survey } from "./survey";

export function snapshotFirst({ record, goal, leader }: Survey): Step | undefined {
  if (record.phase !== "sealed" || !leader || !goal.snapshots?.beforeUpgrade) return undefined;
  if (goal.version === record.ledVersion || goal.version === record.snapshotBefore) return undefined;
  return {
    kind: "seal",
    record: { ...record, snapshotBefore: goal.version },
    purpose: `take and verify a snapshot before the upgrade to ${goal.version}`,
    deed: { kind: "save", member: leader.name, reason: `before-${goal.version}` },
  };
}

/** A schedule knows the members, their version and the credentials, so it follows each change to those. */
export function schedule({ goal, seats }: Survey, record: SealedRecord): Step | undefined {
  const settings = goal.snapshots?.schedule;
  const wanted = settings && digest([settings, seats.map(({ name, revision }) => [name, revision])]);
  if (wanted === record.schedule) return undefined;
  const purpose = `${wanted ? "install" : "remove"} the snapshot schedule`;
  return { kind: "seal", record: { ...record, schedule: wanted }, purpose, deed: { kind: "schedule" } };
}

/** Who keeps an earlier CA trusted. `undefined` if none is. */
export function holdingOn({ goal, dependents = [] }: Survey, record: SealedRecord): string[] | undefined {
  const { earlier = [], keep } = goal.trust ?? {};
  if (earlier.every((id) => record.distrusted?.includes(id))) return undefined;
  if (keep) return ["keepOldCa"];
  return dependents.filter((name) => !record.moved?.includes(movedMark(earlier, name)));
}

/** Every member runs on the new CA by now. Each of them is then rolled once more, to forget the earlier ones. */
export function distrust(survey: Survey, record: SealedRecord): Step | undefined {
  if (holdingOn(survey, record)?.length !== 0) return undefined;
  const stale = survey.seats.map(({ name }) => name);
  const next = { ...record, distrusted: survey.goal.trust?.earlier, moved: undefined, stale };
  return { kind: "seal", record: next, purpose: "stop trusting the old CA, from each server's next start" };
}
