/** The model of an agent's settings, against what the real agents make of the same files. */
import { spawnSync } from "node:child_process";
import { beforeAll, expect, test } from "vitest";
import { check } from "../../policy/check";
import { built } from "../support/stack";
import { messagesOf, save } from "./support";

const bin = save({});
const env = { ...process.env, PATH: `${bin}:${process.env.PATH}`, CHECKPOINT_DISABLE: "1" };
beforeAll(() => built("scripts/toolchain").provideTools(bin, ["consul", "nomad"]));

async function compare(command: string[], files: Record<string, string>) {
  const directory = save(files);
  const [program = "", ...args] = command;
  const real = spawnSync(program, [...args, directory], { env, encoding: "utf8" });
  if (real.error) throw real.error;
  const ours = await check([directory], { kind: program as "consul" | "nomad" });
  return { accepted: real.status === 0, said: real.stdout + real.stderr, ...ours };
}

const consul = (files: Record<string, string>) =>
  compare(["consul", "validate"], {
    "0.hcl": 'data_dir = "/var/lib/consul"\nbind_addr = "127.0.0.1"\n',
    ...files,
  });
const nomad = (files: Record<string, string>) =>
  compare(["nomad", "config", "validate"], { "0.hcl": 'data_dir = "/var/lib/nomad"\n', ...files });

test.each<[Record<string, string>, boolean]>([
  [{ "a.hcl": "server = true\nbootstrap_expect = 3" }, false],
  [{ "a.hcl": "bootstrap_expect = 3" }, true],
  [{ "a.hcl": '"server" = true, bootstrap_expect = 3' }, false],
  [{ "a.hcl": "server = false bootstrap_expect = 0x3" }, true],
  [{ "a.hcl": "/* server = true */\r\nbootstrap_expect = 3 # server = true\r\n" }, true],
  [{ "a.hcl": "SERVER = true\nBootstrap_Expect = 3" }, false],
  [
    {
      "a.hcl": "server = true\nbootstrap_expect = 3",
      "b.json": '{"server": false}',
      "c.hcl": "bootstrap_expect = 5",
    },
    true,
  ],
  [{ "a.hcl": "bootstrap_expect = 3", "b.json": '{"server": true}' }, false],
  [{ "a.hcl": "bootstrap_expect = 3", "b.json": '{"bootstrap_expect": 0}' }, false],
])("Consul and the rules agree on whether %j expects servers on a client", async (files, refused) => {
  const { accepted, said, findings } = await consul(files);
  expect([accepted, said.includes("requires 'server = true'")]).toEqual([!refused, refused]);
  expect(messagesOf(findings, "bootstrap-expect").includes("on a client")).toBe(refused);
});

test.each(['server = "true"', 'server = true, bootstrap_expect = "3"', 'acl { enabled = "true" }'])(
  "Consul refuses %s, as the rules warn",
  async (text) => {
    const { accepted, findings } = await consul({ "a.hcl": text });
    expect([accepted, messagesOf(findings, "quoted-value")]).toEqual([
      false,
      expect.stringContaining("is in quotes"),
    ]);
  },
);

test.each<[Record<string, string>, boolean]>([
  [{ "a.hcl": "server { enabled = true, bootstrap_expect = 1 }" }, true],
  [{ "a.hcl": 'server = { "enabled" = true bootstrap_expect = "1" }' }, true],
  [{ "a.json": '{"server": [{"enabled": true, "bootstrap_expect": 1}]}' }, true],
  [
    {
      "a.hcl": "server { enabled = true, bootstrap_expect = 1 }",
      "b.hcl": "server { bootstrap_expect = 3 }",
    },
    false,
  ],
  [
    {
      "a.hcl": "server { enabled = true, bootstrap_expect = 1 }",
      "b.hcl": "server { bootstrap_expect = 0 }",
    },
    true,
  ],
])("Nomad and the rules agree on whether %j bootstraps alone", async (files, alone) => {
  const { accepted, said, findings } = await nomad(files);
  expect([accepted, said.includes("Bootstrap mode enabled")]).toEqual([true, alone]);
  expect(messagesOf(findings, "bootstrap-expect").includes("is 1")).toBe(alone);
});

test.each(["acl {", 'datacenter = "north', "datacenter = north", "acl { enabled = }"])(
  "both agents and the check refuse %j",
  async (text) => {
    for (const { accepted, errors } of [await consul({ "a.hcl": text }), await nomad({ "a.hcl": text })]) {
      expect([accepted, errors[0]?.message]).toEqual([false, expect.stringContaining("not valid HCL")]);
    }
  },
);
