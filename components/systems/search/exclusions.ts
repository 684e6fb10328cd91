/** The list of nodes that must not vote. It can only be added to, or cleared as a whole. */
import type { Peer } from "../../model/observation";
import type { Call } from "./api";
import type { Exclusion } from "./status";

const PATH = "/_cluster/voting_config_exclusions";

/** Stands for the name or the ID of a node that was not there when it was excluded. */
const ABSENT = "_absent_";

/** The call returns once the voter is out. The planner does not rely on that, so it need not wait long. */
const WAIT = "timeout=10s";

export class VotingExclusions {
  /** `byQuery` says whether the master knows the form with `node_names` and `node_ids`. */
  constructor(
    private readonly call: Call,
    private readonly entries: Exclusion[],
    private readonly owns: (name: string) => boolean,
    private readonly byQuery: boolean,
  ) {}

  /** Those that a rollout could have made. */
  get ours(): string[] {
    return this.entries
      .filter((entry) => !this.isUsers(entry))
      .map(({ node_id, node_name }) => (node_name === ABSENT ? node_id : node_name));
  }

  has(id: string, name: string | undefined): boolean {
    return this.entries.some(({ node_id, node_name }) => node_id === id || node_name === name);
  }

  /** A departed voter's name no longer leads to its ID, so excluding it by name would leave it its vote. */
  async add({ id, name, connected }: Peer): Promise<unknown> {
    if (this.byQuery) return this.post(connected ? "node_names" : "node_ids", name);
    if (connected) return this.call("POST", `${PATH}/${encodeURIComponent(name)}?${WAIT}`);
    throw new Error(
      `before 7.8, Elasticsearch cannot exclude the absent voter ${id}; ` +
        "set cluster.auto_shrink_voting_configuration to true",
    );
  }

  /** It does not wait for the nodes to leave, since after a revert they never will. */
  async clear(): Promise<void> {
    if (this.ours.length === 0) return;
    await this.call("DELETE", `${PATH}?wait_for_removal=false`);
    const kept = this.entries.filter((entry) => this.isUsers(entry)).map(({ node_name }) => node_name);
    if (kept.length > 0 && this.byQuery) await this.post("node_names", kept.join(","));
  }

  private isUsers({ node_name }: Exclusion): boolean {
    return node_name !== ABSENT && !this.owns(node_name);
  }

  private post(parameter: string, value: string): Promise<unknown> {
    return this.call("POST", `${PATH}?${parameter}=${encodeURIComponent(value)}&${WAIT}`);
  }
}
