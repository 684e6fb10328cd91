/** The rollout must read a kubeconfig as the Pulumi provider does. */
import { mkdtempSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { KubeConfig } from "@kubernetes/client-node";
import fc from "fast-check";
import { afterAll, afterEach, expect, test, vi } from "vitest";
import { findHome } from "../../../../components/platforms/kubernetes/runtime/home";
import { loadConfig } from "../../../../components/platforms/kubernetes/runtime/kubeconfig";
import { proxyFor } from "../../../../components/rollout/proxy";

const folder = mkdtempSync(join(tmpdir(), "quorum-"));
afterAll(() => rmSync(folder, { recursive: true }));
afterEach(() => void vi.unstubAllEnvs());

function file(name: string, content: object | string) {
  writeFileSync(join(folder, name), typeof content === "string" ? content : JSON.stringify(content), {
    mode: 0o755,
  });
  return join(folder, name);
}

const config = (name: string, user: object = { token: name }) => ({
  "current-context": name,
  contexts: [{ name, context: { cluster: "shared", user: "shared" } }],
  clusters: [
    { name: "shared", cluster: { server: `https://${name}.example.com` } },
    { name, cluster: { server: `https://own.${name}.example.com` } },
  ],
  users: [{ name: "shared", user }],
});

const load = (place: object = {}) => loadConfig(new KubeConfig(), place);

async function authorization(loaded: KubeConfig) {
  const options: any = {};
  await loaded.applyToHTTPSOptions(options);
  return options.headers.Authorization;
}

test("of several files the first wins, a name may be in two, and one may be missing or empty", async () => {
  const files = [join(folder, "missing"), file("empty", ""), file("a", config("a")), file("b", config("b"))];
  vi.stubEnv("KUBECONFIG", files.join(":"));
  expect([load().getCurrentContext(), await authorization(load())]).toEqual(["a", "Bearer a"]);
  expect(load({ context: "b" }).getCurrentCluster()?.server).toBe("https://a.example.com");
  expect(load({ cluster: "b" }).getCurrentCluster()?.server).toBe("https://own.b.example.com");
  expect(() => load({ cluster: "c" })).toThrow('kubeconfig has no server for the cluster "c"');
});

test("a tokenFile is found beside its kubeconfig, and read afresh", async () => {
  file("token", "first\r\n");
  const loaded = load({ kubeconfig: file("with-token", config("a", { tokenFile: "token" })) });
  expect(await authorization(loaded)).toBe("Bearer first");
  file("token", "second");
  expect(await authorization(loaded)).toBe("Bearer second");
});

test("an exec plugin is told what it is asked for, and runs again only once its answer has run out", async () => {
  const plugin = (name: string, status: object) => {
    file(name, `#!/bin/sh\necho "$KUBERNETES_EXEC_INFO" >>"$0.log"\necho '${JSON.stringify({ status })}'`);
    const exec = {
      apiVersion: "client.authentication.k8s.io/v1",
      command: `./${name}`,
      args: null,
      env: null,
    };
    return { kubeconfig: file(`with-${name}`, config("a", { exec })) };
  };
  const runs = (name: string) =>
    readFileSync(join(folder, `${name}.log`), "utf8")
      .trim()
      .split("\n");
  const undated = plugin("undated", { token: "t" });
  const expired = plugin("expired", { token: "t", expirationTimestamp: "2020-01-01T00:00:00Z" });
  for (const place of [undated, undated, expired, expired])
    expect(await authorization(load(place))).toBe("Bearer t");
  expect(runs("undated").map((line) => JSON.parse(line))).toEqual([
    { apiVersion: "client.authentication.k8s.io/v1", kind: "ExecCredential", spec: { interactive: false } },
  ]);
  expect(runs("expired")).toHaveLength(2);
});

test("a plugin that fails says why, and one that prints something else is not quoted", async () => {
  const using = (script: string, name: string) =>
    authorization(
      load({
        kubeconfig: JSON.stringify(config("a", { exec: { command: file(name, `#!/bin/sh\n${script}`) } })),
      }),
    );
  await expect(using("echo log in first >&2; exit 1", "failing")).rejects.toThrow(/failed: log in first$/);
  await expect(using("echo hunter2", "chatty")).rejects.toThrow(/printed no ExecCredential$/);
});

test("the proxy comes from the environment, unless the kubeconfig names one", () => {
  vi.stubEnv("HTTPS_PROXY", "bastion:3128");
  vi.stubEnv("NO_PROXY", "other.example.com");
  const given = config("a");
  expect(load({ kubeconfig: JSON.stringify(given) }).getCurrentCluster()?.proxyUrl).toBe(
    "http://bastion:3128",
  );
  Object.assign(given.clusters[0].cluster, { "proxy-url": "socks5://own:1080" });
  expect(load({ kubeconfig: JSON.stringify(given) }).getCurrentCluster()?.proxyUrl).toBe("socks5://own:1080");
});

test.for([
  ["https://api.eks.example.com", "example.com", false],
  ["https://example.com", ".example.com", true],
  ["https://notexample.com", "example.com", true],
  ["https://API.example.com", "a, *.Example.com", false],
  ["https://example.com:6443", "example.com:443", true],
  ["https://example.com", "example.com:443", false],
  ["https://10.1.2.3:6443", "10.0.0.0/8", false],
  ["https://11.1.2.3:6443", "10.0.0.0/8,10.0.0.0/99,", true],
  ["https://[fd00::1]", "fd00::/8", false],
  ["https://127.0.0.1:6443", "", false],
  ["https://example.com", "*", false],
] as const)("%s with no_proxy %j goes by proxy: %s", ([server, no_proxy, proxied]) => {
  expect(proxyFor(server, { https_proxy: "http://proxy", no_proxy })).toBe(
    proxied ? "http://proxy" : undefined,
  );
});

test("no text in NO_PROXY is an error", () => {
  const rule = fc.oneof(
    fc.string(),
    fc.tuple(fc.oneof(fc.ipV4(), fc.ipV6()), fc.string()).map((parts) => parts.join("/")),
  );
  const property = fc.property(rule, (NO_PROXY) => {
    expect(["http://proxy", undefined]).toContain(
      proxyFor("https://10.0.0.1", { HTTPS_PROXY: "proxy", NO_PROXY }),
    );
  });
  fc.assert(property, { seed: 1 });
});

test("a Kubernetes cluster stays the same through a new CA or a new namespace, but not through both", async () => {
  const copy = (uid: string, ca: string) => ({ metadata: { uid }, data: { "ca.crt": ca } });
  const find = (home: string, copies: Record<string, any>) =>
    findHome({ home, namespace: "own", name: "consul" }, "here", async (namespace) => copies[namespace]);
  const home = await find("", { own: copy("1", "CA") });
  expect(await find(home, { own: copy("1", "CA") })).toBe(home);
  for (const own of [copy("2", "CA"), copy("1", "next CA")]) expect(await find(home, { own })).not.toBe(home);
  expect(await find(home, { default: copy("3", "CA") })).toBe("");
  for (const copies of [{ own: copy("2", "other") }, { default: copy("3", "other") }, {}])
    await expect(find(home, copies)).rejects.toThrow("is another Kubernetes cluster");
});
