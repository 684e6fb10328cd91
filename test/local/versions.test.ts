import { readdirSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { LocalCluster, moves, restarts } from "./cluster";

/** What the servers themselves say that they run. */
async function builds(cluster: LocalCluster): Promise<string[]> {
  const ask = async ({ address }: any) =>
    (await cluster.api.call(address, "GET", "/v1/agent/self")).member.Tags.build;
  return (await Promise.all(cluster.outputs.members.map(ask)))
    .map((build) => build.replace(/-dev$/, ""))
    .toSorted();
}

test.concurrent("Nomad 1.9.7 goes to 1.11.3 by way of a canary and its revert", async (context) => {
  const cluster = await LocalCluster.start(context, "nomad", { version: "1.9.7" });

  const paused = await cluster.up({ version: "1.11.3", pauseAfter: 1 });
  const [canary] = restarts(paused.steps);
  expect(await builds(cluster)).toEqual(["1.11.3", "1.9.7", "1.9.7"]);
  expect(cluster.outputs.pending).toHaveLength(2);
  expect(Object.keys((await cluster.up()).changes!)).toEqual(["same"]);

  // A member that dies during the pause comes back as it was.
  const held = (await cluster.roles()).slice(1).find((name) => name !== canary)!;
  await cluster.kill(held);
  expect(moves((await cluster.up()).steps)).toEqual([`start ${held}`]);
  expect(await builds(cluster)).toEqual(["1.11.3", "1.9.7", "1.9.7"]);

  const reverted = await cluster.up({ version: "1.9.7" });
  expect(moves(reverted.steps).slice(0, 2)).toEqual([
    `remove ${canary} from the voter set`,
    `restart ${canary} with its data set aside`,
  ]);
  expect(await builds(cluster)).toEqual(["1.9.7", "1.9.7", "1.9.7"]);
  expect(readdirSync(join(cluster.home, "set-aside"))).toEqual([expect.stringContaining(`${canary}-data-`)]);
  await cluster.expectWhole(3);

  await cluster.up({ version: "1.11.3", pauseAfter: 2 });
  expect(await builds(cluster)).toEqual(["1.11.3", "1.11.3", "1.9.7"]);
  expect(restarts((await cluster.up({ pauseAfter: undefined })).steps)).toHaveLength(1);
  expect(await builds(cluster)).toEqual(["1.11.3", "1.11.3", "1.11.3"]);
  expect(cluster.outputs.pending).toEqual([]);
  await cluster.expectWhole(3);

  const before = cluster.pids();
  for (const operation of ["preview", "up"] as const) {
    const refused = await cluster.attempt(operation, { version: "1.9.7" });
    expect(refused.ok).toBe(false);
    expect(refused.text).toContain("version is 1.9.7, but Nomad 1.11.3 has led this cluster");
  }
  expect(cluster.pids()).toEqual(before);
});
