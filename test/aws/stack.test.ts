/** The repository's `aws` stack. */
import { rmSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { ROOT, TestStack } from "../support/stack";
import { network } from "./cloud";

test("plans both clusters from a VPC and subnets, given as text or as a list", async () => {
  const stack = await TestStack.create(join(ROOT, "dist/stacks/main.js"));
  await stack.pulumi("stack", "init");
  const config = {
    platform: "aws",
    vpcId: network.vpcId,
    subnetIds: network.subnetIds.join(", "),
    "callers[0]": "10.0.0.0/8",
  };
  await stack.pulumi(
    "config",
    "set-all",
    "--path",
    ...Object.entries(config).flatMap(([key, value]) => ["--plaintext", `${key}=${value}`]),
  );
  const { ok, text, plan } = await stack.run("preview");
  expect(ok, text).toBe(true);
  expect(plan.toSorted()).toEqual([
    "found a new cluster of 3 on 1.11.3",
    "found a new cluster of 3 on 1.21.4",
  ]);
  rmSync(stack.directory, { recursive: true });
});
