/** Asking a member about itself, in any system. */
import { unanswered } from "../model/errors";
import type { Machine } from "../model/machine";
import type { Member } from "../model/observation";

/** A machine and its answer. */
export interface Probed<Call, Status> extends Pick<Member, "silence" | "rejection"> {
  machine: Machine;
  call: Call;
  status?: Status;
}

export async function probeMember<Call, Status>(
  machine: Machine,
  call: Call,
  ask: (call: Call, machine: Machine) => Promise<Status>,
): Promise<Probed<Call, Status>> {
  if (machine.state !== "running") return { machine, call };
  return { machine, call, ...(await ask(call, machine).then((status) => ({ status }), unanswered)) };
}
