import { existsSync, readdirSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { LocalCluster } from "../local/cluster";

test("destroy keeps the data unless asked, and a new cluster never starts on it", async (context) => {
  const cluster = await LocalCluster.declare(context, "consul", { servers: 1, deletionProtection: true });
  await cluster.up();
  await cluster.api.write(cluster.outputs.address, "old");
  const { home } = cluster;

  expect((await cluster.stack.run("destroy")).text).toMatch(/protect/);
  expect(Object.keys(cluster.pids())).toEqual(["consul-0"]);

  await cluster.up({ deletionProtection: false });
  expect((await cluster.stack.run("destroy")).text).toContain(`data stays in ${home}`);
  expect(cluster.pids()).toEqual({});
  expect(existsSync(join(home, "consul-0/data/raft"))).toBe(true);

  await cluster.api.close();
  cluster.api = undefined!;
  await cluster.up({ deleteData: true });
  await cluster.api.write(cluster.outputs.address, "new");
  expect(await cluster.api.keys(cluster.outputs.address)).toEqual(["new"]);
  await cluster.stack.run("destroy");
  const left = readdirSync(cluster.args.directory).filter((name) => name !== ".gitignore");
  expect(left.map((folder) => join(cluster.args.directory, folder))).toEqual([home]);
});
