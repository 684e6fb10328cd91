/** A user's view of a search cluster. It shares no code with the product's own client. */
import { Agent, request } from "undici";

export const INDEX = "docs";

export class SearchApi {
  private readonly agent: Agent;

  constructor(
    private readonly access: {
      username?: string;
      password?: string;
      caCertificate?: string;
      adminCertificate?: any;
      serverName?: string;
    },
  ) {
    const { caCertificate, adminCertificate } = access;
    const connect = {
      ca: caCertificate || undefined,
      cert: adminCertificate?.certificate,
      key: adminCertificate?.privateKey,
    };
    this.agent = new Agent({ connect });
  }

  async call(address: string, method: "GET" | "PUT" | "POST" | "DELETE", path: string, body?: object) {
    const { username, password, serverName } = this.access;
    const options = {
      method,
      dispatcher: this.agent,
      servername: serverName,
      headers: {
        "Content-Type": "application/json",
        ...(username && { Authorization: `Basic ${btoa(`${username}:${password}`)}` }),
      },
      body: body && JSON.stringify(body),
      signal: AbortSignal.timeout(70_000),
    };
    const reply = await request(address + path, options);
    const text = await reply.body.text();
    if (reply.statusCode >= 300) throw new Error(`${reply.statusCode} ${text.slice(0, 300)}`);
    return text === "" ? undefined : JSON.parse(text);
  }

  /** This node's own copy of the cluster state, with names in place of the IDs that it knows. */
  async state(address: string) {
    const state = await this.call(address, "GET", "/_cluster/state/master_node,nodes,metadata?local=true");
    const name = (id: string): string => state.nodes[id]?.name ?? id;
    const coordination = state.metadata.cluster_coordination;
    return {
      uuid: state.cluster_uuid as string,
      master: state.master_node && name(state.master_node),
      nodes: Object.keys(state.nodes).map(name).toSorted(),
      voters: (coordination.last_committed_config as string[]).map(name).toSorted(),
      excluded: (coordination.voting_config_exclusions as any[]).map((entry) => entry.node_name as string),
    };
  }

  settings(address: string) {
    return this.call(address, "GET", "/_cluster/settings?flat_settings=true");
  }

  async createIndex(address: string, settings: object = {}, name = INDEX) {
    await this.call(address, "PUT", `/${name}`, {
      settings: { number_of_shards: 3, number_of_replicas: 1, ...settings },
    });
    await this.call(address, "GET", `/_cluster/health/${name}?wait_for_status=green&timeout=60s`);
  }

  write(address: string, key: string) {
    return this.call(address, "PUT", `/${INDEX}/_doc/${key}`, {});
  }

  async keys(address: string): Promise<string[]> {
    await this.call(address, "POST", `/${INDEX}/_refresh`);
    const { hits } = await this.call(
      address,
      "GET",
      `/${INDEX}/_search?size=10000&_source=false&allow_partial_search_results=false`,
    );
    return hits.hits.map((hit: any) => hit._id);
  }

  close() {
    return this.agent.destroy();
  }
}
