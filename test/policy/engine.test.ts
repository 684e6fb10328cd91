/** The pack under the real Pulumi engine. */
import { execFileSync, spawnSync } from "node:child_process";
import { readFileSync, symlinkSync } from "node:fs";
import { join } from "node:path";
import { expect, onTestFinished, test } from "vitest";
import { ROOT, TestStack } from "../support/stack";
import { edit, save, TOKEN, VALUES } from "./support";

const PACK = join(ROOT, "policy");
const EVEN = edit(VALUES, { "server.replicas": 4 });

async function open() {
  const stack = await TestStack.create(join(__dirname, "program.cjs"));
  onTestFinished(() => stack.dispose());
  return stack;
}

const using = (pack: string, config?: object) => ({
  options: {
    policyPacks: [pack],
    policyPackConfigs: config && [join(save({ "c.json": JSON.stringify(config) }), "c.json")],
  },
});

test("a mandatory violation stops an update before anything changes, and a suppression lets it through", async () => {
  const stack = await open();
  const stopped = await stack.run("up", { values: EVEN }, using(PACK));
  expect(stopped).toMatchObject({
    ok: false,
    text: expect.stringContaining("mesh: server.replicas is 4, which survives no more failures than 3"),
  });
  expect((await stack.resources()).map(({ type }) => type)).toEqual(["pulumi:pulumi:Stack"]);

  const config = {
    "voter-count": { suppress: [{ resource: "mesh", reason: "On the way to five." }] },
    "ungated-rollout": "disabled",
  };
  const passed = await stack.up({ values: EVEN }, using(PACK, config));
  expect(passed.text).toContain("Suppressed (On the way to five.): mesh: server.replicas is 4");
  expect(passed.text).not.toContain("ungated-rollout");
  expect((await stack.resources()).map(({ urn }) => urn).join()).toContain("mesh-child");
});

test("a suppression without a reason is refused", async () => {
  const outcome = await (
    await open()
  ).run("preview", { values: VALUES }, using(PACK, { "voter-count": { suppress: [{ resource: "mesh" }] } }));
  expect(outcome).toMatchObject({ ok: false, text: expect.stringContaining("reason is required") });
});

test("from the installed package, a preview reports unknown values beside violations and shows no secret", async () => {
  const project = save({ "node_modules/pulumi-quorum/.keep": "" });
  const installed = join(project, "node_modules/pulumi-quorum");
  const [{ filename }] = JSON.parse(
    execFileSync("npm", ["pack", "--json", "--ignore-scripts", "--pack-destination", project], {
      cwd: ROOT,
      encoding: "utf8",
    }),
  );
  execFileSync("tar", ["-xzf", join(project, filename), "--strip-components=1", "-C", installed]);
  symlinkSync(join(ROOT, "node_modules"), join(installed, "node_modules"));
  const manifest = (path: string) => JSON.parse(readFileSync(join(installed, path), "utf8"));
  expect(manifest("policy/package.json").version).toBe(manifest("package.json").version);
  const command = [join(installed, manifest("package.json").bin["pulumi-quorum"]), "check"];
  const files = ["consul.hcl", "user-data.sh"].map((name) => join(__dirname, "fixtures", name));
  expect(spawnSync(process.execPath, [...command, ...files], { encoding: "utf8" }).stdout).toContain(
    "Checked 2 files",
  );

  const values = edit(VALUES, {
    "server.extraConfig": JSON.stringify({ acl: { default_policy: "allow", tokens: { agent: TOKEN } } }),
  });
  const { ok, text } = await (
    await open()
  ).run("preview", { values, lateImage: true }, using(join(installed, "policy")));
  expect(ok).toBe(false);
  expect(text).toContain('acl.default_policy in server.extraConfig is "allow"');
  expect(text).toContain("not checked: known-bad-version");
  expect(text).not.toContain(TOKEN);
});

test("this package's own cluster is judged under its own name", async () => {
  const stack = await open();
  const cluster = { version: "1.7.3", servers: 1, acl: false };
  const { ok, text } = await stack.run("preview", { cluster }, using(PACK));
  expect(ok).toBe(false);
  expect(text).toMatch(/acls-enabled +\(quorum:index:ConsulCluster: consul\)/);
  expect(text).toContain("consul: acl is false");
  expect(text.slice(text.indexOf("Policies:"), text.indexOf("Diagnostics:"))).not.toMatch(
    /guard|lone-server|known-bad-version|not-checked/,
  );

  // Without a preview, it is stopped before there is a template.
  expect(await stack.run("up", { cluster }, using(PACK))).toMatchObject({
    ok: false,
    text: expect.stringContaining("consul: acl is false"),
  });
  expect((await stack.resources()).map(({ type }) => type).join()).not.toMatch(/Guard|Rollout/);
});

test("this package's own cluster is judged with its config", async () => {
  const cluster = { version: "1.7.3", servers: 1, config: "enable_script_checks = true" };
  expect(await (await open()).run("preview", { cluster }, using(PACK))).toMatchObject({
    ok: false,
    text: expect.stringContaining("consul: enable_script_checks in config is true"),
  });
});
