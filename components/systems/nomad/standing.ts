/** What Nomad's record of one client means for a rollout. */
import { ApiError } from "../../model/errors";
import type { AgentStatus } from "../../model/worker";
import type { Call } from "../hashicorp/api";

export interface Node {
  ID: string;
  Name: string;
  Version?: string;
  Status: string;
  Drain: boolean;
  SchedulingEligibility: string;
  LastDrain?: { Meta?: Record<string, string> | null } | null;
}

interface Allocation {
  ID: string;
  Name: string;
  JobType: string;
}

export interface Knowledge {
  /** Whether it has the mark of a rollout's cordon. Absent if it cannot take one. */
  mark?: boolean;
  /** Whether the token may read allocations in every namespace. */
  seesAll: boolean;
}

/** Marks the drains that a rollout started, so that a worker that an operator drained is left alone. */
export const DRAIN_MARK = "pulumi-quorum";

/** A page of allocations must fit in one reply through Run Command. */
const PAGE = 10;

export function query(path: string, filter: string, more: Record<string, string>): string {
  return `${path}?${new URLSearchParams({ filter, ...more })}`;
}

export async function agentStatus(
  call: Call,
  node: Node,
  { mark, seesAll }: Knowledge,
): Promise<AgentStatus> {
  const { ID, Name, Status, Drain, SchedulingEligibility, LastDrain } = node;
  // A disconnected client is expected back, with its allocations still running.
  const base = { name: Name, alive: Status === "ready" || Status === "disconnected" };
  // Its allocations are lost already, so it has nothing to hand over.
  const lost = Status === "down";
  const leaving = LastDrain?.Meta?.[DRAIN_MARK] !== undefined;
  if (!Drain && SchedulingEligibility === "eligible") {
    // Under a cordon, an earlier drain that an operator undid would look like one that is under way.
    const cordoned = mark === undefined || leaving ? undefined : false;
    return lost ? base : { ...base, duty: "serving", cordoned };
  }
  if (lost) return { ...base, leaving };
  if (!Drain && !leaving && mark) return { ...base, duty: "serving", cordoned: true };
  const left = await allocationsOn(call, ID, seesAll);
  if (Drain) return { ...base, leaving, duty: "draining", holdup: await holdup(call, ID, left) };
  if (!leaving) return { ...base, leaving, duty: left.length === 0 && seesAll ? "idle" : "serving" };
  // Older servers end a drain once they have told the last allocations to stop.
  return left.length === 0
    ? { ...base, leaving, duty: "idle" }
    : { ...base, leaving, duty: "draining", holdup: `${describe(left)} to stop` };
}

function allocationsOn(call: Call, id: string, seesAll: boolean): Promise<Allocation[]> {
  const filter = `NodeID == "${id}" and (ClientStatus == "running" or ClientStatus == "pending")`;
  const more = { namespace: "*", per_page: String(PAGE), task_states: "false" };
  return call<Allocation[]>("GET", query("/v1/allocations", filter, more)).catch((error) =>
    !seesAll && error instanceof ApiError && error.status === 403 ? [] : Promise.reject(error),
  );
}

async function holdup(call: Call, id: string, left: Allocation[]): Promise<string> {
  const node = await call<{ DrainStrategy?: { ForceDeadline: string } | null }>("GET", `/v1/node/${id}`);
  // A drain without a deadline has the year 1 there.
  const deadline = Date.parse(node.DrainStrategy?.ForceDeadline ?? "");
  const time = deadline > 0 ? new Date(deadline).toISOString().replace(/T(.{8}).*/, " $1 UTC") : undefined;
  return `${describe(left)} to move, ${time ? `by ${time} at the latest` : "with no deadline"}`;
}

/** System jobs go last, so they hold up nothing while another is left. */
function describe(left: Allocation[]): string {
  const first = left.find(({ JobType }) => !JobType.startsWith("sys")) ?? left[0];
  if (!first) return "its allocations";
  const more = `${left.length === PAGE ? "at least " : ""}${left.length - 1} more`;
  return `allocation ${first.ID.slice(0, 8)} (${first.Name})${left.length > 1 ? ` and ${more}` : ""}`;
}
