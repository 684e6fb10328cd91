/** The arguments that say which clusters a pool joins, for a `NodePool` and for a `NodePoolGrant`. */
import * as pulumi from "@pulumi/pulumi";
import * as z from "zod";
import { AdminPartition } from "../../admin-partition";
import { refuseLate } from "../../declare/inputs";
import { type ClusterConnection, type ClusterFacts, referTo } from "../connection";
import type { NodePoolArgs } from "./args";

export type PerCluster<Value> = Partial<Record<"consul" | "nomad", Value>>;

export interface Joined<Connection> {
  /** Known at the first preview. */
  facts: pulumi.Output<PerCluster<ClusterFacts>>;
  /** Resolves once the servers' rollouts are done and the admin partition exists. */
  clusters: pulumi.Output<PerCluster<Connection>>;
}

export const nodePoolName: z.ZodType<string, string> = z
  .string()
  .trim()
  .regex(/^[\w-]{1,128}$/, "is not a node pool's name; use up to 128 letters, digits, - and _");

export function partitionArgument(given: NodePoolArgs["adminPartition"]): pulumi.Input<string> | undefined {
  return given instanceof AdminPartition ? given.name : given;
}

export function referToClusters(
  { consul, nomad, adminPartition }: Pick<NodePoolArgs, "consul" | "nomad" | "adminPartition">,
  component: pulumi.Resource,
): Joined<ClusterConnection> {
  const own = consul ? referTo("consul", "consul", consul, component) : undefined;
  const scheduler = nomad ? referTo("nomad", "nomad", nomad, component) : undefined;
  const declared = adminPartition instanceof AdminPartition ? adminPartition : undefined;
  const facts = pulumi
    .all([own?.facts, scheduler?.facts])
    .apply(([direct, servers]): PerCluster<ClusterFacts> => ({
      consul: direct ?? servers?.consul,
      nomad: servers,
    }));
  const clusters = pulumi
    .all([own?.connection, scheduler?.connection, declared?.clusterId])
    .apply(async ([direct, nomadServers, partitionOwner]): Promise<PerCluster<ClusterConnection>> => {
      const consulServers = direct ?? nomadServers?.wiring.consul;
      const others = {
        "the Nomad cluster's consul": nomadServers?.wiring.consul?.wiring.id,
        "adminPartition's consul": partitionOwner,
      };
      await refuseLate(
        Object.entries(others)
          .filter(([, id]) => id !== undefined && consulServers && id !== consulServers.wiring.id)
          .map(([other]) => `consul is another cluster than ${other}; give the same one`),
        component,
      );
      return { consul: consulServers, nomad: nomadServers };
    });
  return { facts, clusters };
}
