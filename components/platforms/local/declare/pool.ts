/** A node pool on this machine. As with servers, the template is only data. */
import { join, resolve } from "node:path";
import * as pulumi from "@pulumi/pulumi";
import { allFiles, type PoolContext, type PoolSite } from "../../../declare/pool-platform";
import { homeOf } from "../layout";
import {
  AGENT_PORTS,
  BLOCKS,
  firstWorkerPort,
  NAME_MARKER,
  type PoolTemplate,
  PORT_MARKER,
} from "../pool-layout";
import { agentLaunch, portsFrom } from "./agent-launch";

export function locatePool(
  { id, label, deleteData }: PoolContext,
  folder: pulumi.Output<string>,
  basePort: pulumi.Output<number>,
): PoolSite {
  const directory = folder.apply((path) => resolve(path));
  const location = { id, directory, label };
  return {
    location,
    fixed: { directory },
    hostnames: [],
    declare(set) {
      const revision = set.fingerprint;
      const template = pulumi
        .all([set.agents, allFiles(set), pulumi.output(location), revision, deleteData, basePort])
        .apply(([agents, files, place, name, deleting, base]): PoolTemplate => {
          const where = {
            name: NAME_MARKER,
            ports: portsFrom(PORT_MARKER, agents),
            guestPorts: [PORT_MARKER + AGENT_PORTS, PORT_MARKER + BLOCKS.size - 1] as [number, number],
          };
          return {
            revision: name,
            agents: agents.map((agent) => ({
              ...agentLaunch(agent, files, join(homeOf(place), NAME_MARKER, agent.program), where),
              joinedPath: agent.joinedPath,
            })),
            firstPort: firstWorkerPort(base),
            tls: agents[0]?.tlsName !== undefined,
            deleteData: deleting,
          };
        });
      return { template, revision, agentAddress: "", nodes: {} };
    },
  };
}
