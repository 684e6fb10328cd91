/** The arguments that say which clusters a pool joins, for a `NodePool` and for a `NodePoolGrant`. */
import * as pulumi from "@pulumi/pulumi";
import { refuseLate } from "../../declare/refusals";
import { type ClusterConnection, type ClusterFacts, referTo } from "../connection";

export type PerCluster<Value> = Partial<Record<"consul" | "nomad", Value>>;

export interface Joined<Connection> {
  /** Known at the first preview. */
  facts: pulumi.Output<PerCluster<ClusterFacts>>;
  /** Resolves once the servers' rollouts are done and the admin partition exists. */
  clusters: pulumi.Output<PerCluster<Connection>>;
}

/** What a pool takes from an `AdminPartition`. */
interface Partition {
  name: pulumi.Output<string>;
  clusterId: pulumi.Output<string>;
}

export type Joining = Partial<Record<"consul" | "nomad" | "adminPartition", unknown>>;

function partitionOf(given: unknown): Partition | undefined {
  return pulumi.Resource.isInstance(given) && "clusterId" in given
    ? (given as unknown as Partition)
    : undefined;
}

export function partitionArgument(given: unknown): unknown {
  return partitionOf(given)?.name ?? given;
}

export function referToClusters(
  { consul, nomad, adminPartition }: Joining,
  component: pulumi.Resource,
): Joined<ClusterConnection> {
  const own = consul ? referTo("consul", "consul", consul, component) : undefined;
  const scheduler = nomad ? referTo("nomad", "nomad", nomad, component) : undefined;
  const declared = partitionOf(adminPartition);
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
