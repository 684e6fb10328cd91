/** The name by which callers reach the servers: the load balancer's or, without one, the user's own. */
import type * as aws from "@pulumi/aws";
import * as pulumi from "@pulumi/pulumi";
import type { ClusterContext } from "../../../declare/platform";
import { refuse, refuseLate } from "../../../declare/refusals";
import type { Location } from "../layout";
import { declareLoadBalancer } from "./load-balancer";
import type { Scope } from "./scope";

export interface Address {
  /** What the servers' certificate must cover. */
  hostnames: pulumi.Output<string[]>;
  url(port: number): pulumi.Output<string>;
  targetGroups: aws.lb.TargetGroup[];
  /** `Template.loadBalancerArn`. */
  loadBalancerArn?: pulumi.Output<string>;
  nodes: Record<string, pulumi.Resource>;
}

export function schemeOf({ tls }: ClusterContext): Location["scheme"] {
  return tls ? "https" : "http";
}

function ownName({ cluster, settings }: Scope<ClusterContext>): pulumi.Output<string> {
  const needed =
    "loadBalancer is false, but Consul's servers fetch Nomad's signing keys through it; remove that, or consul";
  refuse(cluster.companionNetwork ? [needed] : [], cluster.parent);
  return settings.hostnames.apply(async (names) => {
    const name = names.find((each) => !each.startsWith("*"));
    const problem =
      "loadBalancer is false, so address needs a name that outlasts the members; give one in hostnames";
    await refuseLate(name ? [] : [problem], cluster.parent);
    return name ?? "";
  });
}

export function declareAddress(
  scope: Scope<ClusterContext>,
  subnetIds: pulumi.Input<string[]>,
  securityGroup: aws.ec2.SecurityGroup | undefined,
): Address {
  const balancing = securityGroup && declareLoadBalancer(scope, subnetIds, securityGroup);
  const host = balancing?.nodes.loadBalancer.dnsName ?? ownName(scope);
  return {
    hostnames: pulumi.all([host, scope.settings.hostnames]).apply(([first, others]) => [first, ...others]),
    url: (port) => pulumi.interpolate`${schemeOf(scope.cluster)}://${host}:${port}`,
    targetGroups: balancing ? [balancing.nodes.targetGroup] : [],
    loadBalancerArn: balancing?.followingArn,
    nodes: { ...balancing?.nodes },
  };
}
