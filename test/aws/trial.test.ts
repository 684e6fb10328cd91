/** The command for people who have an account. */
import { execFile } from "node:child_process";
import { join } from "node:path";
import { promisify } from "node:util";
import { expect, test } from "vitest";
import { ROOT } from "../support/stack";
import { callsBy, isCore, network } from "./cloud";
import { expectPermitted } from "./deployment";

const env = { ...process.env, AWS_ACCESS_KEY_ID: "trial" };
const trial = (...words: string[]) =>
  promisify(execFile)("node", [join(ROOT, "dist/scripts/try-aws.js"), ...words], {
    env,
    maxBuffer: 2 ** 26,
  }).catch((error) => error);

test("without its settings, it says what it would cost and calls nothing", async () => {
  expect(await trial("vpcId=vpc-0")).toMatchObject({
    code: 1,
    stderr: expect.stringContaining("six instances"),
  });
  expect([await callsBy("trial"), await callsBy("trial provider")]).toEqual([{}, {}]);
});

test.skipIf(isCore)("it deploys, rolls, verifies and destroys", { timeout: 1_800_000 }, async () => {
  const { vpcId, subnetIds, images } = network;
  const settings = { vpcId, subnetIds, imageId: images.baked, consulVersion: "1.7.3", servers: 1 };
  const { code, stdout, stderr } = await trial(
    ...Object.entries(settings).map(([key, value]) => `${key}=${value}`),
  );
  expect(code, stdout + stderr).toBeUndefined();
  expect(stdout.match(/^ok: /gm)).toHaveLength(5);
  await expectPermitted("trial");
});
