/** Rebuilding a cluster around one member: a survivor, or a blank one that takes a snapshot. */
import { digest } from "../model/digest";
import type { RecoveryRequest } from "../model/observation";
import { type Ledger, ledgerOf, type Recovery, type SealedRecord } from "../model/record";
import type { Action, Deed, Hold, Step } from "../model/step";
import { election } from "./election";
import { isUntouched } from "./genesis";
import { describeReach, furthestFirst, survivorsOf } from "./lost-quorum";
import { refusal } from "./refusals";
import { awaitSeat } from "./safety";
import { requestedRecovery, type Seat, type Survey } from "./state";

const START_OVER = "to start over, give recover a new id";

export function recovery(survey: Survey): Step | undefined {
  const { record, goal } = survey;
  const request = requestedRecovery(survey);
  if (request?.snapshot !== undefined) return fromSnapshot(survey, request, request.snapshot);
  if (request) return refusal(survey) ?? fromSurvivors(survey, request);

  const underWay = ledgerOf(record).recovery;
  if (underWay) return goOn(survey, underWay);
  if (!isUntouched(survey) || goal.fromSnapshot === undefined) return undefined;
  const snapshot = "restored-at-founding.snap";
  return {
    kind: "found",
    founders: 1,
    ledger: { recovery: { epoch: "", stage: "found", snapshot } },
    deed: { kind: "adopt", argument: "fromSnapshot", place: goal.fromSnapshot, name: snapshot },
    purpose: `verify and copy the snapshot ${goal.fromSnapshot}, and open the genesis record for 1 founder`,
  };
}

/** A record that is not sealed says nothing of versions and templates, so the goal's stand in. */
function advance(
  { record, goal }: Survey,
  change: Ledger & Partial<SealedRecord>,
  purpose: string,
  deed?: Deed,
): Action {
  const known = record.phase === "sealed" ? record : { ledVersion: goal.version, revision: "" };
  const sealed: SealedRecord = { ...known, ...ledgerOf(record), format: 1, phase: "sealed", ...change };
  return { kind: "seal", record: sealed, purpose, deed };
}

function begin({ record }: Survey, { id }: RecoveryRequest, how: Partial<Recovery>): Ledger {
  const epoch = digest(id);
  const spent = [...(ledgerOf(record).spent ?? []), epoch];
  // A snapshot's cluster counts its terms anew.
  return { spent, recovery: { epoch, stage: "halt", ...how }, ...(how.snapshot && { paused: undefined }) };
}

function fromSnapshot(survey: Survey, request: RecoveryRequest, place: string): Step {
  const snapshot = `restored-${digest(request.id)}.snap`;
  return advance(
    survey,
    begin(survey, request, { snapshot }),
    `recover from the snapshot ${place}: every write since it was taken is lost, and the members' data is set aside`,
    { kind: "adopt", argument: "recover.snapshot", place, name: snapshot },
  );
}

function fromSurvivors(survey: Survey, request: RecoveryRequest): Step {
  if (survey.leader) {
    const reason =
      `recover is set, but ${survey.leader.name} leads, so there is nothing to recover from; ` +
      "remove recover, or it would run at the next outage";
    return { kind: "refuse", reason };
  }
  // Whoever holds data is started and heard first: a majority may yet turn up, or a longer log.
  const step = election(survey);
  // A recovery stops its survivor, and so needs that one's data on disk.
  const survivors = furthestFirst(survivorsOf(survey)).filter((seat) => !seat.deleted);
  const [best] = survivors;
  if (!best || (step.kind !== "wait" && step.kind !== "refuse") || step.electable || step.blind) return step;
  const action = advance(
    survey,
    begin(survey, request, { member: best.name, address: best.peerAddress }),
    `recover from ${describeReach(best)}: writes that it had not received are lost, those that it holds take ` +
      "effect even if they were never acknowledged, and every member's data is copied aside",
  );
  const isUnclear = (seat: Seat): boolean =>
    !seat.blank && !seat.report?.log && seat.report?.voters.length !== 0 && survey.seats.length > 1;
  const unclear = survey.seats.find((seat) => isUnclear(seat) && (seat !== best || survivors.length > 1));
  if (!unclear) return action;
  const reason = `${unclear.name} to say how far its log reaches, before going on without it`;
  return { kind: "wait", reason, member: unclear.name, otherwise: action };
}

