import { rmSync, symlinkSync } from "node:fs";
import { join } from "node:path";
import { beforeAll, expect, test } from "vitest";
import { writeStandIn } from "../search/stand-in/release.cjs";
import { buildRelease } from "../support/release.cjs";
import { ROOT } from "../support/stack";
import { buildConsul, CONSUL, consulPlugin, installEnterprise } from "./programs";
import { Service, webJob } from "./service";
import { consul, nomad, pool, Site } from "./site";

beforeAll(buildConsul);

/** Makes the stack's project use the package in this folder, with that one's SDK. */
function link(site: Site, folder: string) {
  for (const [name, target] of [
    ["pulumi-quorum", folder],
    ["@pulumi", join(folder, "node_modules/@pulumi")],
  ]) {
    const path = join(site.stack.directory, "node_modules", name);
    rmSync(path, { force: true });
    symlinkSync(target, path);
  }
}

test("a new name or parent changes nothing, even in the update that upgrades the package", async (context) => {
  const components = {
    consul: consul({ version: `${CONSUL}+ent`, license: "stand-in" }),
    nomad: nomad({ version: "1.11.3", consul: "@consul" }),
    staging: { type: "AdminPartition", consul: "@consul", deleteData: true },
    workers: pool({ nomad: "@nomad", adminPartition: "@staging" }),
    search: { type: "SearchCluster", product: "elasticsearch", version: "8.19.4", servers: 1, tls: false },
  };
  const site = await Site.declare(context, components, await consulPlugin());
  await installEnterprise(site.stack.directory);
  const elasticsearch = join(site.stack.directory, "elasticsearch");
  writeStandIn(elasticsearch, "elasticsearch", "8.19.4", process.execPath);
  site.stack.env.PATH += `:${elasticsearch}/bin`;
  site.extra = { installed: true };
  link(site, await buildRelease());
  await site.up();
  const made = site.outputs;
  const running = () => site.agents().filter(({ home }) => home.startsWith(site.platform.directory));
  const before = running();
  const searchId = async () => (await (await fetch(made.search.address)).json()).cluster_uuid;
  const uuid = await searchId();
  const renamed = (prefix: string, more: object) =>
    Object.fromEntries(Object.keys(components).map((key) => [key, { as: `${prefix}-${key}`, ...more }]));

  link(site, ROOT);
  const change = renamed("new", { under: "group", aliased: true });
  const preview = await site.attempt("preview", change);
  expect(preview.ok, preview.text).toBe(true);
  expect(preview.plan.join("\n")).not.toMatch(/\b(found|add|restart|replace|retire|not known)\b/);
  const { text, changes } = await site.up(change);
  expect(text).not.toMatch(/\b(restart|drain|retire) \S+-\w+/);
  // The parent, and the admin partition's label.
  expect({ ...changes, same: 0, update: 0 }, text).toEqual({ create: 2, same: 0, update: 0 });
  expect(running()).toEqual(before);
  expect(await searchId()).toBe(uuid);
  expect(site.outputs).toMatchObject(made);

  // The aliases may go, and what comes later still has the first names.
  const later = await site.up({
    ...renamed("new", { aliased: false }),
    workers: { aliased: false, size: 2 },
  });
  expect(later.text).toMatch(/new-workers.*add 1 worker/);
  expect(later.changes).toEqual({ same: expect.any(Number), update: 2 });
  expect(running()).toEqual(expect.arrayContaining(before));
  expect(site.workers("workers")).toEqual([made.workers.workers[0].name, expect.stringMatching(/^workers-/)]);
  const job = { NodePool: "staging" };
  await site.caller("nomad")(
    "PUT",
    "/v1/jobs",
    webJob("web", 1, { job, group: { Consul: { Partition: "staging" } } }),
  );
  await new Service(site.caller("consul"), "web", "&partition=staging").reach(1);

  expect((await site.stack.run("destroy")).ok).toBe(true);
  expect(site.agents()).toEqual([]);
});
