/**
 * The Pulumi provider and the rollout's clients, which take the same credentials. The user's provider lends only
 * its settings, so that no change to it can replace a group.
 */
import { Provider, type ProviderArgs } from "@pulumi/aws";
import * as pulumi from "@pulumi/pulumi";
import type { Place } from "../layout";
import { callSettings } from "./inherited";
import { adjust, type Inputs, type Named, type Owner, type Scope } from "./scope";

export function placeOf(
  { cluster, settings, inherited, group, userTags }: Named,
  label: pulumi.Input<string>,
): Inputs<Place> {
  const { region, profile, roleArn } = settings;
  const provider = callSettings(inherited);
  return { region, profile, roleArn, provider, home: cluster.home ?? "", group, label, tags: userTags };
}

export function withProvider<Cluster extends Owner>(
  scope: Named<Cluster>,
  guarded: pulumi.CustomResourceOptions,
): Scope<Cluster> {
  const { region, profile, roleArn } = scope.settings;
  const assumeRoles = roleArn.apply((arn) => (arn ? [{ roleArn: arn }] : scope.inherited.assumeRoles));
  // In another account, a refresh would take every resource for deleted. The guard has checked the user's lists.
  const home = pulumi.output(scope.cluster.home ?? "");
  const { allowedAccountIds, forbiddenAccountIds } = scope.inherited;
  const [args, opts] = adjust({ ...scope, opts: { parent: guarded.parent } }, "provider", {
    ...scope.inherited,
    region,
    profile,
    assumeRoles,
    allowedAccountIds: home.apply((id) => (id ? [id] : allowedAccountIds)),
    forbiddenAccountIds: home.apply((id) => (id ? undefined : forbiddenAccountIds)),
  } as ProviderArgs);
  // The SDK would make a secret even of a key that turns out to be unset.
  const keys = { accessKey: args.accessKey, secretKey: args.secretKey, token: args.token };
  const asGiven: pulumi.ResourceTransformation = (resource) => ({
    props: { ...resource.props, ...keys },
    opts: resource.opts,
  });
  const provider = new Provider(`${scope.cluster.name}-aws`, args, {
    ...opts,
    transformations: [asGiven, ...(opts.transformations ?? [])],
  });
  return { ...scope, configured: pulumi.unsecret(pulumi.output(args)), opts: { ...guarded, provider } };
}
