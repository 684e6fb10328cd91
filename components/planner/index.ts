/** The planner: a pure function from what is observed now to the one next step. */
import type { Chore, Goal, Observation } from "../model/observation";
import type { Step } from "../model/step";
import { releaseCanary, watchCanary } from "./canary";
import { election } from "./election";
import { awaitVoters, dropDeparted } from "./exclusion";
import { genesis } from "./genesis";
import { inPlace } from "./in-place";
import { recovery } from "./recovery";
import { refusal } from "./refusals";
import { awaitAll, awaitSystem, remove } from "./safety";
import { unlessStrangers } from "./unproven";
import { surge } from "./surge";
import { survey as takeSurvey, type Survey } from "./state";
import { distrust, holdingOn, noteDependents, schedule, snapshotFirst } from "./maintenance";

export function plan(observation: Observation, goal: Goal): Step {
  const survey = takeSurvey(observation, goal);
  const opening = recovery(survey) ?? refusal(survey) ?? genesis(survey);
  if (opening) return opening;
  return survey.leader ? unlessStrangers(survey, underLeader(survey)) : election(survey);
}

function underLeader(survey: Survey): Step {
  const { goal } = survey;
  return (
    chore(survey, "first") ??
    unreadableLeader(survey) ??
    releaseCanary(survey) ??
    noteDependents(survey) ??
    snapshotFirst(survey) ??
    departedPeer(survey) ??
    (goal.replacement === "surge" ? surge(survey) : inPlace(survey)) ??
    awaitAll(survey.seats, "settled") ??
    (goal.traits?.choosesVoters ? (dropDeparted(survey) ?? awaitVoters(survey)) : awaitDeparted(survey)) ??
    awaitSystem(survey, "done") ??
    chore(survey, "last") ??
    finish(survey)
  );
}

function chore({ chores }: Survey, when: Chore["when"]): Step | undefined {
  const next = chores.find((candidate) => candidate.when === when);
  return next && { kind: "configure", description: next.description };
}

function unreadableLeader({ obstacle, leader }: Survey): Step | undefined {
  if (obstacle === undefined) return undefined;
  return { kind: "wait", reason: `the leader to report its voters (${obstacle})`, member: leader?.name };
}

/** A peer without a member only raises the quorum, so it goes before anything else is stopped. */
function departedPeer(survey: Survey): Step | undefined {
  const { goal, seats } = survey;
  // Below three members, an exclusion would leave a single voter before that is called for.
  const step = !goal.traits?.choosesVoters
    ? awaitDeparted(survey)
    : seats.length >= 3
      ? dropDeparted(survey)
      : undefined;
  return step?.kind === "remove" ? step : undefined;
}

function awaitDeparted(survey: Survey): Step | undefined {
  const peer = survey.peers.find((candidate) => candidate.member === undefined);
  return peer && remove(survey, peer);
}

function finish(survey: Survey): Step {
  const { seats, record, goal } = survey;
  const pending = seats.filter((seat) => seat.outdated).map((seat) => seat.name);
  const done: Step = { kind: "done", pending: pending.toReversed() };
  if (record.phase !== "sealed") return done;
  if (pending.length > 0) return watchCanary(survey, record) ?? schedule(survey, record) ?? done;
  if (record.revision !== goal.revision || record.snapshotBefore || record.stale) {
    const settled = {
      ...record,
      revision: goal.revision,
      snapshotBefore: undefined,
      paused: undefined,
      stale: undefined,
    };
    const news = record.stale ? "no member trusts the old CA" : "every member runs the new template";
    return { kind: "seal", record: settled, purpose: `record that ${news}` };
  }
  const holding = holdingOn(survey, record);
  return distrust(survey, record) ?? schedule(survey, record) ?? { ...done, ...(holding && { holding }) };
}
