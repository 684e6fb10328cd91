/** How the instances of one group are let in by the servers of another. */
import * as pulumi from "@pulumi/pulumi";
import { refuseLate } from "../../../declare/refusals";
import type { Agent } from "../../../model/agent";
import type { Scope } from "./scope";

/** `Servers.network`. */
export interface Network {
  vpcId: string;
  clientSecurityGroupId: string;
  serverSecurityGroupId: string;
}

/** Every cluster's servers may call this port anywhere, so a cluster that they must call listens on it too. */
export const COMPANION_PORT = 443;

export function networkOf(data: Record<string, string>): Network {
  return data as unknown as Network;
}

/** Its servers are on another platform, and have no security group for it. */
export function isStranger({ network }: Agent): boolean {
  return networkOf(network).vpcId === undefined;
}

/** The security groups that let these agents reach their servers. */
export function admissions(
  { cluster, settings }: Scope,
  agents: pulumi.Input<Agent[]>,
): pulumi.Output<string[]> {
  return pulumi.all([agents, settings.vpcId]).apply(([all, vpcId]) =>
    Promise.all(
      all
        .filter((agent) => !isStranger(agent))
        .map(async ({ program, network }) => {
          const theirs = networkOf(network);
          const problem = `vpcId is ${vpcId}, but the ${program} servers are in ${theirs.vpcId}, and agents join them by security group; use that VPC`;
          await refuseLate(theirs.vpcId === vpcId ? [] : [problem], cluster.parent);
          return theirs.clientSecurityGroupId;
        }),
    ),
  );
}
