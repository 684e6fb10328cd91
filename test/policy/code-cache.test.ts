import { execFileSync } from "node:child_process";
import { readdirSync, readFileSync, statSync, truncateSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { ROOT } from "../support/stack";
import { save } from "./support";

function project() {
  const directory = save({
    "main.js": 'console.log("één")',
    "start.js": `require(${JSON.stringify(join(ROOT, "dist/policy/code-cache"))}).runCached(__dirname + "/main.js")`,
  });
  const caches = join(directory, "pulumi-quorum/code");
  return {
    main: join(directory, "main.js"),
    cache: () => join(caches, readdirSync(caches)[0]!),
    run: (env: object = {}) =>
      execFileSync(process.execPath, [join(directory, "start.js")], {
        env: { XDG_CACHE_HOME: directory, ...env },
        encoding: "utf8",
      }).trim(),
  };
}

test("the cache is written once, and not used for other text of the same length", () => {
  const { main, cache, run } = project();
  expect(run()).toBe("één");
  const { ino } = statSync(cache());
  expect([run(), statSync(cache()).ino]).toEqual(["één", ino]);
  writeFileSync(main, readFileSync(main, "utf8").replace("één", "éét"));
  expect(run()).toBe("éét");
});

test("a cache that is cut short is replaced", () => {
  const { cache, run } = project();
  run();
  const { size } = statSync(cache());
  truncateSync(cache(), size - 40);
  expect([run(), statSync(cache()).size]).toEqual(["één", size]);
});

test("it runs with no cache where none can be written, or none is wanted", () => {
  const { main, cache, run } = project();
  expect([run({ XDG_CACHE_HOME: main }), run({ NODE_DISABLE_COMPILE_CACHE: "1" })]).toEqual(["één", "één"]);
  expect(cache).toThrow("ENOENT");
});
