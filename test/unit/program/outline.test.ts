import * as pulumi from "@pulumi/pulumi";
import fc from "fast-check";
import { beforeAll, expect, test } from "vitest";
import { outlineOf } from "../../../components/program/outline";
import { causesOf, headline } from "../../../components/resources/outline";
import { useMocks, valueOf } from "../../support/mocks";

const UNKNOWN = "04da6b54-80e4-46f7-96ec-b56ff0331ba9";

const outline = (args: object) => valueOf(pulumi.output(outlineOf(args, pulumi.secret("salt"))));
const causes = async (olds: object, news: object) => causesOf(await outline(olds), await outline(news));

beforeAll(() => useMocks());

test.each([
  [{ version: "1.9.7" }, { version: "1.10.5" }, ["version 1.9.7 to 1.10.5"]],
  [{ config: {} }, { config: { log_level: "debug" } }, ["config.log_level added"]],
  [{ config: { ui: true } }, { config: {} }, ["config.ui removed"]],
  [{ config: { limits: { rate: 1 } } }, { config: { limits: [{ rate: 1 }] } }, []],
  [{ config: { recursors: ["a"] } }, { config: { recursors: ["b"] } }, ["config.recursors changed"]],
  [
    { config: { vault: { token: "a" } } },
    { config: { vault: { token: "b" } } },
    ["config.vault.token changed"],
  ],
  [{ issuer: "CA", certificate: "one" }, { issuer: "CA", certificate: "two" }, ["certificate renewed"]],
  [{ issuer: "CA", certificate: "one" }, { issuer: "next", certificate: "two" }, ["new CA"]],
  // The package has gained an argument.
  [{}, { keepOldCa: false }, []],
])("%j to %j", async (olds, news, expected) => {
  expect(await causes(olds, news)).toEqual(expected);
});

test("a secret shows the names of its keys, and none of its values", async () => {
  const word = fc.stringMatching(/^x[a-z]{6,12}$/);
  await fc.assert(
    fc.asyncProperty(word, word, async (one, two) => {
      const [olds, news] = [one, two].map((value) => ({ config: pulumi.secret({ log_level: value }) }));
      expect(await causes(olds!, news!)).toEqual(one === two ? [] : ["config.log_level changed"]);
      expect(JSON.stringify(await outline(news!))).not.toContain(two);
    }),
    { seed: 13, numRuns: 20 },
  );
});

test("a value that is yet to be made is named as such", async () => {
  const olds = await outline({ config: {}, issuer: "CA", certificate: "one" });
  expect(causesOf(olds, { ...(olds as object), config: UNKNOWN })).toEqual(["config is not known yet"]);
  expect(causesOf(olds, { ...(olds as object), certificate: UNKNOWN })).toEqual(["certificate renewed"]);
});

test("members that are outdated for no new argument are explained too", () => {
  expect(headline("fine", { revision: "a" }, { revision: "a" }, ["c-2"])).toBe(
    "fine; an unfinished update left c-2 on another template",
  );
  expect(headline("fine", { revision: "a" }, { revision: "b" }, ["c-2"])).toBe("fine; the template changed");
  expect(headline("fine", { revision: "a" }, { revision: "a" }, [])).toBe("fine");
});
