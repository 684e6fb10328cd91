import { expect, test } from "vitest";
import { connect } from "../../components/systems/nomad/registry";

/** A server that pages as Nomad does: by ID, starting at the token. */
function registryOf(nodes: any[], running: string[] = []) {
  const request = async ({ path }: { path: string }) => {
    const { pathname, searchParams: query } = new URL(path, "http://nomad");
    const all =
      pathname === "/v1/nodes"
        ? nodes.filter(({ ID }) => ID >= query.get("next_token")!)
        : running.filter((id) => query.get("filter")!.includes(`"${id}"`));
    return { status: 200, body: JSON.stringify(all.slice(0, Number(query.get("per_page")))) };
  };
  return connect({ request, access: { secrets: { token: "" } } } as any, { group: "pool", consul: false });
}

const node = (index: number, more = {}) => ({
  ID: String(index).padStart(4, "0"),
  Name: `pool-${index}`,
  Status: "ready",
  SchedulingEligibility: "eligible",
  ...more,
});

test.each([0, 1, 99, 100, 101, 199, 200, 1000])("a roll of %i clients lists each once", async (count) => {
  const nodes = Array.from({ length: count }, (_, index) => node(index));
  expect((await registryOf(nodes).roll()).map(({ name }) => name)).toEqual(nodes.map(({ Name }) => Name));
});

test("a client is idle only once its allocations have stopped, and leaving only by the rollout's own drain", async () => {
  const ours = { SchedulingEligibility: "ineligible", LastDrain: { Meta: { "pulumi-quorum": "retiring" } } };
  const theirs = { SchedulingEligibility: "ineligible", LastDrain: { Meta: null } };
  const nodes = [
    node(0, { ...ours, Drain: true }),
    node(1, ours),
    node(2, ours),
    node(3, theirs),
    node(4, theirs),
    node(5, { Name: "pool-6", Status: "down" }),
    node(6),
  ];
  const roll = await registryOf(nodes, ["0001", "0003"]).roll();
  expect(roll.map(({ duty, leaving = false, alive }) => [duty, leaving, alive])).toEqual([
    ["draining", true, true],
    ["draining", true, true],
    ["idle", true, true],
    ["serving", false, true],
    ["idle", false, true],
    ["serving", false, true],
  ]);
});
