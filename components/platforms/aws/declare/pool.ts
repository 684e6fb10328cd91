/** The resources of a node pool's workers. */
import * as aws from "@pulumi/aws";
import * as pulumi from "@pulumi/pulumi";
import type { AgentSet, PoolContext, PoolSite, Workers } from "../../../declare/pool-platform";
import { refuseLate } from "../../../declare/refusals";
import type { AwsArgs } from "../args";
import { agentAddress, agentService } from "../instance/agent-service";
import type { Source } from "../instance/user-data";
import { memberName, type Place, type Template } from "../layout";
import { declareBundles } from "./bundles";
import { declareGroup } from "./group";
import { declareLaunchTemplate } from "./launch-template";
import { checkedSubnets } from "./lookups";
import { admissions, isStranger, networkOf } from "./network";
import { declareRole } from "./role";
import { child, type Inputs, nameScope, type Scope, withProvider } from "./scope";
import { openings, sources } from "./security-groups";

export function locatePool(args: AwsArgs, pool: PoolContext): PoolSite {
  const scope = nameScope(args, pool, "workers");
  const { region, profile, roleArn, vpcId } = scope.settings;
  const label = pulumi.interpolate`${pool.label}-${pool.id}`;
  const location: Inputs<Place> = { region, profile, roleArn, group: scope.group, label };
  return {
    location,
    fixed: { region, vpcId },
    hostnames: [],
    declare: (set, recoveryToken, opts) =>
      declare(withProvider({ ...scope, opts }), label, set, recoveryToken),
  };
}

function declare(
  scope: Scope,
  label: pulumi.Output<string>,
  set: AgentSet,
  recoveryToken: pulumi.Output<string>,
): Workers {
  const { agents, fingerprint } = set;
  const subnetIds = checkedSubnets(scope);
  const securityGroup = declareSecurityGroup(scope, set);
  const bundles = declareBundles(scope, { agents: set, secrets: pulumi.output({ recoveryToken }) });
  const permissions = declareRole(scope, bundles.configParameter);
  const { launchTemplate, revision } = declareLaunchTemplate(scope, {
    ...bundles,
    fingerprint,
    version: agents.apply((all) => all.map(({ program, version }) => `${program}=${version}`).join(" ")),
    programs: agents.apply((all) => all.map(({ program, version }) => ({ name: program, version }))),
    services: (origins) =>
      pulumi.all([agents, label]).apply(([all, prefix]) => {
        const boot = { agents: all, name: memberName(prefix, "@INSTANCE@"), besideServer: false };
        return all.map((agent, index) => agentService(agent, boot, origins[index] as Source));
      }),
    subnetIds,
    securityGroupIds: pulumi
      .all([securityGroup.id, admissions(scope, agents)])
      .apply(([own, others]) => [own, ...others]),
    instanceProfile: permissions.instanceProfile,
  });
  const group = declareGroup(scope, subnetIds, launchTemplate, [], [permissions.rolePolicy]);
  const template: Inputs<Template> = {
    groupArn: group.arn,
    launchTemplateVersion: launchTemplate.latestVersion.apply(String),
  };
  return {
    template,
    revision,
    agentAddress: agents.apply(([first]) => (first && !first.workloadPorts ? agentAddress(first) : "")),
    nodes: { securityGroup, ...bundles, ...permissions, launchTemplate, group },
  };
}

/** Workloads may call anything. They are called by the cluster's other workers, and by `callers`. */
function declareSecurityGroup(scope: Scope, { agents }: AgentSet): aws.ec2.SecurityGroup {
  const { cluster, settings, group, tags } = scope;
  const ingress = pulumi
    .all([agents, settings.callers, settings.peers])
    .apply(async ([all, callers, peers]) => {
      const gossiping = all.find((agent) => isStranger(agent) && !agent.workloadPorts);
      const problem = `peers is missing from aws(), so the security group would keep the ${gossiping?.program} servers out; give the CIDR blocks of their nodes and pods`;
      await refuseLate(gossiping && peers.length === 0 ? [problem] : [], cluster.parent);
      return all.flatMap((agent): aws.types.input.ec2.SecurityGroupIngress[] => {
        const { workloadPorts, ports, network } = agent;
        // Without the servers' group for their clients, the pool's own stands in.
        const [workers, own] = isStranger(agent)
          ? [[], { self: true }]
          : [[networkOf(network).clientSecurityGroupId], {}];
        if (!workloadPorts) {
          const gossip = isStranger(agent) ? ports.filter(({ audience }) => audience === "agents") : [];
          return openings(gossip).map((opening) => ({ ...opening, ...sources(peers), ...own }));
        }
        const [fromPort, toPort] = workloadPorts;
        return [
          ...openings(ports).map((opening) => ({ ...opening, securityGroups: workers, ...own })),
          ...["tcp", "udp"].map((protocol) => ({
            protocol,
            fromPort,
            toPort,
            description: "workloads",
            ...sources(callers, ...workers),
            ...own,
          })),
        ];
      });
    });
  return child(scope, "securityGroup", aws.ec2.SecurityGroup, `${cluster.name}-workers`, {
    name: group.apply((name) => `${name}-workers`),
    description: "workers",
    vpcId: settings.vpcId,
    ingress,
    egress: [{ protocol: "-1", fromPort: 0, toPort: 0, cidrBlocks: ["0.0.0.0/0"], description: "workloads" }],
    tags,
  });
}
