/** What every child of one cluster or node pool is built from. */
import { Provider, type ProviderArgs } from "@pulumi/aws";
import * as pulumi from "@pulumi/pulumi";
import type { ClusterContext } from "../../../declare/platform";
import { applyTransform, type Transform } from "../../../declare/transform";
import type { Port } from "../../../model/profile";
import { type AwsArgs, type Child, readSettings, type Settings } from "../args";
import { CLUSTER_TAG } from "../layout";
import { checkTransform } from "./check-transform";

export type Inputs<Shape> = { [Key in keyof Shape]: pulumi.Input<Shape[Key]> };

/** A cluster or a node pool. */
export type Owner = Pick<ClusterContext, "name" | "label" | "id" | "parent">;

export interface Scope<Cluster extends Owner = Owner> {
  cluster: Cluster;
  role: "servers" | "workers";
  settings: Settings;
  /** The name in AWS of the group, and the start of its companions' names. */
  group: pulumi.Output<string>;
  tags: pulumi.Output<Record<string, string>>;
  opts: pulumi.CustomResourceOptions;
}

/** A child's arguments and options after the user's transform, which may not make them unsafe. */
export function adjust<Args extends object>(
  { cluster, role, settings, opts }: Scope,
  child: Child,
  args: Args,
  extra?: pulumi.CustomResourceOptions,
): [Args, pulumi.CustomResourceOptions] {
  // A pool reaches AWS as its platform's clusters do, but what suits servers need not suit workers.
  const own = role === "workers" && child !== "provider";
  const transforms: Partial<Record<Child, unknown>> = own
    ? (settings.transform.workers ?? {})
    : settings.transform;
  const transform = transforms[child] as Transform<Args> | undefined;
  const [adjusted, options] = applyTransform(transform, cluster.name, args, { ...opts, ...extra });
  return [
    transform ? checkTransform(own ? "workers" : "servers", child, args, adjusted, cluster.parent) : adjusted,
    options,
  ];
}

export function child<Args extends object, Resource>(
  scope: Scope,
  kind: Child,
  Type: new (name: string, args: Args, opts: pulumi.CustomResourceOptions) => Resource,
  name: string,
  args: NoInfer<Args>,
  extra?: pulumi.CustomResourceOptions,
): Resource {
  return new Type(name, ...adjust(scope, kind, args, extra));
}

export function portNamed({ system, tls }: ClusterContext, name: "api" | "peer" | "gossip"): Port {
  const port = system.ports(tls).find((candidate) => candidate.name === name);
  if (!port) throw new Error(`${system.name} has no ${name} port`);
  return port;
}

/** Validates the platform's arguments and names things. It declares no resource. */
export function nameScope<Cluster extends Owner>(
  args: AwsArgs,
  cluster: Cluster,
  role: Scope["role"],
): Omit<Scope<Cluster>, "opts"> {
  const settings = readSettings(args, cluster.parent);
  const group = pulumi.interpolate`quorum-${cluster.label}-${cluster.id}`;
  const tags = pulumi
    .all([settings.tags, group])
    .apply(([own, name]): Record<string, string> => ({ ...own, [CLUSTER_TAG]: name }));
  return { cluster, role, settings, group, tags };
}

/** The provider gets the same credentials as the rollout. */
export function withProvider<Cluster extends Owner>(scope: Scope<Cluster>): Scope<Cluster> {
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
