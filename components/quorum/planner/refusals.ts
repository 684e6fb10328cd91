/** Goals and states that no sequence of steps can make safe. */
import { isAhead, release, upgradeProblem } from "../../rules/version";
import type { Hold } from "../step";
import type { Survey } from "./survey";

export function refusal(survey: Survey): Hold | undefined {
  return foreignMember(survey) ?? unsafeVersion(survey) ?? wrongProgram(survey);
}

/** The newest version that is known to have led. */
export function ledVersion({ record, leader }: Survey): string | undefined {
  const recorded = record.phase === "sealed" ? record.ledVersion : undefined;
  return leader && (recorded === undefined || isAhead(leader.version, recorded)) ? leader.version : recorded;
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
    const reason =
      `version is ${version}, but ${versions.title} ${led} has led this cluster, ` +
      `and its data cannot be downgraded; use ${led} or later`;
    return { kind: "refuse", reason };
  }
  const reason = [...new Set([...survey.seats.map((seat) => seat.version), led])]
    .filter((from) => from !== version && !isAhead(from, version))
    .map((from) => upgradeProblem(versions, from, version))
    .find((problem) => problem !== undefined);
  return reason === undefined ? undefined : { kind: "refuse", reason };
}

function wrongProgram({ seats, goal, voters }: Survey): Hold | undefined {
  if (goal.checksPrograms) return undefined;
  for (const { name, outdated, report, voter } of seats) {
    if (outdated || report?.version === undefined || release(report.version) === release(goal.version))
      continue;
    const reason = `${name} runs ${report.version}, but version is ${goal.version}; make the image and version agree`;
    return {
      kind: "refuse",
      reason,
      member: name,
      discard: goal.replacement === "surge" && voters > 0 && !voter,
    };
  }
  return undefined;
}
