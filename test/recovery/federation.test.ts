/** Recovery and rotation where a cluster has secondaries. */
import { join } from "node:path";
import { expect, test, type TestContext } from "vitest";
import { actions, consul, nomad, Site } from "../agents/site";
import { moves, SYSTEMS, VERSIONS } from "../local/cluster";
import type { SystemName } from "../support/api";
import { CORE } from "../support/stack";
import { rpcAdmits, serverPair } from "./certificates";
import { expectFederated, restoreFrom } from "./state";

async function federate(context: TestContext, system: SystemName, secondaries: string[], args = {}) {
  const site = await Site.declare(context, {});
  const cluster = (more: object) => ({ consul, nomad })[system]({ version: VERSIONS[system], ...more });
  const others = secondaries.map((name, index) => [
    name,
    cluster({
      [system === "consul" ? "datacenter" : "region"]: name,
      primary: "@first",
      platform: { basePort: site.platform.basePort + 200 * (index + 1) },
    }),
  ]);
  await site.up({ first: cluster(args), ...Object.fromEntries(others) });
  return site;
}

test.skipIf(CORE).concurrent.for(SYSTEMS)(
  "%s: a secondary follows its primary through a restore and a recovery, and can be restored itself",
  async (system, context) => {
    const site = await federate(context, system, ["west"], { servers: 3 });
    const [first, west] = await Promise.all(
      ["first", "west"].map((name) => restoreFrom(site.outputs[name], site.stack.directory, name)),
    );
    // The secondary has then seen more of the primary's log than the snapshot holds.
    await site.up({ first: { rotate: { token: 1 } } });
    for (let round = 0; round < 5; round++) await expectFederated(site.outputs.first, site.outputs.west);

    const { text } = await site.up({ first });
    expect(actions(text).filter((line) => line.startsWith("west: restart"))).toHaveLength(1);
    await expectFederated(site.outputs.first, site.outputs.west);
    expect(moves((await site.up({ first: { recover: undefined } })).steps)).toEqual([]);

    await site.up({ west });
    await expectFederated(site.outputs.first, site.outputs.west);

    const lost = site.outputs.first.members.filter(({ name }: any) => name !== "first-0");
    await site.wipe(...lost.map(({ name }: any) => name));
    await site.up({ first: { recover: { id: 2, from: "survivors" } } });
    expect(site.outputs.first.members).toMatchObject(Array.from({ length: 3 }, () => ({ voter: true })));
    await expectFederated(site.outputs.first, site.outputs.west);
  },
);

test.skipIf(CORE).concurrent.for(SYSTEMS)(
  "%s: in a federation of three, the secondaries drop the old CA at the next update",
  async (system, context) => {
    const names = ["first", "west", "east"];
    const site = await federate(context, system, names.slice(1));
    const pair = (name: string) => serverPair(join(site.serverHome(`${name}-0`), "config"));
    const old = names.map(pair);
    const admitted = (pairs: typeof old) =>
      Promise.all(names.map((name, index) => rpcAdmits(system, site.outputs[name].address, pairs[index])));

    await site.up({ first: { rotate: { ca: 1 } } });
    expect(await admitted(old)).toEqual([false, true, true]);
    await site.up();
    expect([await admitted(old), await admitted(names.map(pair))]).toEqual([
      [false, false, false],
      [true, true, true],
    ]);
    for (const name of names.slice(1)) await expectFederated(site.outputs.first, site.outputs[name]);
    expect(moves((await site.up()).steps)).toEqual([]);
  },
);
