/** Release archives from their makers, checked against the makers' checksums and signatures. */
import { createHash } from "node:crypto";
import { mkdir, writeFile } from "node:fs/promises";
import { join, posix } from "node:path";
import execa from "execa";
import { messageOf } from "../../../model/errors";
import { archivePath, type Distribution } from "../../../model/profile";
import { outputFor } from "../../../rollout/output";
import { HASHICORP_SITE, SIGNERS, type SigningKey } from "../../../rollout/signing-keys";
import { verifySignature } from "./signature";

/** The site has no such file. A bucket says so with 403. */
class Absent extends Error {}

async function get(url: string): Promise<Buffer> {
  const response = await fetch(url, { signal: AbortSignal.timeout(600_000) }).catch(() => {
    throw new Error(`${url} could not be reached`);
  });
  if (!response.ok) {
    const problem = `${url} answered ${response.status}`;
    throw [403, 404].includes(response.status) ? new Absent(problem) : new Error(problem);
  }
  return Buffer.from(await response.arrayBuffer());
}

function siteFor(makers: string): string {
  return process.env.QUORUM_RELEASES_URL || makers;
}

function unlessAbsent(error: unknown): undefined {
  if (!(error instanceof Absent)) throw error;
}

/** Throws unless the makers, whose site this is, have signed the content that came from this URL. */
async function checkSignature(makers: string, url: string, content: Buffer): Promise<void> {
  const signer = SIGNERS[makers];
  if (!signer) return;
  const signature = await get(url + signer.suffix).catch(unlessAbsent);
  const fetched = signer.keys.map(async (key): Promise<SigningKey[]> => {
    if ("armored" in key) return [key];
    const published = await get(`${siteFor(makers)}/${key.path}`).catch(unlessAbsent);
    return published ? [{ ...key, armored: published.toString() }] : [];
  });
  const keys = (await Promise.all(fetched)).flat();
  const file = posix.basename(url);
  if (!signature || keys.length === 0) {
    const problem = `${siteFor(makers)} lacks the makers' ${signature ? "key" : "signature"} for ${file}`;
    // Whoever names a mirror vouches for it, unless they say otherwise.
    if (siteFor(makers) === makers || process.env.QUORUM_REQUIRE_SIGNATURES) throw new Error(problem);
    return outputFor().warn(`${problem}, so only the checksum is checked`);
  }
  await verifySignature(content, signature, keys).catch((error: unknown) => {
    throw new Error(`${file} fails its makers' signature: ${messageOf(error)}`);
  });
}

/** Both files are in the folder at `base`. The list has the format of `sha256sum` or `sha512sum`. */
export async function downloadChecked(
  base: string,
  file: string,
  checksums: string,
  algorithm: "sha256" | "sha512" = "sha256",
  checkList?: (url: string, list: Buffer) => Promise<void>,
): Promise<Buffer> {
  const list = await get(`${base}/${checksums}`);
  await checkList?.(`${base}/${checksums}`, list);
  const expected = list
    .toString()
    .split("\n")
    .map((line) => line.trim().split(/\s+\*?/))
    .find(([, name]) => name !== undefined && posix.basename(name) === file)?.[0];
  if (!expected) throw new Error(`${checksums} does not list ${file}`);
  const archive = await get(`${base}/${file}`);
  if (createHash(algorithm).update(archive).digest("hex") !== expected)
    throw new Error(`${file} fails its checksum`);
  return archive;
}

export async function installDistribution(
  distribution: Distribution,
  version: string,
  prefix: string,
): Promise<void> {
  const site = siteFor(distribution.site);
  const path = archivePath(
    distribution,
    version,
    process.platform,
    process.arch === "x64" ? "amd64" : "arm64",
  );
  const file = posix.basename(path);
  const input = await downloadChecked(`${site}/${posix.dirname(path)}`, file, `${file}.sha512`, "sha512");
  await checkSignature(distribution.site, `${site}/${path}`, input);
  await mkdir(prefix, { recursive: true });
  const unpacked = await execa(
    "tar",
    ["-xzf", "-", "--strip-components=1", "--no-same-owner", "-C", prefix],
    { input, reject: false },
  );
  if (unpacked.failed) throw new Error(`${file} could not be unpacked`);
  // The makers' archives keep some files from all but their owner, and the server may run as another user.
  await execa("chmod", ["-R", "a+rX", prefix]);
}

export async function installFromHashiCorp(name: string, version: string, prefix: string): Promise<void> {
  const site = siteFor(HASHICORP_SITE);
  const file = `${name}_${version}_${process.platform}_${process.arch === "x64" ? "amd64" : process.arch}.zip`;
  const archive = await downloadChecked(
    `${site}/${name}/${version}`,
    file,
    `${name}_${version}_SHA256SUMS`,
    "sha256",
    (url, list) => checkSignature(HASHICORP_SITE, url, list),
  );
  const { unzipSync } = await import("fflate");
  const program = unzipSync(archive, { filter: (entry) => entry.name === name })[name];
  if (!program) throw new Error(`${file} holds no ${name}`);
  await mkdir(join(prefix, "bin"), { recursive: true });
  await writeFile(join(prefix, "bin", name), program, { mode: 0o755 });
}
