/** What the loop does about time, errors and requests to stop. */
import { expect, test } from "vitest";
import type { Member, Observation } from "../../../components/model/observation";
import { look } from "../../../components/rollout/servers/session";
import { founded } from "../simulation/clusters";
import { BlindError, FatalError, type Rig, StoppedError } from "../simulation/rig";

const ROTATION = { config: "b", trust: { earlier: ["old"], keep: false } };
const snapshots = { beforeUpgrade: false };

/** The members show this, in place of what they would. */
function show(
  rig: Rig,
  change: (member: Member) => Partial<Member> | false,
  rest: Partial<Observation> = {},
) {
  rig.lens = (seen) => ({
    ...seen,
    ...rest,
    members: seen.members.map((each) => ({ ...each, ...change(each) })),
  });
}

const LEADERLESS = { leader: undefined, peers: [], tasks: [] };
const survivor = (index: number) => ({
  report: {
    caughtUp: false,
    hasLeader: false,
    foreign: false,
    voters: ["s0", "s1", "s2"],
    log: { index, term: 1 },
  },
});

test("one missed probe, after a minute without a leader, does not choose the shorter log", async () => {
  const { rig, goal } = await founded();
  const missed = () => rig.now === 100_000;
  show(
    rig,
    ({ name }) =>
      name === "s2"
        ? { state: "stopped", blank: true, report: undefined }
        : name === "s0"
          ? survivor(100)
          : missed()
            ? { report: undefined }
            : survivor(900),
    LEADERLESS,
  );
  const end = await rig.up(goal({ recover: { id: "1" }, snapshots }));
  expect(rig.lines.join("\n")).toContain("wait for s1 to say how far its log reaches");
  expect([end.message, rig.steps]).toEqual([expect.stringMatching(/^no progress.*a leader/), []]);
});

test("a recovery goes on without a member that has been silent for a whole minute, and no sooner", async () => {
  const { rig, goal } = await founded();
  const isSilent = (name: string) => name === "s2" || (name === "s1" && rig.now >= 45_000);
  show(rig, ({ name }) => (isSilent(name) ? { report: undefined } : survivor(100)), LEADERLESS);
  rig.hazard = (call) => {
    if (call === "writeRecord") throw new FatalError(`at ${rig.now / 1000} s`);
  };
  expect((await rig.up(goal({ recover: { id: "1" }, snapshots }))).message).toMatch(
    /recover from s0 .*at 105 s$/,
  );
});

test("each restart of a CA's second roll has the whole step timeout", async () => {
  const { rig, goal, model } = await founded("raft", "in-place", 5);
  let [restarts, readyAt] = [0, 0];
  rig.elapse = () => {
    if (rig.moves().length > restarts) [restarts, readyAt] = [rig.moves().length, rig.now + 100_000];
    if (rig.now >= readyAt) model.tick();
  };
  expect(await rig.up(goal({ ...ROTATION, servers: 5 }))).toMatchObject({ kind: "done" });
  expect(restarts).toBe(10);
});

test("a holder that stalled in a restart does not overwrite its successor's record", async () => {
  for (const leaseKnows of [true, false]) {
    const { rig, goal, model } = await founded();
    let successors: object | undefined;
    rig.hazard = (call, when) => {
      if (successors && (call === "readRecord" || (call === "check" && leaseKnows)))
        throw new FatalError("lost");
      if (call === "restart" && when === "after" && "stale" in model.record)
        successors = model.record = { ...model.record, moved: ["by the successor"] };
    };
    expect((await rig.up(goal(ROTATION))).message).toContain("lost");
    expect(model.record).toBe(successors);
  }
});

test("each line is shown once, a wait says until when, and the last line stays", async () => {
  const { rig, goal } = await founded();
  rig.now = new Date(2030, 0, 1, 12).getTime();
  const start = rig.now;
  rig.elapse = undefined;
  show(rig, ({ name }) => name === "s1" && rig.now < start + 200_000 && { report: undefined });
  await rig.up(goal());
  expect([rig.lines, rig.notes]).toEqual([["wait for s1 to answer (until 12:05:00)"], ["done (200 s)"]]);
});

test("a platform that cannot be asked changes nothing, and draws no advice", async () => {
  for (const lasting of [false, true]) {
    const { rig, goal } = await founded();
    rig.hazard = (call) => {
      if (call === "list") throw new BlindError(`denied (request ${rig.calls.length})`, { lasting });
    };
    const end = await rig.up(goal({ config: "b", snapshots }));
    expect(end).toBeInstanceOf(BlindError);
    expect(end.message).toMatch(/could not observe the cluster: denied \(request \d+\)$/);
    expect([rig.steps, rig.notes, rig.lines.length, rig.now > 300_000]).toEqual([
      [],
      [],
      Number(!lasting),
      !lasting,
    ]);
  }
});

test.for([undefined, { id: "1" }])(
  "members that turn us away are not lost (recover: %o)",
  async (recover) => {
    const { rig, goal } = await founded();
    const rejection = "certificate has expired";
    show(rig, ({ name }) => (name === "s0" ? survivor(5) : { report: undefined, rejection }), LEADERLESS);
    const end = await rig.up(goal({ config: "b", snapshots, recover }));
    expect(end).toBeInstanceOf(BlindError);
    expect(end.message).toContain(`s2 to accept our credentials (${rejection})`);
    expect([end.message, ...rig.lines, ...rig.notes].join()).not.toMatch(/recover|lost/);
    expect(rig.steps).toEqual([]);
  },
);

