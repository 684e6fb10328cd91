/** The load balancer's subnets. AWS changes them in place, where the provider would make a new load balancer and address. */
import type { Repair } from "../../../rollout/backend";
import type { Template } from "../layout";
import type { Clients } from "./clients";

type Subnets = Record<string, string>;

async function enabled({ balancing }: Clients, arn: string): Promise<Subnets> {
  const { LoadBalancers: [balancer] = [] } = await balancing.describeLoadBalancers({
    LoadBalancerArns: [arn],
  });
  return Object.fromEntries(
    (balancer?.AvailabilityZones ?? []).map(({ ZoneName = "", SubnetId = "" }) => [ZoneName, SubnetId]),
  );
}

async function enable({ balancing }: Clients, LoadBalancerArn: string, subnets: Subnets): Promise<void> {
  await balancing.setSubnets({ LoadBalancerArn, Subnets: Object.values(subnets) });
}

/** Before a rollout: a member in a zone that the load balancer lacks would get no calls. */
export async function zoneAdditions(clients: Clients, template: Template | undefined): Promise<Repair[]> {
  const { loadBalancerArn: arn, subnets = {} } = template ?? {};
  if (!arn) return [];
  const present = await enabled(clients, arn);
  const missing = Object.keys(subnets).filter((zone) => !present[zone]);
  const description = `add ${missing.join(", ")} to the load balancer`;
  return missing.length > 0
    ? [{ description, run: () => enable(clients, arn, { ...subnets, ...present }) }]
    : [];
}

/** After one: the earlier subnets go, one at a time. A zone must lose its subnet before it takes another. */
export async function dropEarlierSubnets(clients: Clients, template: Template | undefined): Promise<void> {
  const { loadBalancerArn: arn, subnets = {} } = template ?? {};
  if (!arn) return;
  const present = await enabled(clients, arn);
  for (const zone of new Set([...Object.keys(subnets), ...Object.keys(present)])) {
    const wanted = subnets[zone];
    if (present[zone] === wanted) continue;
    if (present[zone]) {
      delete present[zone];
      await enable(clients, arn, present);
    }
    if (wanted) await enable(clients, arn, Object.assign(present, { [zone]: wanted }));
  }
}
