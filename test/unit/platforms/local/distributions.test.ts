/** Releases that are a tree of files, against a local server that is laid out like their makers' sites. */
import { execFileSync } from "node:child_process";
import { createHash } from "node:crypto";
import { once } from "node:events";
import { chmodSync, mkdtempSync, rmSync } from "node:fs";
import { createServer } from "node:http";
import type { AddressInfo } from "node:net";
import { tmpdir } from "node:os";
import { basename, dirname, join } from "node:path";
import { afterAll, beforeAll, expect, test, vi } from "vitest";
import { accessProblem } from "../../../../components/platforms/local/runtime/account";
import { obtainProgram, programOnPath } from "../../../../components/platforms/local/runtime/programs";
import { searchProfile } from "../../../../components/systems/search/profile";
import { writeStandIn } from "../../../search/stand-in/release.cjs";
import { publicKey, sign, standInForMakers } from "./signers";

const cache = mkdtempSync(join(tmpdir(), "quorum-cache-"));
writeStandIn(join(cache, "top"), "elasticsearch", "8.19.4", "true");
const archive = execFileSync("tar", ["-cz", "-C", cache, "top"]);
const { distribution } = searchProfile("elasticsearch");
const requests: string[] = [];

const site = createServer(async ({ url = "" }, response) => {
  requests.push(url);
  const sum = createHash("sha512")
    .update(url.includes("8.19.5") ? "other bytes" : archive)
    .digest("hex");
  // For these two versions, the site is in a stranger's hands.
  const signer = requests.findLast((path) => path.endsWith(".tar.gz"))?.match(/8\.19\.6|3\.0\.1/)
    ? "stranger"
    : "maker";
  if (url.endsWith(".pgp")) response.end(await publicKey(signer));
  else if (/\.(asc|sig)$/.test(url)) response.end(await sign(archive, signer, url.endsWith(".asc")));
  else response.end(url.endsWith(".sha512") ? `${sum}  ${basename(url, ".sha512")}` : archive);
});

beforeAll(async () => {
  await standInForMakers();
  await once(site.listen(0, "127.0.0.1"), "listening");
  vi.stubEnv("QUORUM_RELEASES_URL", `http://127.0.0.1:${(site.address() as AddressInfo).port}`);
  vi.stubEnv("XDG_CACHE_HOME", cache);
  vi.stubEnv("PATH", "/usr/bin:/bin");
});

afterAll(() => {
  site.close();
  rmSync(cache, { recursive: true });
});

test("an archive that fails its checksum is never installed", async () => {
  await expect(obtainProgram("elasticsearch", "8.19.5", distribution)).rejects.toThrow("fails its checksum");
});

test("an archive that a stranger signed is never installed, even with the stranger's key on the site", async () => {
  const opensearch = searchProfile("opensearch").distribution;
  const refusal = "tar.gz fails its makers' signature";
  await expect(obtainProgram("elasticsearch", "8.19.6", distribution)).rejects.toThrow(refusal);
  await expect(obtainProgram("opensearch", "3.0.1", opensearch)).rejects.toThrow(refusal);
  await expect(obtainProgram("opensearch", "3.0.0", opensearch)).resolves.toContain("bin/opensearch");
});

test("a release is unpacked, and on PATH tells its version without being run", async () => {
  const path = await obtainProgram("elasticsearch", "8.19.4", distribution);
  expect(requests.at(-2)).toMatch(
    /^\/downloads\/elasticsearch\/elasticsearch-8.19.4-linux-(x86_64|aarch64).tar.gz$/,
  );
  vi.stubEnv("PATH", dirname(path));
  expect(await programOnPath("elasticsearch", distribution)).toEqual({ path, version: "8.19.4" });
});

test("root is told when the server's account could not reach the program or its data", () => {
  vi.spyOn(process, "getuid").mockReturnValue(0);
  const program = join(cache, "top/bin/elasticsearch");
  const problem = (directory: string) =>
    accessProblem({ program: "elasticsearch", unprivileged: true, directory } as never, program);
  expect(problem(join(cache, "new"))).toContain(
    `cannot enter ${cache} to reach its data; run Pulumi as another user`,
  );
  expect(problem(tmpdir())).toContain("set XDG_CACHE_HOME");
  chmodSync(cache, 0o711);
  expect(problem(join(cache, "new"))).toBeUndefined();
});
