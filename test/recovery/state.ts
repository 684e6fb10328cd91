/** Puts one of everything that a snapshot must carry into a cluster, and checks that it is there. */
import { join } from "node:path";
import { expect, vi } from "vitest";
import { Api } from "../support/api";

const JOB = {
  ID: "web",
  Datacenters: ["dc1"],
  TaskGroups: [{ Name: "web", Tasks: [{ Name: "web", Driver: "raw_exec", Config: { command: "true" } }] }],
};

/** Gives a token that can read only what was put in. */
export async function furnish(api: Api, address: string): Promise<string> {
  if (api.system === "consul") {
    await api.call(address, "PUT", "/v1/kv/app/colour", "green");
    const policy = { Name: "app", Rules: 'key_prefix "app/" { policy = "read" }' };
    const { ID } = await api.call(address, "PUT", "/v1/acl/policy", policy);
    return (await api.call(address, "PUT", "/v1/acl/token", { Policies: [{ ID }] })).SecretID;
  }
  await api.call(address, "PUT", "/v1/jobs", { Job: JOB });
  await vi.waitFor(() => api.call(address, "PUT", "/v1/var/app", { Items: { colour: "green" } }), 30_000);
  const policy = { Name: "app", Rules: 'namespace "default" { policy = "read" }' };
  await api.call(address, "PUT", "/v1/acl/policy/app", policy);
  return (await api.call(address, "PUT", "/v1/acl/token", { Type: "client", Policies: ["app"] })).SecretID;
}

/** A Nomad variable is encrypted, so reading it proves that the root key came along. */
export async function expectFurnished(api: Api, address: string, reader: string) {
  const read = (path: string, token?: string) => api.call(address, "GET", path, undefined, token);
  if (api.system === "consul") {
    expect(await read("/v1/kv/app/colour?raw", reader)).toBe("green");
  } else {
    expect(await read("/v1/job/web", reader)).toMatchObject({ ID: "web" });
    expect((await read("/v1/var/app")).Items).toEqual({ colour: "green" });
  }
  await expect(read("/v1/acl/tokens", reader)).rejects.toThrow(/^403/);
  expect((await read("/v1/acl/policies")).map((policy: any) => policy.Name)).toContain("app");
}

/** A second management token, for a writer that must outlast the admin token. */
export async function managementToken(api: Api, address: string): Promise<string> {
  const body =
    api.system === "consul" ? { Policies: [{ Name: "global-management" }] } : { Type: "management" };
  return (await api.call(address, "PUT", "/v1/acl/token", body)).SecretID;
}

export async function expectRevoked(api: Api, address: string, token: string) {
  const write = api.system === "consul" ? ["/v1/kv/x", "x"] : ["/v1/namespace", { Name: "x" }];
  await expect(api.call(address, "PUT", write[0] as string, write[1], token)).rejects.toThrow(
    /^(403|500 .*(denied|not found))/,
  );
  await expect(api.call(address, "GET", "/v1/acl/tokens", undefined, token)).rejects.toThrow(/^403/);
}

/** Takes a snapshot of the cluster with these outputs as a user would, and gives the arguments that restore it. */
export async function restoreFrom({ connection }: any, directory: string, name: string) {
  const [api, snapshot] = [new Api(connection.system, connection), join(directory, `${name}.snap`)];
  await api.saveSnapshot(connection.address, snapshot).finally(() => api.close());
  return { recover: { id: 1, from: "snapshot", snapshot } };
}

/** Each side reaches the other, and a token that the primary makes now works in the secondary. */
export async function expectFederated(primary: any, secondary: any) {
  const [first, second] = [primary, secondary].map(({ connection }) => {
    const api = new Api(connection.system, connection);
    const { datacenter, region } = connection.wiring.facts.fixed;
    const call = (method: "GET" | "PUT", path: string, body?: unknown, token?: string) =>
      api.call(connection.address, method, path, body, token);
    return {
      api,
      call,
      nodes: datacenter ? `/v1/catalog/nodes?dc=${datacenter}` : `/v1/nodes?region=${region}`,
    };
  });
  const rights =
    first.api.system === "consul"
      ? { Policies: [{ Name: "global-management" }] }
      : { Type: "management", Global: true };
  const soon = <Value>(probe: () => Promise<Value>) => vi.waitFor(probe, { timeout: 60_000, interval: 500 });
  try {
    const { SecretID, AccessorID } = await soon(() => first.call("PUT", "/v1/acl/token", rights));
    await soon(async () => {
      const replicated = await second.call("GET", "/v1/acl/tokens?stale", undefined, SecretID);
      expect(replicated.map((token: any) => token.AccessorID)).toContain(AccessorID);
    });
    await soon(() => Promise.all([first.call("GET", second.nodes), second.call("GET", first.nodes)]));
  } finally {
    await Promise.all([first.api.close(), second.api.close()]);
  }
}
