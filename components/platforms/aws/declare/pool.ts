/** The resources of a node pool's workers. */
import * as aws from "@pulumi/aws";
import * as pulumi from "@pulumi/pulumi";
import type { AgentSet, PoolContext, PoolSite, Workers } from "../../../declare/pool-platform";
import { refuseLate } from "../../../declare/refusals";
import type { AwsArgs } from "../args";
import { agentAddress, agentService } from "../instance/agent-service";
import { monitorService } from "../instance/monitor";
import { noticeService } from "../instance/notice";
import type { Source } from "../instance/service";
import { memberName, type Template } from "../layout";
import { declareBundles } from "./bundles";
import { declareLogGroup } from "./cloud-watch";
import { fixedFields } from "./fixed-fields";
import { declareGroup } from "./group";
import { declareKey } from "./key";
import { declareLaunchTemplate, type LaunchParts } from "./launch-template";
import { checkedSubnets, idsOf } from "./lookups";
import { admissions, isStranger, networkOf } from "./network";
import { checkPermissions } from "./permissions";
import { placeOf, withProvider } from "./provider";
import { declareRole } from "./role";
import { checkRuleQuota } from "./rule-quota";
import { child, type Inputs, nameScope, type Scope } from "./scope";
import { openings, type Rule, sources } from "./security-groups";

export function locatePool(args: AwsArgs, pool: PoolContext): PoolSite {
  const scope = nameScope(args, pool, "workers");
  const { region, vpcId, workers } = scope.settings;
  const label = pulumi.interpolate`${pool.label}-${pool.id}`;
  // The group would replace the workers by itself to make the change.
  const spot = workers.apply((given) => String(given.spot));
  return {
    location: placeOf(scope, label),
    fixed: fixedFields(pool.parent, "workers").apply((fields) => ({
      region,
      vpcId,
      "workers.spot": spot,
      ...fields,
    })),
    hostnames: [],
    declare: (set, recoveryToken, opts) => declare(withProvider(scope, opts), label, set, recoveryToken),
  };
}

function software(
  { cluster, settings }: Scope,
  label: pulumi.Output<string>,
  { agents, fingerprint }: AgentSet,
): Pick<LaunchParts, "programs" | "services" | "fingerprint" | "version" | "traits"> {
  const { has, workers } = settings;
  return {
    fingerprint,
    traits: {
      cloudWatch: has.cloudWatch,
      instanceTypes: workers.apply(({ instanceTypes }) => instanceTypes.join()),
      spot: workers.spot,
      jobsUseRole: workers.jobsUseRole,
    },
    version: agents.apply((all) => all.map(({ program, version }) => `${program}=${version}`).join(" ")),
    programs: pulumi.all([agents, workers]).apply(async ([all, { spot }]) => {
      const unable = all.flatMap(({ noticeProblem }) =>
        spot && noticeProblem ? `workers.spot is set, but ${noticeProblem}` : [],
      );
      await refuseLate(unable, cluster.parent);
      return all.map(({ program, version }) => ({ name: program, version }));
    }),
    services: (origins) =>
      pulumi.all([agents, label, workers]).apply(([all, prefix, { spot, jobsUseRole }]) => {
        const boot = {
          agents: all,
          name: memberName(prefix, "@MEMBER@"),
          besideServer: false,
          spot,
          jobsUseRole,
        };
        const [first] = origins as [Source];
        const programs = all.map(({ program }) => program);
        return [
          ...all.map((agent, index) => agentService(agent, boot, origins[index] as Source)),
          ...(spot ? [noticeService(first, programs)] : []),
          ...(has.cloudWatch ? [monitorService(first, programs)] : []),
        ];
      }),
  };
}

function declare(
  scope: Scope,
  label: pulumi.Output<string>,
  set: AgentSet,
  recoveryToken: pulumi.Output<string>,
): Workers {
  const { agents } = set;
  const { has } = scope.settings;
  const features = { role: !has.instanceProfile, key: !has.kmsKeyArn, logs: has.cloudWatch };
  const subnets = pulumi
    .all([checkedSubnets(scope), checkPermissions(scope, features)])
    .apply(([found]) => found);
  const subnetIds = idsOf(subnets);
  const securityGroup = declareSecurityGroup(scope, set);
  const encryption = declareKey(scope, false);
  const bundles = declareBundles(scope, encryption.keyArn, {
    agents: set,
    secrets: pulumi.output({ recoveryToken }),
  });
  const permissions = declareRole(scope, bundles.nodes.configParameter);
  const { launchTemplate, revision } = declareLaunchTemplate(scope, {
    ...software(scope, label, set),
    bundles,
    subnetIds,
    securityGroupIds: pulumi
      .all([securityGroup.id, admissions(scope, agents)])
      .apply(([own, others]) => [own, ...others]),
    instanceProfile: permissions.instanceProfile,
  });
  const needs = { ...permissions.nodes, ...declareLogGroup(scope) };
  const group = declareGroup(scope, subnetIds, launchTemplate, [], { dependsOn: Object.values(needs) });
  const template: Inputs<Template> = {
    groupArn: group.arn,
    launchTemplateVersion: launchTemplate.latestVersion.apply(String),
    subnets,
  };
  return {
    template,
    revision,
    agentAddress: agents.apply(([first]) => (first && !first.workloadPorts ? agentAddress(first) : "")),
    nodes: { securityGroup, ...encryption.nodes, ...bundles.nodes, ...needs, launchTemplate, group },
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
      return all.flatMap((agent): Rule[] => {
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
    ingress: pulumi.all([ingress, checkRuleQuota(scope, ingress)]).apply(([rules]) => rules),
    egress: [{ protocol: "-1", fromPort: 0, toPort: 0, cidrBlocks: ["0.0.0.0/0"], description: "workloads" }],
    tags,
  });
}
