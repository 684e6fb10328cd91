import { afterEach, beforeEach, expect, test, vi } from "vitest";
import { Heartbeats } from "../../../../components/systems/nomad/heartbeats";

beforeEach(() => void vi.useFakeTimers());
afterEach(() => void vi.useRealTimers());

const serving = (...names: string[]): any => names.map((name) => ({ name, report: { caughtUp: true } }));

function leader({ MinHeartbeatTTL = 0, clients = async () => [{}] } = {}): any {
  return async (_: string, path: string) =>
    path === "/v1/agent/self" ? { config: { Server: { MinHeartbeatTTL } } } : clients();
}

test("the only server that clients know stays until its successor has served for the longest heartbeat", async () => {
  const heartbeats = new Heartbeats();
  heartbeats.note([...serving("old"), { name: "new" }]);
  vi.advanceTimersByTime(60_000);
  heartbeats.note(serving("old", "new"));
  vi.advanceTimersByTime(5000);
  heartbeats.note(serving("old", "new"));
  expect(await heartbeats.noticeMs(leader(), "old")).toBe(15_000);
  expect(await heartbeats.noticeMs(leader({ MinHeartbeatTTL: 30e9 }), "old")).toBe(55_000);
  expect(await heartbeats.noticeMs(leader(), "new")).toBe(0);
  vi.advanceTimersByTime(15_000);
  expect(await heartbeats.noticeMs(leader(), "old")).toBe(0);
});

test("a server that is gone does not count as known", async () => {
  const heartbeats = new Heartbeats();
  heartbeats.note(serving("a", "b"));
  vi.advanceTimersByTime(60_000);
  heartbeats.note(serving("a", "b", "new"));
  expect(await heartbeats.noticeMs(leader(), "a")).toBe(0);
  heartbeats.note(serving("b", "new"));
  expect(await heartbeats.noticeMs(leader(), "b")).toBe(20_000);
});

test("there is no wait without clients, but there is one if they cannot be listed", async () => {
  const heartbeats = new Heartbeats();
  heartbeats.note(serving("old", "new"));
  expect(await heartbeats.noticeMs(leader({ clients: async () => [] }), "old")).toBe(0);
  expect(await heartbeats.noticeMs(leader({ clients: () => Promise.reject(new Error("long")) }), "old")).toBe(
    20_000,
  );
});
