/** Reads security groups and their rules. */
import { dig, type Fact, items, scalar } from "../model/fact";
import type { Inventory } from "../model/inventory";
import { type Resource } from "../model/resource";
import { type Ingress, isAgent, type Subject } from "../model/subjects";
import { MENTIONS_CLUSTER, namesCluster } from "./recognize";

const SECURITY_GROUPS = [
  "aws:ec2/securityGroup:SecurityGroup",
  "aws:ec2/defaultSecurityGroup:DefaultSecurityGroup",
];
const RULES = [
  "aws:ec2/securityGroupRule:SecurityGroupRule",
  "aws:vpc/securityGroupIngressRule:SecurityGroupIngressRule",
];

export const FIREWALL_TYPES = [...SECURITY_GROUPS, ...RULES];

export function readIngress(resource: Resource, inventory: Inventory): Subject[] {
  const { props } = resource;
  const inline = SECURITY_GROUPS.includes(resource.type);
  if (props.type === "egress") return [];
  const group = inline
    ? []
    : inventory.referenced(resource, String(SECURITY_GROUPS[0]), [props.securityGroupId]);
  const named = [resource, ...group].some(namesCluster);
  return (inline ? items(props.ingress) : [props]).map((rule, index): Ingress => {
    const field = (...keys: string[]): Fact => {
      const key = keys.find((each) => dig(rule, each) !== undefined) ?? String(keys[0]);
      return { owner: resource, name: inline ? `ingress[${index}].${key}` : key, value: dig(rule, key) };
    };
    return {
      kind: "ingress",
      resource,
      protocol: field("protocol", "ipProtocol"),
      from: field("fromPort"),
      to: field("toPort"),
      sources: ["cidrBlocks", "ipv6CidrBlocks", "cidrIpv4", "cidrIpv6"].map((key) => field(key)),
      groups: inline ? [resource] : group,
      guardsCluster: named || MENTIONS_CLUSTER.test(scalar(dig(rule, "description"))),
    };
  });
}

/** Marks the rules of each security group that an agent's instance or template is in. */
export function linkFirewalls(subjects: Subject[], inventory: Inventory): void {
  const guarding = new Set(
    subjects.filter(isAgent).flatMap(({ resource }) => {
      const { vpcSecurityGroupIds, securityGroups, networkInterfaces } = resource.props;
      const lists = [
        vpcSecurityGroupIds,
        securityGroups,
        ...items(networkInterfaces).map((each) => dig(each, "securityGroups")),
      ];
      return inventory.referenced(resource, String(SECURITY_GROUPS[0]), lists.flatMap(items));
    }),
  );
  for (const subject of subjects) {
    if (subject.kind === "ingress" && subject.groups.some((group) => guarding.has(group)))
      subject.guardsCluster = true;
  }
}
