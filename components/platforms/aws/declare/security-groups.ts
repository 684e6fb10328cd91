/** Who may reach whom. */
import * as aws from "@pulumi/aws";
import * as pulumi from "@pulumi/pulumi";
import type { ClusterContext } from "../../../declare/platform";
import { joinPort, type Port } from "../../../model/profile";
import { COMPANION_PORT, networkOf } from "./network";
import { checkRuleQuota } from "./rule-quota";
import { child, portNamed, type Scope } from "./scope";

export interface SecurityGroups {
  serverSecurityGroup: aws.ec2.SecurityGroup;
  /** For instances that run client agents. Node pools join it. */
  clientSecurityGroup: aws.ec2.SecurityGroup;
  loadBalancerSecurityGroup?: aws.ec2.SecurityGroup;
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

export type Rule = pulumi.Unwrap<aws.types.input.ec2.SecurityGroupIngress>;

/** A VPC may have DNS servers of its own. */
const OUTSIDE: Rule[] = [
  { protocol: "tcp", fromPort: 443, toPort: 443, description: "AWS and releases" },
  ...openings([{ name: "resolver", number: 53, udp: true, audience: "servers" }]),
].map((opening) => ({ ...opening, cidrBlocks: ["0.0.0.0/0"] }));

export function sources(
  callers: string[],
  ...groups: string[]
): Pick<Rule, "cidrBlocks" | "prefixListIds" | "securityGroups"> {
  return {
    cidrBlocks: callers.filter((caller) => caller.includes("/")),
    prefixListIds: callers.filter((caller) => caller.startsWith("pl-")),
    securityGroups: [...groups, ...callers.filter((caller) => caller.startsWith("sg-"))],
  };
}

/** Agents that join the gossip pool are also called on that port, by servers and by each other. */
function sharedGossip(ports: Port[]): Port[] {
  return ports.filter((port) => port.audience !== "servers" && port.name === joinPort(ports));
}

function serverIngress(
  ports: Port[],
  [callers, peers]: [string[], string[]],
  clients: string,
  balancers: string[],
): Rule[] {
  return ports.flatMap((port) =>
    openings([port]).map((opening) => ({
      ...opening,
      self: true,
      ...sources(
        port.audience === "callers" ? callers : peers,
        ...(port.audience === "servers" ? [] : [clients]),
        ...(port.name === "api" ? balancers : []),
      ),
    })),
  );
}

function serverEgress(ports: Port[], peers: string[], clients: string): Rule[] {
  const within = ports.flatMap((port) =>
    openings([port]).map((opening) => ({
      ...opening,
      self: true,
      ...sources(
        port.audience === "callers" ? [] : peers,
        ...(sharedGossip(ports).includes(port) ? [clients] : []),
      ),
    })),
  );
  return [...within, ...OUTSIDE];
}

/** The rules as a plain list, like `shape`, which a transform can add to. */
function inline(shape: Rule[], rules: pulumi.Output<Rule[]>): pulumi.Output<Rule>[] {
  return shape.map((_, index) => rules.apply((all) => all[index] as Rule));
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
  const gossip = sharedGossip(ports);
  const outsiders = pulumi.all([settings.callers, settings.peers]);
  const fitting = checkRuleQuota(
    scope,
    outsiders.apply((both) =>
      serverIngress(ports, both, "clients", settings.has.loadBalancer ? ["balancer"] : []),
    ),
  );
  const kept = cluster.deletionProtection ? { protect: true } : {};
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
    kept,
  );
  const companions = [cluster.companionNetwork ?? []].flat().map((network) => ({
    protocol: "tcp",
    fromPort: COMPANION_PORT,
    toPort: COMPANION_PORT,
    description: "signing keys",
    securityGroups: [network.apply((data) => networkOf(data).serverSecurityGroupId)],
  }));
  const balancer = settings.has.loadBalancer
    ? child(scope, "loadBalancerSecurityGroup", aws.ec2.SecurityGroup, `${cluster.name}-load-balancer`, {
        ...common("load-balancer"),
        ingress: [
          ...openings(api).map((opening) =>
            pulumi
              .all([settings.callers, clients.id, fitting])
              .apply(([callers, id]) => ({ ...opening, ...sources(callers, id) })),
          ),
          ...companions,
        ],
      })
    : undefined;
  const servers = child(
    scope,
    "serverSecurityGroup",
    aws.ec2.SecurityGroup,
    `${cluster.name}-servers`,
    {
      ...common("servers"),
      ingress: inline(
        serverIngress(ports, [[], []], "", []),
        pulumi
          .all([outsiders, clients.id, balancer?.id, fitting])
          .apply(([both, id, balancerId]) => serverIngress(ports, both, id, balancerId ? [balancerId] : [])),
      ),
      egress: inline(
        serverEgress(ports, [], ""),
        pulumi.all([settings.peers, clients.id]).apply(([peers, id]) => serverEgress(ports, peers, id)),
      ),
    },
    kept,
  );

  const rules: Record<string, pulumi.Resource> = {};
  const groups = { servers, clients, "load-balancer": balancer };
  type Role = keyof typeof groups;
  const allow = (owner: Role, direction: "from" | "to", peer: Role, allowed: Port[]): void => {
    const [own, other] = [groups[owner], groups[peer]];
    if (!own || !other) return;
    for (const opening of openings(allowed)) {
      const key = `${owner}-${direction}-${peer}-${opening.description}-${opening.protocol}`;
      rules[key] = child(scope, "securityGroupRule", aws.ec2.SecurityGroupRule, `${cluster.name}-${key}`, {
        ...opening,
        type: direction === "from" ? "ingress" : "egress",
        securityGroupId: own.id,
        ...(owner === peer ? { self: true } : { sourceSecurityGroupId: other.id }),
      });
    }
  };
  allow("load-balancer", "to", "servers", api);
  allow("clients", "to", "load-balancer", api);
  allow("clients", "to", "servers", forAgents);
  allow("clients", "to", "clients", gossip);
  allow("clients", "from", "clients", gossip);
  allow("clients", "from", "servers", gossip);
  return {
    ...rules,
    serverSecurityGroup: servers,
    clientSecurityGroup: clients,
    ...(balancer && { loadBalancerSecurityGroup: balancer }),
  };
}
