/** The platform's arguments, completed from the user's provider and the stack. */
import * as pulumi from "@pulumi/pulumi";
import { type Arguments, type KubernetesArgs, readPlatformArguments } from "../args";
import { type Inherited, inheritedBy } from "./inherited";

export interface Settings
  extends Omit<Arguments, "namespace" | "drainSec">, Pick<Inherited, "cluster" | "kubeClientSettings"> {
  namespace: pulumi.Output<string>;
  drainSec: pulumi.Output<number>;
}

/** Long enough for every node to take a pod out of its Services, and for a cloud's load balancer to follow. */
const DRAIN_SEC = { inside: 3, behindLoadBalancer: 15 };

export function readSettings(args: KubernetesArgs, component: pulumi.Resource | undefined): Settings {
  const given = readPlatformArguments(args, component);
  // Another kubeconfig's context and cluster would mean nothing in the platform's own.
  const inherited: Partial<Inherited> = args.kubeconfig ? {} : inheritedBy(component);
  const own = (key: "kubeconfig" | "context" | "namespace"): pulumi.Output<string | undefined> =>
    (args[key] ?? undefined) === undefined ? (inherited[key] ?? given[key]) : given[key];
  return {
    ...given,
    kubeconfig: own("kubeconfig"),
    context: own("context"),
    namespace: own("namespace").apply((name) => name ?? "default"),
    cluster: pulumi.output(args.context ? undefined : inherited.cluster),
    kubeClientSettings: pulumi.output(inherited.kubeClientSettings),
    drainSec: given.drainSec.apply(
      (seconds) => seconds ?? (given.has.loadBalancer ? DRAIN_SEC.behindLoadBalancer : DRAIN_SEC.inside),
    ),
  };
}