test("a preview looks again after an error, and gives no plan while it is turned away", async () => {
  const { rig } = await founded();
  const preview = () => look(rig, rig.clock);
  rig.hazard = () => {
    if (rig.now === 0) throw new BlindError("503");
  };
  expect((await preview()).step.kind).toBe("done");
  show(rig, () => ({ report: undefined, rejection: "403" }), LEADERLESS);
  await expect(preview()).rejects.toThrow(new BlindError("s2 does not accept our credentials: 403"));
});

test("a configuration that the program rejects stops nobody, and an old one is not tried again", async () => {
  const { rig, goal } = await founded();
  rig.problems = ['config: invalid key "log_levl"'];
  expect([(await rig.up(goal({ config: "b" }))).message, rig.steps]).toEqual([rig.problems[0], []]);
  expect(await rig.up(goal({ servers: 5 }))).toMatchObject({ kind: "done" });
  rig.problems = [];
  rig.calls.length = 0;
  await rig.up(goal({ config: "b" }));
  expect(rig.calls.filter((call) => call === "validate")).toHaveLength(1);
});

test.for([
  ["raft", "in-place", "crash", 3],
  ["raft", "in-place", "hang", 3],
  ["raft", "in-place", "crash", 1],
  ["raft", "ordered", "crash", 3],
  ["search", "in-place", "crash", 3],
] as const)(
  "%s, %s: a member that fails on a new config (%s, of %i) is put back",
  async ([system, kind, config, servers]) => {
    const { rig, goal, model } = await founded(system, kind, servers);
    const { message } = await rig.up(goal({ config, servers }));
    const [name] = rig.moves()[0].split(" ").slice(1);
    expect(rig.moves()).toEqual([`restart ${name}`, `rollBack ${name}`]);
    expect(message).toContain(`the log of ${name}\n${name} was put back on its last good configuration`);
    expect(message).not.toContain("quorum is lost");
    model.judgeDone(goal({ servers }), []);
  },
);

test.for([
  ["raft", ["add", "stop"]],
  ["search", ["add", "evacuate", "stop"]],
] as const)(
  "%s: a newcomer that never gets in is retired, and can take no shard with it",
  async ([system, moves]) => {
    const { rig, goal, model } = await founded(system, "surge");
    const { message } = await rig.up(goal({ config: "hang" }));
    expect(message).toContain("never voted, and was retired");
    expect([rig.moves().map((move) => move.split(" ")[0]), model.servers.length]).toEqual([moves, 3]);
  },
);

test("a member that fails on a new version is not put back on its data", async () => {
  const { rig, goal } = await founded();
  expect((await rig.up(goal({ config: "crash", version: "1.8.4" }))).message).toContain("cannot start");
  expect(rig.calls).not.toContain("rollBack");
});

test("a stop ends a wait for the lease, for a platform that cannot be asked, and for a member that was down before", async () => {
  const troubles: ((rig: Rig) => void)[] = [
    (rig) => (rig.leased = true),
    (rig) =>
      (rig.hazard = (call) => {
        if (call === "list") throw new BlindError("503");
      }),
    (rig) => show(rig, ({ name }) => name === "s1" && { report: undefined }),
  ];
  for (const trouble of troubles) {
    const { rig, goal } = await founded();
    trouble(rig);
    rig.elapse = () => (rig.stop = rig.now >= 20_000);
    expect(await rig.up(goal())).toBeInstanceOf(StoppedError);
    expect(rig.now).toBe(20_000);
  }
});

test("a stop ends the wait for clients to hear of another server", async () => {
  const { rig, goal, model } = await founded("raft", "surge");
  rig.noticeMs = 3_600_000;
  rig.elapse = () => {
    model.tick();
    rig.stop ||= rig.lines.some((line) => line.startsWith("wait for every client"));
  };
  expect(await rig.up(goal({ config: "b" }))).toBeInstanceOf(StoppedError);
  expect([rig.moves(), rig.now < 300_000]).toEqual([["add"], true]);
});

test("a canary may have led if a term of the pause went unseen, and then it cannot be reverted", async () => {
  for (const [elections, revertible] of [
    [0, true],
    [1, true],
    [2, false],
  ] as const) {
    const { rig, goal, model } = await founded();
    let term = 7;
    rig.lens = (seen) => ({ ...seen, term: seen.leader ? term : undefined });
    expect((await rig.up(goal({ version: "1.8.4", pauseAfter: 1 }))).pending).toHaveLength(2);
    term += elections;
    // Elections during the revert itself count for nothing.
    rig.hazard = (call) => void (call === "remove" && (term += 2));
    const end = await rig.up(goal());
    if (revertible) model.judgeDone(goal(), end.pending);
    else expect(end.message).toContain("Nomad 1.8.4 may have led this cluster");
    expect("paused" in model.record).toBe(!revertible);
  }
});

test.for([
  ["validate", "validate the new configuration"],
  ["tidy", "tidy up"],
])("an error in %s names that work", async ([failing, work]) => {
  const { rig, goal } = await founded();
  rig.hazard = (call) => {
    if (call === failing) throw new Error("503");
  };
  expect((await rig.up(goal({ config: "b" }))).message).toContain(`could not ${work}: 503`);
});
