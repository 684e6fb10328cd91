/** Nomad's record of a pool's clients. */
import type { Gateway } from "../../quorum/gateway";
import type { Finding, Registry, Standing } from "../../quorum/pool/crew";
import { quoteName } from "../../rules/partition";
import { ApiError, type Call, callThrough } from "../raft/api";
import { POOL_META } from "./profile";

export interface NomadRegistrySettings {
  /** Each client's name starts with it, and a dash. */
  group: string;
  /** Absent before Nomad had node pools. */
  nodePool?: string;
  /** Whether each client has a Consul agent. */
  consul: boolean;
  /** The admin partition that each client must detect. */
  partition?: string;
}

interface Node {
  ID: string;
  Name: string;
  Status: string;
  Drain: boolean;
  SchedulingEligibility: string;
  LastDrain?: { Meta?: Record<string, string> | null } | null;
}

/** Marks the drains that a rollout started, so that a worker that an operator drained is left alone. */
const DRAIN_MARK = "pulumi-quorum";

/** A page must fit in one reply through Run Command. */
const PAGE = 100;

function query(path: string, filter: string, more: Record<string, string>): string {
  return `${path}?${new URLSearchParams({ filter, ...more })}`;
}

export function connect(
  gateway: Gateway,
  { group, nodePool, consul, partition }: NomadRegistrySettings,
): Registry {
  const call = callThrough(gateway.request, "Nomad", "X-Nomad-Token", gateway.access.secrets.token);
  const ours = `Name matches "^${group}-"`;
  /** A client whose disk was wiped registers again under its name, so a name may have several. */
  let nodes = new Map<string, Node[]>();
  const liveNode = (name: string): Node | undefined => {
    const all = nodes.get(name);
    return all?.find(({ Status }) => Status !== "down") ?? all?.[0];
  };

  return {
    title: "Nomad",

    /** Outside the authoritative region, a client cannot make its own node pool. */
    async prepare() {
      if (nodePool === undefined) return;
      await call("GET", `/v1/node/pool/${nodePool}`).catch((error) => {
        if (!(error instanceof ApiError && error.status === 404)) throw error;
        return call("PUT", "/v1/node/pools", { body: { Name: nodePool } });
      });
    },

    async roll() {
      const found = new Map<string, Node[]>();
      for (const node of await listNodes(call, ours))
        found.set(node.Name, [...(found.get(node.Name) ?? []), node]);
      nodes = found;
      return Promise.all([...found.keys()].map((name) => standing(call, liveNode(name) as Node)));
    },

    async inspect(name): Promise<Finding> {
      const node = liveNode(name);
      if (!node || !consul) return undefined;
      const { Attributes } = await call<{ Attributes: Record<string, string> }>("GET", `/v1/node/${node.ID}`);
      // Until then, no job with a Consul service can be placed on it.
      if (!Attributes["consul.version"]) return { waiting: "find its Consul agent" };
      const detected = Attributes["consul.partition"] ?? "";
      return partition === undefined || detected === partition
        ? undefined
        : {
            fault: `shows Nomad the admin partition ${quoteName(detected)} instead of ${quoteName(partition)}`,
          };
    },

    async drain(name, deadlineSec) {
      // To Nomad, 0 means no deadline, and a negative one means at once.
      const DrainSpec = { Deadline: deadlineSec > 0 ? deadlineSec * 1e9 : -1, IgnoreSystemJobs: false };
      const body = { DrainSpec, Meta: { [DRAIN_MARK]: "retiring" } };
      await call("PUT", `/v1/node/${liveNode(name)?.ID}/drain`, { body });
    },

    async hasNeighbours() {
      const filter = [
        `not (${ours})`,
        'Status == "ready"',
        'SchedulingEligibility == "eligible"',
        ...(nodePool === undefined ? [] : [`NodePool == "${nodePool}"`]),
      ].join(" and ");
      return (await call<Node[]>("GET", query("/v1/nodes", filter, { per_page: "1" }))).length > 0;
    },

    async forget(name) {
      for (const { ID } of nodes.get(name) ?? []) await call("PUT", `/v1/node/${ID}/purge`);
    },
  };
}

/** The group of every client that a node pool launched, and that may still run. */
export async function agentGroups(call: Call): Promise<string[]> {
  const nodes = await listNodes(call, `Status != "down" and "${POOL_META}" in Meta`);
  return nodes.flatMap(({ Name }) => /^(.+-[0-9a-f]{8})-(?:i-)?[0-9a-f]+$/.exec(Name)?.[1] ?? []);
}

/** Nomad pages by ID, so each page starts with the last node of the one before. */
async function listNodes(call: Call, filter: string): Promise<Node[]> {
  const nodes: Node[] = [];
  for (let from = ""; ; from = nodes.at(-1)?.ID ?? "") {
    const page = await call<Node[]>(
      "GET",
      query("/v1/nodes", filter, { per_page: String(PAGE), next_token: from }),
    );
    nodes.push(...page.filter(({ ID }) => ID !== from));
    if (page.length < PAGE) return nodes;
  }
}

async function standing(
  call: Call,
  { ID, Name, Status, Drain, SchedulingEligibility, LastDrain }: Node,
): Promise<Standing> {
  // A disconnected client is expected back, with its allocations still running.
  const base = { name: Name, alive: Status === "ready" || Status === "disconnected" };
  if (!Drain && SchedulingEligibility === "eligible") return { ...base, duty: "serving" };
  const leaving = LastDrain?.Meta?.[DRAIN_MARK] !== undefined;
  if (Drain) return { ...base, leaving, duty: "draining" };
  const filter = `NodeID == "${ID}" and (ClientStatus == "running" or ClientStatus == "pending")`;
  const more = { namespace: "*", per_page: "1", task_states: "false" };
  const left = await call<unknown[]>("GET", query("/v1/allocations", filter, more));
  // Older servers end a drain once they have told the last allocations to stop.
  return { ...base, leaving, duty: left.length === 0 ? "idle" : leaving ? "draining" : "serving" };
}
