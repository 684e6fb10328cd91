/** Release archives from their makers, checked against the makers' list of checksums. */
import { createHash } from "node:crypto";
import { mkdir, writeFile } from "node:fs/promises";
import { join, posix } from "node:path";
import execa from "execa";
import { archivePath, type Distribution } from "../../quorum/platform";

async function get(url: string): Promise<Buffer> {
  const response = await fetch(url, { signal: AbortSignal.timeout(600_000) }).catch(() => {
    throw new Error(`${url} could not be reached`);
  });
  if (!response.ok) throw new Error(`${url} answered ${response.status}`);
  return Buffer.from(await response.arrayBuffer());
}

/** Both files are in the folder at `base`. The list has the format of `sha256sum` or `sha512sum`. */
export async function downloadChecked(
  base: string,
  file: string,
  checksums: string,
  algorithm: "sha256" | "sha512" = "sha256",
): Promise<Buffer> {
  const list = (await get(`${base}/${checksums}`)).toString();
  const expected = list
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
  const site = process.env.QUORUM_RELEASES_URL || distribution.site;
  const path = archivePath(
    distribution,
    version,
    process.platform,
    process.arch === "x64" ? "amd64" : "arm64",
  );
  const file = posix.basename(path);
  const input = await downloadChecked(`${site}/${posix.dirname(path)}`, file, `${file}.sha512`, "sha512");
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
  const site = process.env.QUORUM_RELEASES_URL || "https://releases.hashicorp.com";
  const file = `${name}_${version}_${process.platform}_${process.arch === "x64" ? "amd64" : process.arch}.zip`;
  const archive = await downloadChecked(`${site}/${name}/${version}`, file, `${name}_${version}_SHA256SUMS`);
  const { unzipSync } = await import("fflate");
  const program = unzipSync(archive, { filter: (entry) => entry.name === name })[name];
  if (!program) throw new Error(`${file} holds no ${name}`);
  await mkdir(join(prefix, "bin"), { recursive: true });
  await writeFile(join(prefix, "bin", name), program, { mode: 0o755 });
}
