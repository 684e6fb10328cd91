/** The members' places in the group's target groups. */
import type { AutoScalingGroup } from "@aws-sdk/client-auto-scaling";
import type { Repair } from "../../../rollout/backend";
import { outputFor } from "../../../rollout/output";
import { eventually } from "../../../rollout/retry";
import type { Clients } from "./clients";

/** A load balancer takes minutes to start and to stop using a target. */
const CHANGE_MS = 900_000;
const MAX_PAUSE_MS = 15_000;

/** How long a target may go on failing its checks before the rollout stops waiting for it. */
const UNHEALTHY_MS = 30_000;

async function targetStates({ balancing }: Clients, TargetGroupArn: string): Promise<Map<string, string>> {
  const { TargetHealthDescriptions = [] } = await balancing.describeTargetHealth({ TargetGroupArn });
  return new Map(
    TargetHealthDescriptions.map(({ Target, TargetHealth }) => [Target?.Id ?? "", TargetHealth?.State ?? ""]),
  );
}

export async function isHealthy(clients: Clients, group: AutoScalingGroup, id: string): Promise<boolean> {
  const states = await Promise.all((group.TargetGroupARNs ?? []).map((arn) => targetStates(clients, arn)));
  return states.some((byId) => byId.get(id) === "healthy");
}

/** A newcomer votes sooner than a load balancer starts to use it. `states` is a first look. */
async function awaitHealthy(
  clients: Clients,
  arn: string,
  ids: string[],
  states?: Map<string, string>,
): Promise<void> {
  let failingSince = Infinity;
  const look = async (): Promise<string[] | false> => {
    const now = states ?? (await targetStates(clients, arn));
    states = undefined;
    if (ids.some((id) => (now.get(id) ?? "initial") === "initial")) return false;
    const failing = ids.filter((id) => now.get(id) === "unhealthy");
    failingSince = Math.min(failingSince, Date.now());
    return (failing.length === 0 || Date.now() - failingSince > UNHEALTHY_MS) && failing;
  };
  const failing = await eventually(
    "the load balancer to take on every member",
    look,
    CHANGE_MS,
    MAX_PAUSE_MS,
  );
  if (failing.length > 0) outputFor().warn(`the load balancer's checks fail on ${failing.join(", ")}`);
}

/** Resolves once the group's load balancers use these instances, or have given up on them. */
export async function awaitServing(clients: Clients, group: AutoScalingGroup, ids: string[]): Promise<void> {
  await Promise.all((group.TargetGroupARNs ?? []).map((arn) => awaitHealthy(clients, arn, ids)));
}

/** Stops new calls to an instance and waits for the open ones. Says whether it was still a target. */
export async function withdraw(clients: Clients, group: AutoScalingGroup, id: string): Promise<boolean> {
  const waited = await Promise.all(
    (group.TargetGroupARNs ?? []).map(async (TargetGroupArn) => {
      const gone = (states: Map<string, string>): boolean => (states.get(id) ?? "unused") === "unused";
      const states = await targetStates(clients, TargetGroupArn);
      if (gone(states)) return false;
      if (!states.get(id)?.endsWith("draining")) {
        const others = [...states.keys()].filter(
          (other) => other !== id && !states.get(other)?.endsWith("draining"),
        );
        // One that serves nobody needs no successor first.
        if (states.get(id) === "healthy") await awaitHealthy(clients, TargetGroupArn, others, states);
        await clients.balancing.deregisterTargets({ TargetGroupArn, Targets: [{ Id: id }] });
      }
      const drained = async (): Promise<boolean> => gone(await targetStates(clients, TargetGroupArn));
      await eventually(`the load balancer to drain ${id}`, drained, CHANGE_MS, MAX_PAUSE_MS);
      return true;
    }),
  );
  return waited.includes(true);
}

/** Puts back the members that a rollout withdrew and then did not retire. */
export async function restorations(clients: Clients, group: AutoScalingGroup): Promise<Repair[]> {
  const serving = (group.Instances ?? []).filter(({ LifecycleState }) => LifecycleState === "InService");
  const repairs = (group.TargetGroupARNs ?? []).map(async (TargetGroupArn) => {
    const states = await targetStates(clients, TargetGroupArn);
    return serving
      .filter(({ InstanceId = "" }) => (states.get(InstanceId) ?? "draining").endsWith("draining"))
      .map(({ InstanceId: Id }) => ({
        description: `put ${Id} back behind the load balancer`,
        run: async () =>
          void (await clients.balancing.registerTargets({ TargetGroupArn, Targets: [{ Id }] })),
      }));
  });
  return (await Promise.all(repairs)).flat();
}
