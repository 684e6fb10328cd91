/** The `aws` platform: each server is an instance in an Auto Scaling group. */
import { Provider, type ProviderArgs } from "@pulumi/aws";
import * as pulumi from "@pulumi/pulumi";
import type { ClusterContext, Platform, Servers, Site } from "../../quorum/platform";
import { type AwsArgs, readSettings } from "./args";
import { declareBundles } from "./bundles";
import { declareGroup } from "./group";
import { declareLaunchTemplate } from "./launch-template";
import { autoJoin, CLUSTER_TAG, type Location, type Template } from "./layout";
import { declareLoadBalancer } from "./load-balancer";
import { checkedSubnets } from "./lookups";
import { declareRole } from "./role";
import { type Scope, adjust, portNamed } from "./scope";
import { declareSecurityGroups } from "./security-groups";

export type { AwsArgs, AwsTransforms } from "./args";

type Inputs<Shape> = { [Key in keyof Shape]: pulumi.Input<Shape[Key]> };

/**
 * Runs servers on EC2. One platform can host several clusters.
 * @example new ConsulCluster("consul", { platform: aws({ vpcId, subnetIds }), version: "1.21.4" })
 */
export function aws(args: AwsArgs): Platform {
  return { kind: "aws", disposable: false, locate: (cluster) => locate(args, cluster) };
}

function locate(args: AwsArgs, cluster: ClusterContext): Site {
  const settings = readSettings(args, cluster.parent);
  const group = pulumi.interpolate`quorum-${cluster.label}-${cluster.id}`;
  const tags = pulumi
    .all([settings.tags, group])
    .apply(([own, name]): Record<string, string> => ({ ...own, [CLUSTER_TAG]: name }));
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
  };
  return {
    location,
    fixed: { region: settings.region, vpcId: settings.vpcId },
    declare: (draw, opts) => declare(withProvider({ cluster, settings, group, tags, opts }), draw),
  };
}

function schemeOf({ tls }: ClusterContext): Location["scheme"] {
  return tls ? "https" : "http";
}

/** The provider gets the same credentials as the rollout. */
function withProvider(scope: Scope): Scope {
  const { region, profile, roleArn } = scope.settings;
  const assumeRoles = roleArn.apply((arn) => (arn ? [{ roleArn: arn }] : undefined));
  const provider = new Provider(
    `${scope.cluster.name}-aws`,
    // It changes nothing, so it need not wait for the guard.
    ...adjust<ProviderArgs>({ ...scope, opts: { parent: scope.opts.parent } }, "provider", {
      region,
      profile,
      assumeRoles,
    }),
  );
  return { ...scope, opts: { ...scope.opts, provider } };
}

function declare(scope: Scope, draw: Parameters<Site["declare"]>[0]): Servers {
  const subnetIds = checkedSubnets(scope);
  const security = declareSecurityGroups(scope);
  const balancing = declareLoadBalancer(scope, subnetIds, security.loadBalancerSecurityGroup);
  const { dnsName } = balancing.loadBalancer;
  const blueprint = draw([dnsName]);
  const bundles = declareBundles(scope, blueprint);
  const permissions = declareRole(scope, bundles.configParameter);
  const { launchTemplate, revision } = declareLaunchTemplate(scope, {
    ...bundles,
    blueprint,
    subnetIds,
    securityGroup: security.serverSecurityGroup,
    instanceProfile: permissions.instanceProfile,
  });
  const group = declareGroup(scope, subnetIds, launchTemplate, balancing.targetGroup, [
    permissions.rolePolicy,
    balancing.listener,
  ]);
  const template: Inputs<Template> = {
    groupArn: group.arn,
    launchTemplateVersion: launchTemplate.latestVersion.apply(String),
  };
  return {
    template,
    revision,
    address: pulumi.interpolate`${schemeOf(scope.cluster)}://${dnsName}:${portNamed(scope.cluster, "api").number}`,
    seeds: pulumi
      .all([scope.settings.region, scope.group])
      .apply(([region, name]) => [autoJoin(region, name)]),
    nodes: { ...security, ...balancing, ...bundles, ...permissions, launchTemplate, group },
  };
}
