/** A cluster that the first release made, under today's package. */
import { expect, test } from "vitest";
import { Api } from "../support/api";
import { buildRelease } from "../support/release.cjs";
import { ROOT } from "../support/stack";
import { isCore, network } from "./cloud";
import { Deployment, expectNoDrift, expectSettled } from "./deployment";

test.skipIf(isCore)(
  "it opens with no member replaced, and moves to data volumes by one rollout",
  async () => {
    const args = { servers: 1, platform: { imageId: network.images.baked } };
    const consul = await Deployment.create("consul", "upgrade", args, { INSTALLED: "1" });
    const identities = async () => (await consul.stack.resources()).map(({ urn, id }: any) => `${urn} ${id}`);

    consul.stack.install(await buildRelease());
    await consul.up();
    const [before, ids, { address, token }] = [await identities(), consul.ids, consul.outputs];
    const api = new Api("consul", consul.outputs);
    await expect.poll(() => api.write(address, "released"), { timeout: 30_000 }).toBe(true);

    consul.stack.install(ROOT);
    const { steps } = await consul.up();
    expect(steps.filter((step) => /^(add|stop|start|remove) /.test(step))).toEqual([]);
    expect([consul.ids, consul.outputs.address, consul.outputs.token]).toEqual([ids, address, token]);
    expect(await identities()).toEqual(expect.arrayContaining(before));
    await expectNoDrift(consul);

    await consul.up({ platform: { dataVolume: {} } });
    await expectSettled(consul, 1);
    expect(consul.ids).toEqual([expect.stringMatching(/^vol-/)]);
    expect(await api.keys(address).finally(() => api.close())).toContain("released");
    await consul.destroy();
  },
);
