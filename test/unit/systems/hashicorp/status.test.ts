import { expect, test } from "vitest";
import { isCaughtUp, isForeign, readStatus } from "../../../../components/systems/hashicorp/status";

const configuration = (...ids: string[]) =>
  `[${ids.map((id) => `{Suffrage:Voter ID:${id} Address:${id}:1}`).join(" ")}]`;

function status(raft: object = {}, { leader = "a:1", members = "3" } = {}) {
  const indexes = {
    commit_index: "1000",
    last_log_index: "1000",
    applied_index: "1000",
    last_snapshot_index: "0",
  };
  const base = {
    state: "Follower",
    term: "4",
    last_contact: "12ms",
    latest_configuration: configuration("a", "b", "c"),
  };
  return readStatus({
    id: "b",
    version: "1",
    leader,
    raft: { ...base, ...indexes, ...raft },
    gossip: { members, failed: "0", left: "0" },
  });
}

const leader = status({ state: "Leader", last_contact: "0" });

test("a follower that holds the leader's commit is caught up", () => {
  expect(isCaughtUp(status({ commit_index: "990", applied_index: "990" }), leader)).toBe(true);
});

test.for([
  ["lacks a committed entry", status({ last_log_index: "999" })],
  ["is in another term", status({ term: "5" })],
  ["has not heard from the leader", status({ last_contact: "3.1s" })],
  ["has only just started", status({ commit_index: "0", last_contact: "never" })],
  ["is still replaying its log", status({ applied_index: "12" })],
  ["has another voter set", status({ latest_configuration: configuration("a", "b") })],
  ["is not back in gossip", status({}, { members: "1" })],
] as const)("a follower that %s is not", ([, follower]) => {
  expect(isCaughtUp(follower, leader)).toBe(false);
});

test("a second leader is foreign only if it shares no server with the first", () => {
  const ours = ["a:1", "b:1", "c:1"];
  const deposed = status({ state: "Leader", term: "3" });
  const alone = status({ state: "Leader", latest_configuration: configuration("z") });
  expect(isForeign(deposed, [leader, deposed], ours)).toBe(false);
  expect(isForeign(alone, [leader, alone], ours)).toBe(true);
  expect(isForeign(status({}, { leader: "z:1" }), [leader], ours)).toBe(true);
});
