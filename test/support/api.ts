/** A user's view of a Consul or Nomad cluster. It shares no code with the product's own client. */
import { writeFile } from "node:fs/promises";
import { Agent, request } from "undici";

export type SystemName = "consul" | "nomad";

export class Api {
  private readonly agent: Agent;

  /** `serverName` is needed only where the certificate does not cover the address. */
  constructor(
    readonly system: SystemName,
    readonly access: { token: string; caCertificate: string; serverName?: string },
  ) {
    this.agent = new Agent({ connect: { ca: access.caCertificate || undefined, timeout: 3000 } });
  }

  async call(...args: Parameters<Api["send"]>) {
    const text = await (await this.send(...args)).text();
    return text === "" ? undefined : JSON.parse(text);
  }

  async text(address: string, path: string, token?: string) {
    return (await this.send(address, "GET", path, undefined, token)).text();
  }

  async saveSnapshot(address: string, file: string, query = "") {
    const path = this.system === "consul" ? "/v1/snapshot" : "/v1/operator/snapshot";
    await writeFile(file, await this.send(address, "GET", path + query));
  }

  private async send(
    address: string,
    method: "GET" | "PUT" | "POST" | "DELETE",
    path: string,
    body?: unknown,
    token = this.access.token,
  ) {
    const options = {
      method,
      dispatcher: this.agent,
      servername: this.access.serverName,
      headers: token ? { [`X-${this.system}-Token`]: token } : {},
      body: body === undefined ? undefined : JSON.stringify(body),
      signal: AbortSignal.timeout(15_000),
    };
    const reply = await request(address + path, options);
    if (reply.statusCode !== 200) throw new Error(`${reply.statusCode} ${await reply.body.text()}`);
    return reply.body;
  }

  /** This member's own copy of the Raft configuration. */
  async peers(address: string): Promise<{ ID: string; Node: string; Voter: boolean; Leader: boolean }[]> {
    return (await this.call(address, "GET", "/v1/operator/raft/configuration?stale")).Servers;
  }

  /** One Raft write. Nomad gets a namespace, which every version since 1.0 has. */
  write(address: string, key: string) {
    return this.system === "consul"
      ? this.call(address, "PUT", `/v1/kv/${key}`, key)
      : this.call(address, "PUT", "/v1/namespace", { Name: key });
  }

  async keys(address: string): Promise<string[]> {
    if (this.system === "consul") return this.call(address, "GET", "/v1/kv/?keys&consistent");
    return (await this.call(address, "GET", "/v1/namespaces")).map((namespace: any) => namespace.Name);
  }

  close() {
    return this.agent.destroy();
  }
}
