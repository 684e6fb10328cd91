/** Bootstrap once: opening the genesis record, forming the cluster, and sealing it. */
import { quorumOf } from "../model/servers";
import { isAhead } from "../model/version";
import type { OpenRecord } from "../model/record";
import type { Step } from "../model/step";
import { howItLed, ledVersion } from "./refusals";
import { awaitSeat } from "./safety";
import { lowestFreeOrdinal, type Survey } from "./state";

function seal(ledBy: string, revision: string): Step {
  const purpose = "seal the genesis record";
  return { kind: "seal", record: { format: 1, phase: "sealed", ledVersion: ledBy, revision }, purpose };
}

/** Neither the record nor the stack knows of a cluster, and every member is proven blank. Only then may one be founded. */
export function isUntouched({ record, goal, seats }: Survey): boolean {
  return record.phase === "missing" && !goal.formed && seats.every((seat) => seat.blank);
}

export function genesis(survey: Survey): Step | undefined {
  const { record, leader, goal, seats } = survey;
  if (record.phase === "sealed") {
    const led = ledVersion(survey) ?? record.ledVersion;
    if (led === record.ledVersion) return undefined;
    const purpose = `record that ${led} ${howItLed(survey, led)}, which rules out a downgrade`;
    return { kind: "seal", record: { ...record, ledVersion: led, paused: undefined }, purpose };
  }
  if (leader) return seal(leader.version, leader.revision);
  if (record.phase === "open") {
    if (!goal.formed) return form(survey, record);
    // An open record beside an existing cluster would let wiped members found a second one.
    const oldest = seats.map((seat) => seat.version).reduce((a, b) => (isAhead(a, b) ? b : a), goal.version);
    return seal(oldest, "");
  }
  return isUntouched(survey) ? { kind: "found", founders: goal.servers } : undefined;
}

/** Until the first leader there is no quorum to keep, so every founder comes up at once. */
function form(survey: Survey, { founders, names }: OpenRecord): Step {
  const { seats, goal } = survey;
  // Founders that have agreed on a voter set are about to elect a leader, and are left to do so.
  const agreed = seats.some((seat) => seat.report?.voters.length);
  const outdated = seats.find((seat) => seat.outdated);
  if (outdated && (!agreed || seats.some((seat) => seat.state === "failed"))) {
    if (goal.replacement === "surge") return { kind: "stop", member: outdated.name };
    return { kind: "restart", member: outdated.name, fresh: false, downtime: false };
  }
  const stopped = seats.find((seat) => seat.state === "stopped");
  if (stopped) return { kind: "start", member: stopped.name };
  const failed = seats.find((seat) => seat.state === "failed");
  if (failed) return awaitSeat(failed);
  // Names that come with a launch can be lost with it. A new list replaces the old once nobody runs on that.
  const named = seats.filter((seat) => names?.includes(seat.name));
  const rename = names !== undefined && goal.replacement === "surge" && named.length < quorumOf(founders);
  if (rename && named[0]) return { kind: "stop", member: named[0].name };
  if (seats.length < founders) return { kind: "add", ordinal: lowestFreeOrdinal(survey) };
  if (rename)
    return {
      kind: "found",
      founders,
      names: seats
        .slice(-founders)
        .map((seat) => seat.name)
        .toReversed(),
    };
  const suspect = seats.find((seat) => !seat.report) ?? seats[0];
  if (suspect?.rejection) return { ...awaitSeat(suspect), blind: true };
  return { kind: "wait", reason: "the first leader", member: suspect?.name };
}
