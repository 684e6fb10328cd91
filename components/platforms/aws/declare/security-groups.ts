/** Who may reach whom. */
import * as aws from "@pulumi/aws";
import * as pulumi from "@pulumi/pulumi";
import type { ClusterContext } from "../../../declare/platform";
import { joinPort, type Port } from "../../../model/profile";
import { COMPANION_PORT, networkOf } from "./network";
import { child, portNamed, type Scope } from "./scope";

export interface SecurityGroups {
  serverSecurityGroup: aws.ec2.SecurityGroup;
  /** For instances that run client agents. Node pools join it. */
  clientSecurityGroup: aws.ec2.SecurityGroup;
  loadBalancerSecurityGroup: aws.ec2.SecurityGroup;
}

interface Opening {
  protocol: string;
  fromPort: number;
  toPort: number;
  description: string;
}

export function openings(ports: Port[]): Opening[] {
  return ports.flatMap(({ name, number, udp }) =>
    (udp ? ["tcp", "udp"] : ["tcp"]).map((protocol) => ({
      protocol,
      fromPort: number,
      toPort: number,
      description: name,
    })),
  );
}

export function sources(
  callers: string[],
  ...groups: pulumi.Input<string>[]
): Pick<aws.types.input.ec2.SecurityGroupIngress, "cidrBlocks" | "prefixListIds" | "securityGroups"> {
  return {
    cidrBlocks: callers.filter((caller) => caller.includes("/")),
    prefixListIds: callers.filter((caller) => caller.startsWith("pl-")),
    securityGroups: [...groups, ...callers.filter((caller) => caller.startsWith("sg-"))],
  };
}

/**
 * The servers' group refers to the other two, so their rules that refer back are resources of their own.
 * The rest are inline, where a list of callers can change without one rule colliding with another.
 */
export function declareSecurityGroups(
  scope: Scope<ClusterContext>,
): SecurityGroups & Record<string, pulumi.Resource> {
  const { cluster, settings, group, tags } = scope;
  const ports = cluster.system.ports(cluster.tls);
  const api = [portNamed(cluster, "api")];
  const forAgents = ports.filter((port) => port.audience !== "servers");
  // Agents that join the gossip pool are also called on that port, by servers and by each other.
  const sharedGossip = forAgents.filter((port) => port.name === joinPort(ports));
  const common = (role: string): aws.ec2.SecurityGroupArgs => ({
    name: group.apply((name) => `${name}-${role}`),
    description: `${cluster.system.name} ${role}`,
    vpcId: settings.vpcId,
    tags,
  });

  const clients = child(
    scope,
    "clientSecurityGroup",
    aws.ec2.SecurityGroup,
    `${cluster.name}-clients`,
    common("clients"),
  );
  const balancer = child(
    scope,
    "loadBalancerSecurityGroup",
    aws.ec2.SecurityGroup,
    `${cluster.name}-load-balancer`,
    {
      ...common("load-balancer"),
      ingress: [
        ...openings(api).map((opening) =>
          settings.callers.apply((callers) => ({ ...opening, ...sources(callers, clients.id) })),
        ),
        ...[cluster.companionNetwork ?? []].flat().map((network) => ({
          protocol: "tcp",
          fromPort: COMPANION_PORT,
          toPort: COMPANION_PORT,
          description: "signing keys",
          securityGroups: [network.apply((data) => networkOf(data).serverSecurityGroupId)],
        })),
      ],
    },
  );
  const servers = child(scope, "serverSecurityGroup", aws.ec2.SecurityGroup, `${cluster.name}-servers`, {
    ...common("servers"),
    ingress: ports.flatMap((port) =>
      openings([port]).map((opening) =>
        pulumi.all([settings.callers, settings.peers]).apply(([callers, peers]) => ({
          ...opening,
          self: true,
          ...sources(
            port.audience === "callers" ? callers : peers,
            ...(forAgents.includes(port) ? [clients.id] : []),
            ...(port.name === "api" ? [balancer.id] : []),
          ),
        })),
      ),
    ),
    egress: [
      ...ports.flatMap((port) =>
        openings([port]).map((opening) =>
          settings.peers.apply((peers) => ({
            ...opening,
            self: true,
            ...sources(
              port.audience === "callers" ? [] : peers,
              ...(sharedGossip.includes(port) ? [clients.id] : []),
            ),
          })),
        ),
      ),
      {
        protocol: "tcp",
        fromPort: 443,
        toPort: 443,
        cidrBlocks: ["0.0.0.0/0"],
        description: "AWS and releases",
      },
    ],
  });

  const rules: Record<string, pulumi.Resource> = {};
  const groups = { servers, clients, "load-balancer": balancer };
  type Role = keyof typeof groups;
  const allow = (owner: Role, direction: "from" | "to", peer: Role, allowed: Port[]): void => {
    for (const opening of openings(allowed)) {
      const key = `${owner}-${direction}-${peer}-${opening.description}-${opening.protocol}`;
      rules[key] = child(scope, "securityGroupRule", aws.ec2.SecurityGroupRule, `${cluster.name}-${key}`, {
        ...opening,
        type: direction === "from" ? "ingress" : "egress",
        securityGroupId: groups[owner].id,
        ...(owner === peer ? { self: true } : { sourceSecurityGroupId: groups[peer].id }),
      });
    }
  };
  allow("load-balancer", "to", "servers", api);
  allow("clients", "to", "load-balancer", api);
  allow("clients", "to", "servers", forAgents);
  allow("clients", "to", "clients", sharedGossip);
  allow("clients", "from", "clients", sharedGossip);
  allow("clients", "from", "servers", sharedGossip);
  return {
    ...rules,
    serverSecurityGroup: servers,
    clientSecurityGroup: clients,
    loadBalancerSecurityGroup: balancer,
  };
}
