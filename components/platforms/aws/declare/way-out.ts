/** Whether instances, which have no public address, can reach AWS's APIs from their subnets. */
import * as aws from "@pulumi/aws";
import * as pulumi from "@pulumi/pulumi";
import { lookUp, type Scope } from "./scope";

/** Any of these may lead on to NAT, a firewall or another VPC's endpoints. */
function mayLeadOut(route: aws.types.output.ec2.GetRouteTableRoute): boolean {
  return Boolean(
    route.natGatewayId ||
    route.transitGatewayId ||
    route.networkInterfaceId ||
    route.vpcPeeringConnectionId ||
    route.coreNetworkArn ||
    route.localGatewayId ||
    route.vpcEndpointId ||
    route.gatewayId?.startsWith("vgw-"),
  );
}

async function closedSubnets(
  ids: string[],
  vpcId: string,
  region: string,
  options: pulumi.InvokeOptions,
): Promise<string[]> {
  const tables = async (name: string, value: string): Promise<string[]> =>
    (await aws.ec2.getRouteTables({ vpcId, filters: [{ name, values: [value] }] }, options)).ids;
  const isOpen = async (id: string): Promise<boolean> => {
    const routeTableId =
      (await tables("association.subnet-id", id))[0] ?? (await tables("association.main", "true"))[0];
    // A VPC that another account shares may not show its tables.
    return !routeTableId || (await aws.ec2.getRouteTable({ routeTableId }, options)).routes.some(mayLeadOut);
  };
  const open = await Promise.all(ids.map(isOpen));
  const closed = ids.filter((_, index) => !open[index]);
  if (closed.length === 0) return [];
  const filters = [
    { name: "service-name", values: [`com.amazonaws.${region}.ssm`, `com.amazonaws.${region}.ssm-fips`] },
  ];
  // The lookup fails unless exactly one endpoint matches.
  const none = await aws.ec2.getVpcEndpoint({ vpcId, filters }, options).then(
    () => false,
    (error: Error) => /no matching/i.test(error.message),
  );
  return none ? closed : [];
}

/** Gives what to refuse. Only a preview does, for an update may be making the route at this moment. What cannot be looked up passes. */
export function checkWayOut(
  scope: Scope,
  subnets: pulumi.Output<Record<string, string>>,
): pulumi.Output<string[]> {
  const { cluster, role, settings } = scope;
  const input = pulumi.all([subnets, settings.vpcId, settings.region, settings.imageId]);
  return lookUp(scope, input, async ([byZone, vpcId, region, imageId], options) => {
    const closed = await closedSubnets(Object.values(byZone), vpcId, region, options).catch(() => []);
    if (closed.length === 0) return [];
    const problem =
      `subnetIds has ${closed.join(", ")}, with no route to NAT or a transit gateway and no SSM endpoint, and ` +
      "instances get no public address; use private subnets with NAT or, if this update adds the route, run it with --skip-preview";
    // An image may bring a proxy, and a transform a public address.
    const ownWay =
      imageId ?? (role === "workers" ? settings.transform.workers : settings.transform)?.launchTemplate;
    if (pulumi.runtime.isDryRun() && !ownWay) return [problem];
    void pulumi.log.warn(problem, cluster.parent);
    return [];
  });
}
