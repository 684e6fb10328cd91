/** Where members end up when the planner's choices meet the platform's. */
import fc from "fast-check";
import { expect, test } from "vitest";
import { raft } from "../../../components/planner/consensus/raft";
import { clusterState } from "../../../components/planner/state";
import { surge } from "../../../components/planner/surge";
import { chooseZone } from "../../../components/model/zones";
import { nomadVersions } from "../../../components/systems/nomad/versions";

type Member = { name: string; zone: string; revision: string };

/** Runs the planner on healthy members. Gives their zones after each step. */
function roll(start: string[], leading: number, zones: string[], servers: number, revision: string) {
  let members: Member[] = start.map((zone, index) => ({ name: `old-${index}`, zone, revision: "old" }));
  let leader = members[leading % members.length].name;
  const history = [start];
  // A newcomer votes only once the planner has waited for it, and a member that has left the voters runs until it is stopped.
  let outside: string | undefined;
  for (let count = 0; count < 200; count++) {
    const observation = {
      record: { phase: "missing" },
      leader,
      tasks: [],
      zones,
      members: members.map((member, ordinal) => ({
        ...member,
        ordinal,
        state: "running",
        version: "1.11.3",
        report: { caughtUp: member.name !== outside },
      })),
      peers: members
        .filter(({ name }) => name !== outside)
        .map(({ name }) => ({ id: name, name, member: name, voter: true })),
    };
    const step = surge(
      clusterState(
        observation as any,
        { servers, revision, replacement: "surge", versions: nomadVersions, consensus: raft } as any,
      ),
    );
    if (!step) return history;
    if (step.kind === "transfer") leader = step.to;
    if (step.kind === "wait") outside = undefined;
    if (step.kind === "remove") outside = step.peer.member;
    if (step.kind === "stop") members = members.filter(({ name }) => name !== step.member);
    if (step.kind === "add") {
      outside = `new-${count}`;
      const vacated = members.find(({ name }) => name === step.replaces)?.zone;
      members.push({
        name: `new-${count}`,
        revision,
        zone: chooseZone(
          zones,
          members.map(({ zone }) => zone),
          vacated,
        )!,
      });
    }
    history.push(members.map(({ zone }) => zone));
  }
  throw new Error("the rollout does not end");
}

function unevenness(placed: string[], zones: string[]) {
  const counts = zones.map((zone) => placed.filter((other) => other === zone).length);
  return Math.max(...counts) - Math.min(...counts);
}

const size = fc.constantFrom(1, 3, 5, 7, 9);
const zoneList = fc.subarray([..."abcde"], { minLength: 1 });

test("a rollout ends evenly spread over the group's zones, wherever the members were", () => {
  const start = size.chain((length) =>
    fc.array(fc.constantFrom(..."abcde"), { minLength: length, maxLength: length }),
  );
  const property = fc.property(start, fc.nat(), zoneList, size, (before, leader, zones, servers) => {
    const after = roll(before, leader, zones, servers, "new").at(-1)!;
    expect(after.filter((zone) => zones.includes(zone))).toHaveLength(servers);
    expect(unevenness(after, zones)).toBeLessThanOrEqual(1);
  });
  fc.assert(property, { seed: 4, numRuns: 300 });
});

test("an even spread stays even whenever the cluster has its wanted size", () => {
  const property = fc.property(
    size,
    fc.nat(),
    zoneList,
    size,
    fc.constantFrom("old", "new"),
    (from, leader, zones, to, revision) => {
      const start = Array.from({ length: from }, (_, index) => zones[index % zones.length]);
      const sized = roll(start, leader, zones, to, revision).filter((placed) => placed.length === to);
      expect(Math.max(...sized.map((placed) => unevenness(placed, zones)))).toBeLessThanOrEqual(1);
    },
  );
  fc.assert(property, { seed: 4, numRuns: 300 });
});

test("with no other change, a zone keeps a majority only if it must, and no other spread costs a replacement", () => {
  const property = fc.property(
    zoneList,
    size,
    fc.infiniteStream(fc.nat()),
    fc.nat(),
    (zones, servers, picks, leader) => {
      const before = Array.from({ length: servers }, () => zones[picks.next().value % zones.length]);
      const history = roll(before, leader, zones, servers, "old");
      const isSafe = (placed: string[]) =>
        zones.every((zone) => placed.filter((other) => other === zone).length < servers / 2);
      const after = history.at(-1)!;
      expect(isSafe(after) || unevenness(after, zones) <= 1).toBe(true);
      expect(history.length === 1).toBe(isSafe(before) || unevenness(before, zones) <= 1);
    },
  );
  fc.assert(property, { seed: 4, numRuns: 300 });
});
