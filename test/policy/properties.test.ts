import fc from "fast-check";
import { readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { readAgentConfig } from "../../components/model/agent-config";
import { partitionMismatch, partitionProblems } from "../../components/model/partition";
import { consulVersions } from "../../components/systems/consul/versions";
import { flatten } from "../../policy/model/settings";
import {
  configMap,
  edit,
  hcl,
  kubernetes,
  PENDING,
  preview,
  report,
  rulesOf,
  script,
  SETTINGS,
  statefulSet,
  template,
  TOKEN,
  VALUES,
  yaml,
} from "./support";

const SEEDED = { seed: 6, numRuns: 300 };

/** Every dotted path in a value. */
const pathsOf = (value: unknown, prefix = ""): string[] =>
  typeof value === "object" && value !== null
    ? Object.entries(value).flatMap(([key, item]) => [prefix + key, ...pathsOf(item, `${prefix}${key}.`)])
    : [];

const STACK = [
  kubernetes(configMap({ "a.hcl": hcl(SETTINGS.consul) })),
  kubernetes(statefulSet("consul")),
  { type: "kubernetes:helm.sh/v3:Release", name: "mesh", props: { chart: "consul", values: VALUES } },
  template(script("nomad"), { name: "named" }),
  {
    type: "aws:autoscaling/group:Group",
    name: "group",
    props: { minSize: 3, launchTemplate: { name: "named" }, vpcZoneIdentifiers: ["a", "b"] },
  },
  {
    type: "aws:ec2/securityGroup:SecurityGroup",
    name: "consul",
    props: { ingress: [{ protocol: "tcp", fromPort: 8500, toPort: 8500, cidrBlocks: ["10.0.0.0/8"] }] },
  },
];
const PROPERTIES = pathsOf(STACK).filter((path) => path.includes(".props."));

test("HCL and JSON give the same settings", () => {
  const key = fc.stringMatching(/^k[a-z_]{1,8}$/);
  const leaf = fc.oneof(fc.boolean(), fc.integer(), fc.stringMatching(/^[ -#%-~]*$/));
  const { block } = fc.letrec((tie) => ({
    block: fc.dictionary(key, fc.oneof({ maxDepth: 3 }, leaf, tie("block")), { maxKeys: 4 }),
  }));
  const read = (text: string) => Object.fromEntries(flatten(readAgentConfig(text).settings, ""));
  fc.assert(
    fc.property(
      block,
      (settings) => void expect(read(hcl(settings))).toEqual(read(JSON.stringify(settings))),
    ),
    SEEDED,
  );
});

test("a damaged file gets a verdict or a message, and never a crash", async () => {
  const directory = join(__dirname, "fixtures");
  const texts = readdirSync(directory).map((name) => readFileSync(join(directory, name), "utf8"));
  const noise = fc.oneof(
    fc.string(),
    fc.constantFrom("\n", '"', "{", "[", "$(", "<<A\n", ": ", "&a ", "\\", "`"),
  );
  await fc.assert(
    fc.asyncProperty(
      fc.constantFrom(...texts),
      fc.nat(),
      fc.nat(30),
      noise,
      async (text, place, cut, inserted) => {
        const at = place % text.length;
        const { files, errors } = await report(text.slice(0, at) + inserted + text.slice(at + cut));
        expect(files.length + errors.length).toBeGreaterThan(0);
      },
    ),
    SEEDED,
  );
});

test("a property of the wrong type crashes no rule", async () => {
  await fc.assert(
    fc.asyncProperty(fc.constantFrom(...PROPERTIES), fc.jsonValue({ maxDepth: 2 }), async (path, value) => {
      await expect(preview(edit(STACK, { [path]: value }))).resolves.toBeInstanceOf(Array);
    }),
    SEEDED,
  );
});

test("no unknown value turns a sound stack into a violation", async () => {
  for (const path of PROPERTIES)
    expect.soft(rulesOf(await preview(edit(STACK, { [path]: PENDING }))), path).toEqual([]);
});

test("a secret in the place of any setting is never shown", async () => {
  const consul = { ...SETTINGS.consul, partition: "", datacenter: "", raft_protocol: 3 };
  for (const secret of [TOKEN, `a${TOKEN}`]) {
    const texts = [
      ...pathsOf(consul).map((path) => script("consul", edit(consul, { [path]: secret }))),
      ...pathsOf(VALUES).map((path) => yaml(edit(VALUES, { [path]: secret }))),
    ];
    for (const text of texts) expect(JSON.stringify(await report(text))).not.toContain(TOKEN);
  }
});

test("the partition refusals name each cause", () => {
  const kinds = (use: object) =>
    partitionProblems(consulVersions, { name: "staging", ...use }).map(({ kind }) => kind);
  expect(kinds({ version: "1.11.0+ent", enterprise: true, licensed: true, server: false })).toEqual([]);
  expect(kinds({ name: "A", version: "1.10.12", enterprise: false, server: true })).toEqual([
    "name",
    "edition",
    "version",
    "server",
  ]);
  expect(kinds({ enterprise: true, licensed: false })).toEqual(["license"]);
  expect(["a", "a".repeat(63), "a".repeat(64), "a-", "1a", ""].map((name) => kinds({ name }).length)).toEqual(
    [0, 0, 1, 1, 1, 1],
  );
  expect(partitionMismatch("", "default")).toBeUndefined();
  expect(partitionMismatch("", "staging")).toContain('set it to "staging"');
});
