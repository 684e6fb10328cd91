/** The stable address: an internal network load balancer that passes TLS through to the members. */
import * as aws from "@pulumi/aws";
import * as pulumi from "@pulumi/pulumi";
import type { ClusterContext } from "../../../declare/platform";
import { COMPANION_PORT } from "./network";
import { adjust, child, portNamed, type Scope } from "./scope";

export interface Balancing {
  nodes: { loadBalancer: aws.lb.LoadBalancer; targetGroup: aws.lb.TargetGroup; listener: aws.lb.Listener };
  /** `Template.loadBalancerArn`. Absent if a transform gives it subnets of its own. */
  followingArn?: pulumi.Output<string>;
}

export function declareLoadBalancer(
  scope: Scope<ClusterContext>,
  subnetIds: pulumi.Input<string[]>,
  securityGroup: aws.ec2.SecurityGroup,
): Balancing {
  const { cluster, settings, tags } = scope;
  const port = portNamed(cluster, "api").number;
  const [args, opts] = adjust<aws.lb.LoadBalancerArgs>(scope, "loadBalancer", {
    namePrefix: "quorum",
    loadBalancerType: "network",
    internal: true,
    subnets: subnetIds,
    securityGroups: [securityGroup.id],
    enableCrossZoneLoadBalancing: true,
    tags,
  });
  const follows = args.subnets === subnetIds;
  const loadBalancer = new aws.lb.LoadBalancer(
    `${cluster.name}-api`,
    args,
    pulumi.mergeOptions(opts, follows ? { ignoreChanges: ["subnets"] } : {}),
  );
  const targetGroup = child(scope, "targetGroup", aws.lb.TargetGroup, `${cluster.name}-api`, {
    namePrefix: "quorum",
    vpcId: settings.vpcId,
    protocol: "TCP",
    port,
    // A load balancer may go on sending new connections for this long.
    deregistrationDelay: 120,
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
  const keys = cluster.companionNetwork && { keysListener: listen("keys", COMPANION_PORT) };
  return {
    nodes: { loadBalancer, targetGroup, listener, ...keys },
    followingArn: follows ? loadBalancer.arn : undefined,
  };
}