function goOn(survey: Survey, recovery: Recovery): Step {
  const { seats, leader, record, goal } = survey;
  const { stage, epoch, member, snapshot } = recovery;
  const seat = stage === "found" ? seats.at(-1) : seats.find(({ name }) => name === member);
  if (member !== undefined && (!seat || (seat.blank && seat.state !== "running")))
    return {
      kind: "refuse",
      reason: `${member}, on which the recovery rests, has lost its data; ${START_OVER}`,
    };

  if (stage === "halt") {
    const purpose = "stop every member, so that none goes on with the old voter set";
    const deed: Deed = { kind: "halt", keep: member };
    // A schedule could take a snapshot of the empty founder, which would then be the latest.
    const schedule = ledgerOf(record).schedule && "suspended";
    if (snapshot === undefined)
      return advance(survey, { epoch, schedule, recovery: { ...recovery, stage: "rejoin" } }, purpose, deed);
    const ledger: Ledger = {
      ...ledgerOf(record),
      epoch,
      schedule,
      recovery: { ...recovery, stage: "found" },
    };
    return { kind: "found", founders: 1, ledger, deed, purpose };
  }

  // Each member that starts under this record founds a cluster of its own.
  const [extra] =
    stage === "found" ? seats.filter((other) => other !== seat && other.state === "running") : [];
  if (extra) return { kind: "stop", member: extra.name };
  if (!seat) return { kind: "add", ordinal: 0 };
  if (!leader) return bringUp(survey, seat, recovery);
  if (stage === "found") {
    const next: Recovery = { ...recovery, stage: "restore", member: leader.name };
    const led = { ledVersion: leader.version, revision: leader.revision };
    return advance(survey, { ...led, recovery: next }, "seal the genesis record");
  }

  const locked = unlock(survey);
  if (locked) return locked;
  if (stage === "restore" && snapshot !== undefined) {
    return advance(
      survey,
      { recovery: { ...recovery, stage: "rejoin" } },
      `restore the snapshot into ${seat.name}, and stop it so that it starts on that state`,
      { kind: "restore", member: seat.name, name: snapshot },
    );
  }
  const others = goal.servers > 1 ? "; the other servers now join blank" : "";
  return advance(survey, { recovery: undefined }, `record that the recovery is complete${others}`);
}

function bringUp({ goal }: Survey, seat: Seat, { stage }: Recovery): Step {
  const { name, state, outdated } = seat;
  const retry = outdated && (state === "failed" || stage === "found");
  if (goal.replacement !== "surge" && (state === "stopped" || retry))
    return { kind: "restart", member: name, fresh: false, downtime: false };
  if (retry && stage === "found") return { kind: "stop", member: name };
  if (state === "stopped") return { kind: "start", member: name };
  if (state !== "failed") return { kind: "wait", reason: `${name} to lead`, member: name };
  const hold = awaitSeat(seat);
  return { ...hold, reason: `${hold.reason} or, ${START_OVER}` };
}

/** Restored state knows the admin token of its own time, or another cluster's. */
function unlock({ chores, obstacle, leader }: Survey): Action | Hold | undefined {
  const chore = chores.find(({ unlocks }) => unlocks);
  if (chore) return { kind: "configure", description: chore.description };
  if (obstacle === undefined) return undefined;
  return { kind: "wait", reason: `the leader to accept the admin token (${obstacle})`, member: leader?.name };
}
