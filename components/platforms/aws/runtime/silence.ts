/** Whether a call that failed says something about its member, or only about the way to it. */
import { once } from "node:events";
import { connect } from "node:net";
import { BlindError, messageOf, rethrowIfBlind } from "../../../model/errors";
import type { Machine } from "../../../model/machine";
import type { Host } from "./host";
import type { InstanceGroup } from "./instance-group";
import { isHealthy } from "./targets";

const CONNECT_MS = 2000;

/** Whether a packet gets there and back. A refused connection proves that too. */
async function isRoutable(host: string, port: number): Promise<boolean> {
  const socket = connect(port, host);
  return once(socket, "connect", { signal: AbortSignal.timeout(CONNECT_MS) })
    .then(
      () => true,
      (error) => error.code === "ECONNREFUSED",
    )
    .finally(() => socket.destroy());
}

/** After a direct call: throws if the server listens, and this machine is kept from it. */
export async function requireRoute(
  { name, address }: Machine,
  host: Host,
  witness: () => Promise<void>,
): Promise<void> {
  const { hostname, port } = new URL(address);
  if (await isRoutable(hostname, Number(port))) return;
  const advice = `this machine has no way to ${name} at ${hostname}:${port}; check its route and callers, or use access: "ssm"`;
  const listening = await host.listens(hostname, Number(port)).catch(async (error) => {
    // It may only be booting, so this is tried again even after a denial.
    if (error instanceof BlindError) throw new BlindError(`${advice} (${error.message})`, { cause: error });
    await witness();
    return false;
  });
  if (listening) throw new BlindError(advice);
}

/** After a call that never reached its instance: throws unless the load balancer, too, gets no answer from the server. */
export async function requireUnhealthy(
  instanceGroup: InstanceGroup,
  { name }: Machine,
  { instanceId }: Host,
  failure: unknown,
): Promise<void> {
  rethrowIfBlind(failure);
  // One that this run launched is still booting, or will be reported for never having answered.
  if (instanceGroup.launches.has(instanceId)) return;
  const group = await instanceGroup.recentGroup();
  const balanced = Boolean(group.TargetGroupARNs?.length);
  if (balanced && !(await isHealthy(instanceGroup.clients, group, instanceId))) return;
  throw new BlindError(
    `${name} ${balanced ? "passes the load balancer's checks" : "may be serving"}, but cannot be asked: ` +
      `${messageOf(failure)}; check the instance's SSM agent and its way to the SSM endpoints`,
    { cause: failure },
  );
}
