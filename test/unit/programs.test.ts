/** Installing from the makers, against a local server that is laid out like their release site. */
import { createHash } from "node:crypto";
import { once } from "node:events";
import { mkdtempSync, readFileSync, rmSync } from "node:fs";
import { createServer } from "node:http";
import type { AddressInfo } from "node:net";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { strToU8, zipSync } from "fflate";
import { afterAll, beforeAll, expect, test, vi } from "vitest";
import { obtainProgram } from "../../components/platforms/local/programs";

const cache = mkdtempSync(join(tmpdir(), "quorum-cache-"));
const archive = zipSync({ nomad: strToU8("program"), "LICENSE.txt": strToU8("terms") });
const requests: string[] = [];

const site = createServer(({ url = "" }, response) => {
  requests.push(url);
  const version = url.split("/")[2];
  const sum = createHash("sha256")
    .update(version === "1.0.3" ? "other bytes" : archive)
    .digest("hex");
  const names = ["linux", "darwin"].flatMap((os) =>
    ["amd64", "arm64"].map((arch) => `nomad_${version}_${os}_${arch}.zip`),
  );
  if (version === "1.0.4") response.writeHead(404).end();
  else response.end(url.endsWith(".zip") ? archive : names.map((name) => `${sum}  ${name}\n`).join(""));
});

beforeAll(async () => {
  await once(site.listen(0, "127.0.0.1"), "listening");
  vi.stubEnv("QUORUM_RELEASES_URL", `http://127.0.0.1:${(site.address() as AddressInfo).port}`);
  vi.stubEnv("XDG_CACHE_HOME", cache);
  vi.stubEnv("PATH", cache);
});

afterAll(() => {
  site.close();
  rmSync(cache, { recursive: true });
});

test("a release is downloaded once", async () => {
  const path = await obtainProgram("nomad", "1.0.2");
  expect(readFileSync(path, "utf8")).toBe("program");
  expect(await obtainProgram("nomad", "1.0.2")).toBe(path);
  expect(requests).toHaveLength(2);
});

test("an archive that fails its checksum is never installed", async () => {
  await expect(obtainProgram("nomad", "1.0.3")).rejects.toThrow("fails its checksum");
  await expect(obtainProgram("nomad", "1.0.3")).rejects.toThrow("fails its checksum");
});

test("a release that does not exist names the argument", async () => {
  await expect(obtainProgram("nomad", "1.0.4")).rejects.toThrow(
    /^version is 1.0.4, but .* 404.*check the number/,
  );
});
