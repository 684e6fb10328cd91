/** Elasticsearch on the `local` platform, with a stand-in for the program. */
import { readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test, type TestContext } from "vitest";
import { CORE } from "../support/stack";
import { SearchApi } from "./api";
import { actions, eventually, LocalSearch, names, restarts } from "./cluster";

async function start({ onTestFinished }: TestContext, args: object, ...versions: string[]) {
  const cluster = await LocalSearch.declare(26_800, {
    product: "elasticsearch",
    version: versions[0],
    ...args,
  });
  onTestFinished(() => cluster.dispose(), 120_000);
  for (const version of versions) cluster.releases.standIn("elasticsearch", version);
  await cluster.up();
  await cluster.expectWhole(3);
  return cluster;
}

/** The calls that changed the exclusions on members that still exist or have been set aside. */
function exclusionCalls(cluster: LocalSearch) {
  const logs = readdirSync(cluster.home, { recursive: true, encoding: "utf8" }).filter((path) =>
    path.endsWith("server.log"),
  );
  return logs
    .flatMap((path) => readFileSync(join(cluster.home, path), "utf8").match(/^POST .*exclusions.*/gm) ?? [])
    .toSorted();
}

test("7.7 shrinks with the path form, and does not use it on a member that is dead", async (context) => {
  const cluster = await start(context, { dedicated: true }, "7.7.1");
  const { master } = await cluster.state();
  const [dead, live] = master === "search-2" ? ["search-1", "search-2"] : ["search-2", "search-1"];
  process.kill(cluster.pids()[dead], "SIGKILL");
  await eventually(async () => expect((await cluster.state()).nodes).not.toContain(dead));
  const { steps } = await cluster.up({ servers: 1 });
  expect(actions(steps).slice(0, 2)).toEqual([`stop ${dead} for good`, `remove ${live} from the voter set`]);
  expect(exclusionCalls(cluster)).toEqual([
    `POST /_cluster/voting_config_exclusions/${live}?timeout=10s 200`,
  ]);
  await cluster.expectWhole(1);
});

test.skipIf(CORE)(
  "7.17 goes to 8 and then 9, skips neither, and shrinks with the query form",
  async (context) => {
    const cluster = await start(context, {}, "7.17.28", "8.19.4", "9.1.4");
    const skipped = await cluster.attempt("preview", { version: "9.1.4" });
    expect(skipped.text).toContain("cannot skip a major version; upgrade to the latest 8.x first");
    for (const version of ["8.19.4", "9.1.4"]) {
      await cluster.up({ version });
      await cluster.expectWhole(3);
    }
    await cluster.up({ servers: 1 });
    expect(exclusionCalls(cluster)).toEqual(
      names(3)
        .slice(1)
        .map((name) => `POST /_cluster/voting_config_exclusions?node_names=${name}&timeout=10s 200`),
    );
    await cluster.expectWhole(1);
  },
);

test.skipIf(CORE)(
  "a new password rolls the masters, which the rollout reaches with either one",
  async (context) => {
    const cluster = await start(context, {}, "8.19.4");
    const { steps, outputs } = await cluster.up({ rotate: { token: 1 } });
    expect(restarts(steps).toSorted()).toEqual(names(3));
    await expect(cluster.state()).rejects.toThrow(/^401/);
    await cluster.api.close();
    cluster.api = new SearchApi(outputs);
    await cluster.expectWhole(3);
  },
);
