/** A live stack that the release made, under today's code. */
import { readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test, vi } from "vitest";
import { buildConsul, CONSUL } from "../agents/programs";
import { Api } from "../support/api";
import { Project } from "../support/project";
import { buildRelease } from "../support/release.cjs";
import { CORE, ROOT } from "../support/stack";

const SYSTEMS = ["consul", "nomad"] as const;

/** Nomad's workloads get their Consul tokens in one way before 1.7, and in another from then on. */
const VERSIONS = [
  { consul: CONSUL, nomad: "1.11.3" },
  { consul: "1.7.3", nomad: "1.6.3" },
].slice(0, CORE ? 1 : undefined);

test.for(VERSIONS)(
  "Consul $consul and Nomad $nomad are opened with no restart, resized and destroyed",
  async (versions, context) => {
    if (versions.consul === CONSUL) await buildConsul();
    const project = await Project.create(context, {
      "Pulumi.yaml": "name: test\nruntime: { name: nodejs, options: { typescript: false } }\n",
      "package.json": "{}",
      "index.js": readFileSync(join(__dirname, "program.cjs"), "utf8"),
    });
    const up = (settings: string) => project.run(`pulumi up --yes --skip-preview ${settings}`);
    const identities = async () => (await project.state()).resources!.map(({ urn, id }) => `${urn} ${id}`);

    project.link(await buildRelease());
    await project.run(
      `pulumi config set-all --plaintext consulVersion=${versions.consul} --plaintext nomadVersion=${versions.nomad}`,
    );
    // Consul 1.7.3 may crash as it starts, and the release gives up on the first crash.
    let making;
    do making = await project.attempt("pulumi up --yes --skip-preview");
    while (making.code !== 0 && making.text.includes("panic: runtime error"));
    expect(making.code, making.text).toBe(0);
    const [made, stored, running] = [await project.outputs(), await identities(), project.processes()];
    const apis = { consul: new Api("consul", made.consul), nomad: new Api("nomad", made.nomad) };
    for (const system of SYSTEMS) {
      context.onTestFinished(() => apis[system].close());
      await apis[system].write(made[system].address, "released");
    }
    // Three Consul servers; a Nomad server and a worker, each with its Consul agent; and two timers.
    expect(Object.keys(running)).toHaveLength(9);

    project.link(ROOT);
    const opened = await project.run("pulumi up --yes");
    const openedAt = new Date().toISOString().replace(/[-:]/g, "");
    expect(project.processes()).toEqual(running);
    expect(opened.text).not.toMatch(/\b(restart|drain|retire) \S+-\w+|\d+ (to replace|replaced|deleted)/);
    expect(await identities()).toEqual(expect.arrayContaining(stored));
    expect(await project.outputs()).toEqual(made);
    await project.run("pulumi refresh --yes --skip-preview && pulumi preview --expect-no-changes");

    await up("-c consulServers=5 -c nomadServers=3 -c workers=2");
    // A timer is installed anew when its cluster's addresses change.
    const agents = Object.entries(running).filter(([name]) => !name.endsWith("/schedule"));
    expect(project.processes()).toMatchObject(Object.fromEntries(agents));
    const grown = await project.outputs();
    for (const [system, size] of [["consul", 5] as const, ["nomad", 3] as const]) {
      // The release's token and CA open the newest member, and it holds the release's data.
      const { address } = grown[system].members.at(-1);
      expect((await apis[system].peers(address)).filter(({ Voter }) => Voter)).toHaveLength(size);
      expect(await apis[system].keys(address)).toContain("released");
    }
    const nodes = await apis.nomad.call(made.nomad.address, "GET", "/v1/nodes");
    expect(nodes).toMatchObject([{ Status: "ready" }, { Status: "ready" }]);

    const snapshots = () =>
      SYSTEMS.map((system) =>
        readdirSync(made[system].snapshotLocation).some(
          (name) => name.endsWith("_scheduled.snap") && name > openedAt,
        ),
      );
    await vi.waitFor(() => expect(snapshots()).toEqual([true, true]), { timeout: 90_000, interval: 500 });

    await project.run("pulumi destroy --yes --skip-preview");
    expect(project.processes()).toEqual({});
    expect((await project.state()).resources ?? []).toEqual([]);
    expect(snapshots()).toEqual([true, true]);
  },
);
