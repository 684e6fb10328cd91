/** Runs the steps of the GitHub Action as a runner does. */
import { spawnSync } from "node:child_process";
import { existsSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { parse } from "yaml";
import { ROOT } from "../support/stack";
import { edit, hcl, save, SETTINGS } from "./support";

const action = parse(readFileSync(join(ROOT, "action.yml"), "utf8"));

function runAction(cwd: string, inputs: Record<string, string> = {}) {
  const fill = (text: string) =>
    text.replace(
      /\$\{\{ inputs\.([\w-]+) \}\}/g,
      (_, name) => inputs[name] ?? action.inputs[name].default ?? "",
    );
  const runner = { PATH: process.env.PATH, GITHUB_ACTION_PATH: ROOT, GITHUB_WORKSPACE: cwd };
  const results = action.runs.steps.map(({ run, env = {} }: any) =>
    spawnSync("bash", ["--noprofile", "--norc", "-eo", "pipefail", "-c", fill(run)], {
      cwd,
      encoding: "utf8",
      env: {
        ...runner,
        ...Object.fromEntries(Object.entries<string>(env).map(([key, text]) => [key, fill(text)])),
      },
    }),
  );
  return results.find(({ status }: any) => status !== 0) ?? results.at(-1);
}

const files = {
  "my agents/consul.hcl": hcl(SETTINGS.consul),
  "part/acl.hcl": 'acl { default_policy = "deny" }',
  "open/consul.hcl": hcl({ enable_script_checks: true, ...edit(SETTINGS.consul) }),
};

test("it annotates a finding, fails, and still writes SARIF", () => {
  const directory = save(files);
  expect(runAction(directory, { "sarif-file": "out.sarif" })).toMatchObject({
    status: 1,
    stdout: expect.stringContaining("::error file=open/consul.hcl,line=1,title=remote-script-checks::"),
  });
  expect(readFileSync(join(directory, "out.sarif"), "utf8")).toContain('"ruleId": "remote-script-checks"');
});

test("it takes a path on each line, and strict", () => {
  const status = (strict: string) =>
    runAction(save(files), { paths: "my agents\r\n\n part\n", strict }).status;
  expect(["false", "true", "yes"].map(status)).toEqual([0, 1, 2]);
});

test.each(Object.keys(action.inputs))("the input %s stays text", (name) => {
  const directory = save(files);
  runAction(directory, { [name]: '--help "; touch ran; "$(touch ran)' });
  expect(existsSync(join(directory, "ran"))).toBe(false);
});
