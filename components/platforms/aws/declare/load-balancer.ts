/** The stable address: an internal network load balancer that passes TLS through to the members. */
import * as aws from "@pulumi/aws";
import type * as pulumi from "@pulumi/pulumi";
import type { ClusterContext } from "../../../declare/platform";
import { COMPANION_PORT } from "./network";
import { child, portNamed, type Scope } from "./scope";

export interface Balancing {
  loadBalancer: aws.lb.LoadBalancer;
  targetGroup: aws.lb.TargetGroup;
  listener: aws.lb.Listener;
}

export function declareLoadBalancer(
  scope: Scope<ClusterContext>,
  subnetIds: pulumi.Input<string[]>,
  securityGroup: aws.ec2.SecurityGroup,
): Balancing {
  const { cluster, settings, tags } = scope;
  const port = portNamed(cluster, "api").number;
  const loadBalancer = child(scope, "loadBalancer", aws.lb.LoadBalancer, `${cluster.name}-api`, {
    namePrefix: "quorum",
    loadBalancerType: "network",
    internal: true,
    subnets: subnetIds,
    securityGroups: [securityGroup.id],
    enableCrossZoneLoadBalancing: true,
    tags,
  });
  const targetGroup = child(scope, "targetGroup", aws.lb.TargetGroup, `${cluster.name}-api`, {
    namePrefix: "quorum",
    vpcId: settings.vpcId,
    protocol: "TCP",
    port,
    deregistrationDelay: 30,
    connectionTermination: true,
    healthCheck: {
      ...(cluster.system.readyPath === undefined
        ? { protocol: "TCP" }
        : { protocol: cluster.tls ? "HTTPS" : "HTTP", path: cluster.system.readyPath, matcher: "200-299" }),
      interval: 5,
      timeout: 4,
      healthyThreshold: 2,
      unhealthyThreshold: 2,
    },
    tags,
  });
  const listen = (suffix: string, number: number): aws.lb.Listener =>
    child(
      scope,
      "listener",
      aws.lb.Listener,
      `${cluster.name}-${suffix}`,
      {
        loadBalancerArn: loadBalancer.arn,
        protocol: "TCP",
        port: number,
        defaultActions: [{ type: "forward", targetGroupArn: targetGroup.arn }],
        tags,
      }, // A target group serves one load balancer at a time.
      { deleteBeforeReplace: true },
    );
  const listener = listen("api", port);
  return {
    loadBalancer,
    targetGroup,
    listener,
    ...(cluster.companionNetwork && { keysListener: listen("keys", COMPANION_PORT) }),
  };
}
