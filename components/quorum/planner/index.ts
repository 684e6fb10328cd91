/** The planner: a pure function from what is observed now to the one next step. */
import type { Chore, Goal, Observation } from "../observation";
import type { Step } from "../step";
import { election } from "./election";
import { awaitVoters, dropDeparted } from "./exclusion";
import { genesis, seal } from "./genesis";
import { inPlace } from "./in-place";
import { refusal } from "./refusals";
import { awaitAll, remove } from "./safety";
import { surge } from "./surge";
import { survey as takeSurvey, type Survey } from "./survey";

export function plan(observation: Observation, goal: Goal): Step {
  const survey = takeSurvey(observation, goal);
  const opening = refusal(survey) ?? genesis(survey);
  if (opening) return opening;
  if (!survey.leader) return election(survey);
  return (
    chore(survey, "first") ??
    unreadableLeader(survey) ??
    departedPeer(survey) ??
    (goal.replacement === "surge" ? surge(survey) : inPlace(survey)) ??
    awaitAll(survey.seats, "settled") ??
    (goal.traits?.choosesVoters ? (dropDeparted(survey) ?? awaitVoters(survey)) : awaitDeparted(survey)) ??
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

function finish({ seats, record, goal }: Survey): Step {
  const pending = seats.filter((seat) => seat.outdated).map((seat) => seat.name);
  if (pending.length === 0 && record.phase === "sealed" && record.revision !== goal.revision) {
    return seal(record.ledVersion, goal.revision, "record that every member runs the new template");
  }
  return { kind: "done", pending: pending.toReversed() };
}
