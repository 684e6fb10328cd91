import { expect, test } from "vitest";
import { connect } from "../../../../components/systems/nomad/registry";

const DEADLINE = "2027-01-02T04:04:05.678+01:00";

/** A server that pages as Nomad does: by ID, starting at the token. It notes each write in `writes`. */
function registryOf(nodes: any[], running: string[] = [], { granted = false, writes = [] as string[] } = {}) {
  const request = async ({ method, path, body }: any) => {
    const { pathname, searchParams: query } = new URL(path, "http://nomad");
    if (method !== "GET") {
      writes.push(`${path} ${body}`);
      return { status: path.endsWith("node_id=0009") ? 404 : 200, body: "" };
    }
    if (pathname.startsWith("/v1/node/"))
      return { status: 200, body: JSON.stringify({ DrainStrategy: { ForceDeadline: DEADLINE } }) };
    if (granted && pathname === "/v1/allocations") return { status: 403, body: "Permission denied" };
    const filter = query.get("filter")!;
    const all =
      pathname === "/v1/nodes"
        ? nodes.filter(
            ({ ID, marked }) => ID >= query.get("next_token")! && (marked || !filter.includes("cordon")),
          )
        : running
            .filter((id) => filter.includes(`"${id}"`))
            .map((_, index) => ({
              ID: `abcdef0${index}-1234`,
              Name: `web.web[${index}]`,
              JobType: index ? "service" : "system",
            }));
    return { status: 200, body: JSON.stringify(all.slice(0, Number(query.get("per_page")))) };
  };
  const gateway: any = { request, access: { secrets: { token: "" } } };
  return connect(gateway, { group: "pool", consul: false, granted });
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
  expect((await registryOf(nodes).agents()).map(({ name }) => name)).toEqual(nodes.map(({ Name }) => Name));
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
  const agents = await registryOf(nodes, ["0001", "0003"]).agents();
  expect(agents.map(({ duty, leaving = false, alive }) => [duty, leaving, alive])).toEqual([
    ["draining", true, true],
    ["draining", true, true],
    ["idle", true, true],
    ["serving", false, true],
    ["idle", false, true],
    ["serving", false, true],
  ]);
});

const CLOSED = { SchedulingEligibility: "ineligible", Version: "1.11.3" };

test("a drain names an allocation that is not a system job's, and its deadline", async () => {
  const [{ holdup }] = await registryOf([node(0, { ...CLOSED, Drain: true })], ["0000", "0000"]).agents();
  expect(holdup).toBe(
    "allocation abcdef01 (web.web[1]) and 1 more to move, by 2027-01-02 03:04:05 UTC at the latest",
  );
});

test("only a client with the rollout's mark counts as cordoned, and it is never taken for idle", async () => {
  const agents = await registryOf([
    node(0, { ...CLOSED, marked: true }),
    node(1, CLOSED),
    node(2, { Version: "1.5.0" }),
    node(3, { Version: "1.4.14" }),
    node(4, { Status: "initializing" }),
    node(5, { Status: "down" }),
  ]).agents();
  expect(agents.map(({ duty, cordoned }) => [duty, cordoned])).toEqual([
    ["serving", true],
    ["idle", undefined],
    ["serving", false],
    ["serving", undefined],
    ["serving", undefined],
    [undefined, undefined],
  ]);
});

test("the mark comes before the cordon and goes after it, and a client that cannot take it is left open", async () => {
  const writes: string[] = [];
  const nodes = [node(0, { Version: "1.11.3" }), node(9, { Version: "1.11.3" })];
  const registry = registryOf(nodes, [], { writes });
  await registry.agents();
  for (const name of ["pool-0", "pool-9"]) await registry.cordon!(name, true);
  Object.assign(nodes[0], CLOSED);
  expect((await registry.agents()).map(({ cordoned }) => cordoned)).toEqual([true, undefined]);
  await registry.cordon!("pool-0", false);
  expect(writes.map((line) => /(000\d).*:"?(\w+)/.exec(line)!.slice(1).join(" "))).toEqual([
    "0000 true",
    "0000 ineligible",
    "0009 true",
    "0000 eligible",
    "0000 null",
  ]);
});

test("with a grant that sees no allocation, only a finished drain proves a client idle", async () => {
  const drained = { ...CLOSED, LastDrain: { Meta: { "pulumi-quorum": "retiring" } } };
  const agents = await registryOf([node(0, CLOSED), node(1, drained)], [], { granted: true }).agents();
  expect(agents.map(({ duty }) => duty)).toEqual(["serving", "idle"]);
});
