/** The resources of a cluster's servers. */
import * as pulumi from "@pulumi/pulumi";
import type { ClusterContext, ServerFiles, Servers, Site } from "../../../declare/platform";
import { customaryPorts } from "../../../model/agent";
import { companionName } from "../../../model/profile";
import type { AwsArgs } from "../args";
import { agentService } from "../instance/agent-service";
import { serverService } from "../instance/server-service";
import type { Source } from "../instance/user-data";
import { autoJoin, BUCKET_SCHEME, type Location, memberName, type Template } from "../layout";
import { declareBucket } from "./bucket";
import { declareBundles } from "./bundles";
import { declareGroup } from "./group";
import { declareLaunchTemplate, type LaunchParts } from "./launch-template";
import { declareLoadBalancer } from "./load-balancer";
import { checkedSubnets } from "./lookups";
import { admissions, COMPANION_PORT, type Network } from "./network";
import { declareRole } from "./role";
import { type Inputs, nameScope, portNamed, type Scope, withProvider } from "./scope";
import { declareSecurityGroups } from "./security-groups";

export function locateServers(args: AwsArgs, cluster: ClusterContext): Site {
  const scope = nameScope(args, cluster, "servers");
  const { settings, group } = scope;
  const location: Inputs<Location> = {
    region: settings.region,
    profile: settings.profile,
    roleArn: settings.roleArn,
    group,
    label: cluster.label,
    system: cluster.system.name,
    stateDir: cluster.system.stateDir,
    scheme: schemeOf(cluster),
    apiPort: portNamed(cluster, "api").number,
    peerPort: portNamed(cluster, "peer").number,
    access: settings.access,
    recoverable: cluster.system.recoverable,
  };
  return {
    location,
    snapshotLocation: pulumi.interpolate`${BUCKET_SCHEME}${group}`,
    fixed: { region: settings.region, vpcId: settings.vpcId },
    declare: (render, opts) => declare(withProvider({ ...scope, opts }), render),
  };
}

function schemeOf({ tls }: ClusterContext): Location["scheme"] {
  return tls ? "https" : "http";
}

function software(
  { system, tls, label, id }: ClusterContext,
  { version, place, fingerprint, companion }: ServerFiles,
): Pick<LaunchParts, "programs" | "services" | "fingerprint" | "version"> {
  const beside = pulumi.output(companion?.agents ?? []);
  return {
    version,
    fingerprint,
    programs: pulumi
      .all([version, beside])
      .apply(([own, agents]) => [
        { name: system.name, version: own, distribution: system.distribution },
        ...agents.map((agent) => ({ name: agent.program, version: agent.version })),
      ]),
    services: ([source, ...others]) =>
      pulumi.all([place, beside, id, label]).apply(([render, agents, clusterId, prefix]) => {
        const boot = {
          agents,
          name: companionName(clusterId, memberName(prefix, "@INSTANCE@")),
          besideServer: true,
        };
        const [companionPorts] = Object.values(customaryPorts(agents));
        return [
          serverService({ ...(source as Source), system, tls, label: prefix, place: render, companionPorts }),
          ...agents.map((agent, index) => agentService(agent, boot, others[index] as Source)),
        ];
      }),
  };
}

function declare(scope: Scope<ClusterContext>, render: Parameters<Site["declare"]>[0]): Servers {
  const { cluster, settings } = scope;
  const subnetIds = checkedSubnets(scope);
  const security = declareSecurityGroups(scope);
  const balancing = declareLoadBalancer(scope, subnetIds, security.loadBalancerSecurityGroup);
  const { dnsName } = balancing.loadBalancer;
  const serverFiles = render([dnsName]);
  const bundles = declareBundles(scope, { ...serverFiles, agents: serverFiles.companion });
  const store = cluster.system.recoverable ? declareBucket(scope) : undefined;
  const permissions = declareRole(scope, bundles.configParameter, store?.snapshotBucket);
  const { launchTemplate, revision } = declareLaunchTemplate(scope, {
    ...bundles,
    ...software(cluster, serverFiles),
    subnetIds,
    securityGroupIds: pulumi
      .all([security.serverSecurityGroup.id, admissions(scope, serverFiles.companion?.agents ?? [])])
      .apply(([own, others]) => [own, ...others]),
    instanceProfile: permissions.instanceProfile,
  });
  const group = declareGroup(
    scope,
    subnetIds,
    launchTemplate,
    [balancing.targetGroup],
    [permissions.rolePolicy, balancing.listener],
  );
  const template: Inputs<Template> = {
    groupArn: group.arn,
    launchTemplateVersion: launchTemplate.latestVersion.apply(String),
    deleteData: cluster.deleteData,
  };
  const network: Inputs<Network> = {
    vpcId: settings.vpcId,
    clientSecurityGroupId: security.clientSecurityGroup.id,
    serverSecurityGroupId: security.serverSecurityGroup.id,
  };
  const url = (port: number): pulumi.Output<string> =>
    pulumi.interpolate`${schemeOf(cluster)}://${dnsName}:${port}`;
  return {
    template,
    revision,
    address: url(portNamed(cluster, "api").number),
    companionAddress: cluster.companionNetwork && url(COMPANION_PORT),
    // Each agent adds the customary port for what it joins.
    join: () =>
      pulumi.all([settings.region, scope.group]).apply(([region, name]) => [autoJoin(region, name)]),
    network,
    nodes: { ...security, ...balancing, ...bundles, ...store, ...permissions, launchTemplate, group },
  };
}
