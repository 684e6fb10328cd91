import fc from "fast-check";
import { expect, test } from "vitest";
import { ConfigError, readAgentConfig } from "../../../components/model/agent-config";
import { labelOf } from "../../../components/model/label";
import { parseRecord } from "../../../components/model/record";
import {
  judgeVersion,
  normalizeVersion,
  upgradeProblem,
  upgradeWarnings,
} from "../../../components/model/version";
import { consulVersions } from "../../../components/systems/consul/versions";
import { durationMs } from "../../../components/model/duration";
import { nomadVersions } from "../../../components/systems/nomad/versions";
import { elasticsearchVersions, opensearchVersions } from "../../../components/systems/search/versions";

const seeded = { seed: 2026, numRuns: 200 };

test("a version reads the same however it is typed", () => {
  const numbers = fc.array(fc.nat(30), { minLength: 3, maxLength: 3 }).map((parts) => parts.join("."));
  const typing = fc.tuple(numbers, fc.constantFrom("", "v", " V"), fc.constantFrom("", "+ent", "-ENT\r\n"));
  const holds = ([number, prefix, suffix]: string[]) =>
    normalizeVersion(prefix + number + suffix) === number + (suffix && "+ent");
  fc.assert(fc.property(typing, holds), seeded);
});

test.for([
  [consulVersions, "1.12.9", "1.14.11", undefined],
  [consulVersions, "1.12.9", "1.15.4", "the latest 1.14 first"],
  [consulVersions, "1.7.3", "1.9.17", "upgrade to 1.8.19 first"],
  [consulVersions, "1.8.19", "1.10.12", undefined],
  [consulVersions, "1.10.3", "1.11.4", "upgrade to 1.10.12 first"],
  [consulVersions, "1.15.9+ent", "1.18.2+ent", undefined],
  [consulVersions, "1.15.9", "1.18.2", "at most 2 release lines"],
  [consulVersions, "1.21.4", "2.0.0", undefined],
  [consulVersions, "1.21.4+ent", "2.0.0+ent", "upgrade to 1.21.7+ent first"],
  [consulVersions, "1.21.7", "2.0.0", undefined],
  [consulVersions, "1.21.7+ent", "2.0.0+ent", undefined],
  [consulVersions, "1.12.9", "2.0.0", "the latest 1.14 first"],
  [nomadVersions, "1.9.7", "1.11.3", undefined],
  [nomadVersions, "1.9.7", "2.0.5", "the latest 1.11 first"],
  [nomadVersions, "1.11.3", "2.1.0", undefined],
  [nomadVersions, "1.9.7+ent", "1.9.10+ent", "can crash the older servers"],
  [nomadVersions, "1.8.13+ent", "1.10.3+ent", "can crash the older servers"],
  [nomadVersions, "1.9.7", "1.10.3", undefined],
  [nomadVersions, "1.9.10+ent", "1.9.11+ent", undefined],
  [nomadVersions, "2.0.5", "2.3.0", "at most 2 release lines"],
  [nomadVersions, "2.4.0", "2.5.1", undefined],
] as const)("%#: an upgrade from $1 to $2", ([table, from, to, problem]) => {
  expect(upgradeProblem(table, from, to)).toEqual(problem && expect.stringContaining(problem));
});

test.for([
  [consulVersions, "1.21.7+ent", "2.0.3+ent", "licence that HashiCorp issued"],
  [consulVersions, "1.21.4", "2.0.3", undefined],
  [consulVersions, "2.0.0+ent", "2.0.3+ent", undefined],
  [nomadVersions, "1.10.5", "1.11.3", "change restart once this update is done"],
  [nomadVersions, "1.11.0", "1.11.3", undefined],
  [nomadVersions, "1.10.5+ent", "1.11.4+ent", undefined],
  [nomadVersions, "1.10.5", "2.0.5", undefined],
  [elasticsearchVersions, "8.19.8", "9.1.0", "the newest patch"],
  [elasticsearchVersions, "9.1.0", "9.1.4", undefined],
] as const)("%#: what to mind in an upgrade from $1 to $2", ([table, from, to, advice]) => {
  expect(upgradeWarnings(table, from, to)).toEqual(advice ? [expect.stringContaining(advice)] : []);
});

