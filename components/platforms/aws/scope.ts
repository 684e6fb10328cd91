/** What every child of one cluster is built from. */
import type * as pulumi from "@pulumi/pulumi";
import type { ClusterContext, Port } from "../../quorum/platform";
import { type Transform, applyTransform } from "../../quorum/transform";
import type { AwsTransforms, Settings } from "./args";
import { vet } from "./vet";

export interface Scope {
  cluster: ClusterContext;
  settings: Settings;
  /** The name in AWS of the group, and the start of its companions' names. */
  group: pulumi.Output<string>;
  tags: pulumi.Output<Record<string, string>>;
  opts: pulumi.CustomResourceOptions;
}

/** A child's arguments and options after the user's transform, which may not make them unsafe. */
export function adjust<Args extends object>(
  { cluster, settings, opts }: Scope,
  child: keyof AwsTransforms,
  args: Args,
  extra?: pulumi.CustomResourceOptions,
): [Args, pulumi.CustomResourceOptions] {
  const transform = settings.transform[child] as Transform<Args> | undefined;
  const [adjusted, options] = applyTransform(transform, cluster.name, args, { ...opts, ...extra });
  return [transform ? vet(child, args, adjusted, cluster.parent) : adjusted, options];
}

export function portNamed({ system, tls }: ClusterContext, name: "api" | "peer" | "gossip"): Port {
  const port = system.ports(tls).find((candidate) => candidate.name === name);
  if (!port) throw new Error(`${system.name} has no ${name} port`);
  return port;
}
