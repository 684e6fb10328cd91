import { execFileSync } from "node:child_process";
import { readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { ROOT } from "../support/stack";
import { type Declared, preview, save } from "./support";

test.each(readdirSync(join(ROOT, "components/platforms")))(
  "the default clusters and pools on %s draw nothing",
  async (kind) => {
    const directory = save({});
    const output = join(directory, "resources.json");
    execFileSync(process.execPath, [join(__dirname, "defaults.cjs"), kind, output], { cwd: directory });
    // The SDK hands a policy the value inside a secret.
    const declared: Declared[] = JSON.parse(readFileSync(output, "utf8"), (_, value) =>
      value?.["4dabf18193072939515e22adb298388d"] ? value.value : value,
    );
    expect(declared.filter(({ type }) => type.endsWith(":Rollout"))).toHaveLength(6);
    expect(declared.filter(({ type }) => type.endsWith(":PoolRollout"))).toHaveLength(2);
    const children = declared.map((each) => ({
      ...each,
      urn: `urn:pulumi:test::test::quorum:index:Cluster$${each.type}::${each.name}`,
    }));
    expect(await preview(children)).toEqual([]);
  },
);
