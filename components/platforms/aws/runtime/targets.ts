/** The members' places in the group's target groups. */
import type { AutoScalingGroup } from "@aws-sdk/client-auto-scaling";
import type { Repair } from "../../../rollout/backend";
import { eventually } from "../../../rollout/retry";
import type { Clients } from "./clients";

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

/** Stops new calls to an instance and waits for the open ones. Says whether it was still a target. */
export async function withdraw(clients: Clients, group: AutoScalingGroup, id: string): Promise<boolean> {
  const waited = await Promise.all(
    (group.TargetGroupARNs ?? []).map(async (TargetGroupArn) => {
      const gone = (states: Map<string, string>): boolean => (states.get(id) ?? "unused") === "unused";
      // A newcomer votes sooner than a load balancer starts to use it.
      const ready = await eventually("the load balancer to take on the new member", async () => {
        const states = await targetStates(clients, TargetGroupArn);
        return (
          (gone(states) || ![...states].some(([other, state]) => other !== id && state === "initial")) &&
          states
        );
      });
      if (gone(ready)) return false;
      if (!ready.get(id)?.endsWith("draining")) {
        await clients.balancing.deregisterTargets({ TargetGroupArn, Targets: [{ Id: id }] });
      }
      await eventually(`the load balancer to drain ${id}`, async () =>
        gone(await targetStates(clients, TargetGroupArn)),
      );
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
