/** The script that checks a release's signature on an instance, against signatures that GnuPG made. */
import { execFileSync, spawnSync } from "node:child_process";
import { mkdtempSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import * as openpgp from "openpgp";
import { afterAll, beforeAll, expect, test } from "vitest";
import { keyLines, VERIFY_SCRIPT } from "../../components/platforms/aws/instance/signature";
import { ELASTIC_KEY, HASHICORP_KEY } from "../../components/rollout/signing-keys";

const home = mkdtempSync(join(tmpdir(), "quorum-"));
const SUMS = `${"0".repeat(64)}  consul_1.21.4_linux_amd64.zip\n`;

const gpg = (args: string, input = "") =>
  execFileSync("gpg", ["--homedir", home, "--batch", "--quiet", "--passphrase=", ...args.split(" ")], {
    input,
  });

function verifies(text: string, signature: Uint8Array) {
  writeFileSync(join(home, "file"), text);
  writeFileSync(join(home, "signature"), signature);
  return (
    spawnSync(
      "bash",
      ["verify", "file", "signature"].map((name) => join(home, name)),
    ).status === 0
  );
}

beforeAll(async () => {
  for (const name of ["maker", "other"]) gpg(`--quick-generate-key ${name} rsa2048 sign`);
  const own = await keyLines({ armored: String(gpg("--armor --export maker")) });
  writeFileSync(join(home, "signing-keys"), `${[...(await keyLines(HASHICORP_KEY)), ...own].join("\n")}\n`);
  writeFileSync(join(home, "verify"), VERIFY_SCRIPT);
});
afterAll(() => {
  execFileSync("gpgconf", ["--homedir", home, "--kill", "gpg-agent"]);
  rmSync(home, { recursive: true });
});

test("the makers' keys give their signing keys, and not those that only encrypt", async () => {
  const sizes = async (key: typeof ELASTIC_KEY) => (await keyLines(key)).map((line) => parseInt(line));
  expect([await sizes(HASHICORP_KEY), await sizes(ELASTIC_KEY)]).toEqual([[512, 512, 512], [256]]);
  execFileSync("shellcheck", ["-"], { input: readFileSync(join(home, "verify")) });
});

test.each(["SHA256", "SHA512"])("a signature with %s holds for its own text alone", (digest) => {
  const signature = gpg(`--local-user maker --digest-algo ${digest} --detach-sign`, SUMS);
  expect([SUMS, SUMS.replace("0", "1"), `${SUMS}\n`].map((text) => verifies(text, signature))).toEqual([
    true,
    false,
    false,
  ]);
});

test("another key, a weak digest, and what is no signature are refused", () => {
  const good = gpg("--local-user maker --detach-sign", SUMS);
  const bad = [
    gpg("--local-user other --detach-sign", SUMS),
    gpg("--local-user maker --digest-algo SHA1 --detach-sign", SUMS),
    good.subarray(0, -1),
    good.subarray(0, 9),
    Buffer.alloc(0),
    Buffer.from("<html>Not found</html>"),
  ];
  expect(bad.filter((signature) => verifies(SUMS, signature))).toEqual([]);
});

test("a signature whose number starts with a zero byte holds too", async () => {
  const signingKeys = await openpgp.readPrivateKey({ binaryKey: gpg("--export-secret-keys maker") });
  const lengths = new Set<number>();
  for (let index = 0; ; index++) {
    const message = await openpgp.createMessage({ binary: Buffer.from(SUMS + index) });
    const signature: Uint8Array = await openpgp.sign({
      message,
      signingKeys,
      detached: true,
      format: "binary",
    });
    lengths.add(signature.length);
    if (signature.length === Math.max(...lengths)) continue;
    expect(verifies(SUMS + index, signature)).toBe(true);
    break;
  }
});