test.for([
  [consulVersions, "1.16.1", "wrong endpoints"],
  [consulVersions, "1.17.2", "terminating gateways"],
  [consulVersions, "1.22.4", "after 30 s"],
  [consulVersions, "1.21.4+ent", "1.21.7+ent or later"],
  [consulVersions, "1.21.7+ent", undefined],
  [consulVersions, "1.21.4", undefined],
  [nomadVersions, "1.9.0", "silent client"],
  [nomadVersions, "2.0.1", 'node pool "all"'],
  [nomadVersions, "1.11.3", undefined],
  [nomadVersions, "1.10.3+ent", undefined],
  [opensearchVersions, "1.2.0", "(CVE-2021-44228); use 1.2.4"],
  [opensearchVersions, "1.2.1", "(CVE-2021-45046); use 1.2.4"],
  [opensearchVersions, "1.2.4", undefined],
] as const)("%#: the warning about $1", ([table, version, warning]) => {
  expect(judgeVersion(table, version)).toEqual({
    problems: [],
    warnings: warning ? [expect.stringContaining(warning)] : [],
  });
});

test("the warning about an installed program says what to set", () => {
  expect(judgeVersion(consulVersions, "1.7.3", { installed: true }).warnings).toEqual([
    expect.stringMatching(/^version is not set, so the installed Consul 1.7.3 .* set version to 1.8.15/),
  ]);
});

test("exactly the Nomad releases whose joiners found clusters are refused for it", () => {
  const refused = (version: string) =>
    /found a cluster/.test(String(judgeVersion(nomadVersions, version).problems));
  expect(
    ["0.11.0-rc1", "0.11.8", "0.12.10", "1.0.0-beta2", "1.0.1+ent"].filter((version) => !refused(version)),
  ).toEqual([]);
  expect(["0.10.9", "0.12.11", "1.0.2"].filter(refused)).toEqual([]);
});

test("settings read the same as an object, as JSON and as HCL, with either line ending", () => {
  const key = fc.stringMatching(/^k[a-z_]{0,6}$/);
  const scalar = fc.oneof(fc.nat(), fc.boolean(), fc.stringMatching(/^[a-zé {}#/"\\]{0,8}$/));
  const settings = fc.letrec((tie) => ({
    block: fc.dictionary(
      key,
      fc.oneof({ maxDepth: 2 }, scalar, fc.array(scalar, { minLength: 1 }), tie("block")),
      { maxKeys: 4, noNullPrototype: true },
    ),
  })).block;
  const hcl = (block: object): string =>
    Object.entries(block)
      .map(([name, value]) =>
        value.constructor === Object ? `${name} {\n${hcl(value)}}\n` : `${name} = ${JSON.stringify(value)}\n`,
      )
      .join("");
  const property = fc.property(settings, fc.constantFrom("\n", "\r\n"), (value, newline) => {
    for (const text of [hcl(value), JSON.stringify(value, undefined, 1)]) {
      expect(readAgentConfig(text.replaceAll("\n", newline)).settings).toEqual(
        readAgentConfig(value).settings,
      );
    }
  });
  fc.assert(property, { ...seeded, numRuns: 60 });
});

test("any text is read as config or refused as such", () => {
  const text = fc.string({ unit: fc.constantFrom(...'ab1 =\n{}[],"#'), maxLength: 20 });
  const outcome = (input: string) => {
    try {
      return typeof readAgentConfig(input).settings === "object";
    } catch (error) {
      return error instanceof ConfigError;
    }
  };
  fc.assert(fc.property(text, outcome), seeded);
  expect(() => readAgentConfig("a {".repeat(20_000))).toThrow("nested more than 100 deep");
});

test("a damaged genesis record is never open", () => {
  const open = '{"format":1,"phase":"open","founders":3,"config":"{}"}';
  const damaged = fc.oneof(
    fc.nat(open.length - 1).map((end) => open.slice(0, end)),
    fc.json(),
    fc.string(),
  );
  fc.assert(
    fc.property(damaged, (text) => parseRecord(text).phase === "unreadable"),
    seeded,
  );
});

test("any component name gives a DNS label", () => {
  fc.assert(
    fc.property(fc.string({ unit: "grapheme", maxLength: 60 }), (name) =>
      /^[a-z]([a-z0-9-]{0,30}[a-z0-9])?$/.test(labelOf(name)),
    ),
    seeded,
  );
});

test("Go durations", () => {
  expect(["0", "200ms", "1m30s", "1.5s", "500µs", "never"].map(durationMs)).toEqual([
    0,
    200,
    90_000,
    1500,
    0.5,
    Infinity,
  ]);
});
