/** Goals and states that no sequence of steps can make safe. */
import { isAhead, isNewer, release, upgradeProblem } from "../model/version";
import { ledgerOf } from "../model/record";
import type { Hold } from "../model/step";
import { unseenLeader } from "./canary";
import { requestedRecovery, type Seat, type Survey } from "./state";

export function refusal(survey: Survey): Hold | undefined {
  // A snapshot replaces all that the members hold and have been.
  if ((requestedRecovery(survey) ?? ledgerOf(survey.record).recovery)?.snapshot !== undefined)
    return undefined;
  return (
    foreignData(survey) ??
    foreignMember(survey) ??
    allDeleted(survey) ??
    unsafeVersion(survey) ??
    olderDataNode(survey) ??
    wrongProgram(survey) ??
    tooFewNodes(survey)
  );
}

/** The newest version that is known to have led or, in a system that never downgrades, to have joined. */
export function ledVersion(survey: Survey): string | undefined {
  const { record, seats, goal } = survey;
  // An image that holds another version than its template names has upgraded nothing.
  const joined = ({ caughtUp, report, version, rejection, peer }: Seat): boolean =>
    (caughtUp || (rejection !== undefined && peer?.connected === true)) &&
    release(report?.version ?? version) === release(version);
  return seats
    .filter((seat) => seat.leader || (goal.traits?.neverDowngrades && joined(seat)))
    .map((seat) => seat.version)
    .concat(unseenLeader(survey) ?? [])
    .reduce<string | undefined>(
      (newest, version) => (newest === undefined || isAhead(version, newest) ? version : newest),
      record.phase === "sealed" ? record.ledVersion : undefined,
    );
}

/** What rules out a version older than `led`, in words that follow its name. */
export function howItLed(survey: Survey, led: string): string {
  if (survey.goal.traits?.neverDowngrades) return "has joined";
  return unseenLeader(survey) === led && survey.leader?.version !== led ? "may have led" : "has led";
}

function foreignData({ seats }: Survey): Hold | undefined {
  const seat = seats.findLast(({ dataFault }) => dataFault?.kind === "foreign");
  if (!seat) return undefined;
  const reason =
    `${seat.name} holds another cluster's data in ${seat.dataFault?.place}; ` +
    "move that away, then run the update again, and the member joins afresh";
  return { kind: "refuse", reason };
}

/** With no copy left on any disk, a restart that goes wrong would be the end of the data. */
function allDeleted({ seats, goal }: Survey): Hold | undefined {
  const holders = seats.filter((seat) => !seat.blank).toReversed();
  if (holders.length === 0 || !holders.every((seat) => seat.deleted)) return undefined;
  const way = goal.snapshots
    ? 'save a snapshot now, and name it in recover: { id: "<any new text>", from: "snapshot", snapshot }'
    : "copy out what you can now";
  const reason =
    `the data of ${holders.map(({ name, dataFault }) => `${name} (${dataFault?.place})`).join(", ")} was deleted, ` +
    `and only the running process still has it; restart nothing, ${way}`;
  return { kind: "refuse", reason };
}

function foreignMember({ seats, peers }: Survey): Hold | undefined {
  const strayed = seats.filter((seat) => seat.report?.foreign).map((seat) => seat.name);
  if (strayed.length > 0) {
    const reason =
      `${strayed.join(", ")} answered for another cluster; ` +
      "stop whichever servers do not belong here and move their data away, then run the update again";
    return { kind: "refuse", reason };
  }
  const intruder = peers.find((peer) => peer.foreign);
  if (!intruder) return undefined;
  const reason =
    `the voter set holds ${intruder.name}, which this stack did not launch; ` +
    `stop that server and remove the peer ${intruder.id}, then run the update again`;
  return { kind: "refuse", reason };
}

function unsafeVersion(survey: Survey): Hold | undefined {
  const { version, versions } = survey.goal;
  const led = ledVersion(survey);
  if (led === undefined) return undefined;
  if (isAhead(led, version)) {
    const how = howItLed(survey, led);
    const unseen = how === "may have led" ? " in the elections since the rollout paused" : "";
    const reason =
      `version is ${version}, but ${versions.title} ${led} ${how} this cluster${unseen}, ` +
      `and its data cannot be downgraded; use ${led} or later` +
      (survey.goal.snapshots ? ", or recover from a snapshot that was taken before the upgrade" : "");
    return { kind: "refuse", reason };
  }
  const reason = [...new Set([...survey.seats.map((seat) => seat.version), led])]
    .filter((from) => from !== version && !isAhead(from, version))
    .map((from) => upgradeProblem(versions, from, version))
    .find((problem) => problem !== undefined);
  return reason === undefined ? undefined : { kind: "refuse", reason };
}

/** An older node may be unable to join a newer leader. */
function olderDataNode({ dataNodes = [], seats, goal }: Survey): Hold | undefined {
  const older = dataNodes.find((node) => isNewer(release(goal.version), release(node.version)));
  // Once a member has moved on, holding the rest back would protect nobody.
  if (!older || seats.some((seat) => seat.admitted && seat.version === goal.version)) return undefined;
  const reason =
    `version is ${goal.version}, but the data node ${older.name} runs ${older.version} and may be unable to ` +
    "join newer masters; upgrade the data nodes first";
  return { kind: "refuse", reason };
}

/** A scale-down that would leave an index fewer nodes than it has copies. */
function tooFewNodes({ widestIndex, dataNodes = [], seats, goal }: Survey): Hold | undefined {
  // Sizes are odd, so one member too many is a replacement or a resize that is nearly done.
  const shrinking = seats.filter((seat) => seat.admitted && seat.cargo).length > goal.servers + 1;
  const left = goal.servers + dataNodes.length;
  if (!shrinking || !widestIndex || widestIndex.copies <= left) return undefined;
  const reason =
    `servers is ${goal.servers}, which leaves nowhere to go for shards of the index ${widestIndex.name}: it keeps ` +
    `${widestIndex.copies} copies of each; lower its number_of_replicas to ${left - 1}, or add data nodes`;
  return { kind: "refuse", reason };
}

function wrongProgram({ seats, goal, voters }: Survey): Hold | undefined {
  if (goal.checksPrograms) return undefined;
  for (const { name, outdated, report, admitted } of seats) {
    if (outdated || report?.version === undefined || release(report.version) === release(goal.version))
      continue;
    const reason = `${name} runs ${report.version}, but version is ${goal.version}; make the image and version agree`;
    return {
      kind: "refuse",
      reason,
      member: name,
      discard: goal.replacement === "surge" && voters > 0 && !admitted,
    };
  }
  return undefined;
}
