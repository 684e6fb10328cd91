/** One Consul and one Nomad cluster, shaped by stack config. Every example stack declares these. */
import * as pulumi from "@pulumi/pulumi";
import { type ClusterArgs, ConsulCluster, NomadCluster, type Platform } from "../components";

export const CLUSTER_KEYS = [
  "servers",
  "logLevel",
  "consulVersion",
  "nomadVersion",
  "consulConfig",
  "nomadConfig",
  "restart",
  "pauseAfter",
  "deleteData",
];

const LOG_LEVELS = ["trace", "debug", "info", "warn", "error"];

function agentConfig(config: pulumi.Config, system: string): ClusterArgs["config"] {
  const own = config.get(`${system}Config`);
  const level = config.get("logLevel")?.trim().toLowerCase();
  if (level === undefined) return own && pulumi.secret(own);
  if (!LOG_LEVELS.includes(level)) {
    throw new pulumi.RunError(`logLevel is "${level}", which is not a level; use ${LOG_LEVELS.join(", ")}`);
  }
  if (own !== undefined) {
    throw new pulumi.RunError(
      `logLevel and ${system}Config are both set; remove logLevel and put log_level in ${system}Config`,
    );
  }
  return { log_level: level };
}

/** Declares the clusters, and gives the stack's outputs. `versions` stand in where the config names none. */
export function declareClusters(
  platform: Platform,
  versions: { consul?: string; nomad?: string } = {},
): Record<string, unknown> {
  const config = new pulumi.Config();
  const argsOf = (system: "consul" | "nomad"): ClusterArgs => ({
    platform,
    version: config.get(`${system}Version`) ?? versions[system],
    servers: config.get("servers"),
    config: agentConfig(config, system),
    restart: config.get("restart"),
    pauseAfter: config.get("pauseAfter"),
    deleteData: config.getBoolean("deleteData"),
    deletionProtection: config.getBoolean("deletionProtection"),
  });
  const [consulArgs, nomadArgs] = [argsOf("consul"), argsOf("nomad")];
  const clusters = {
    consul: new ConsulCluster("consul", consulArgs),
    nomad: new NomadCluster("nomad", nomadArgs),
  };
  return Object.fromEntries(
    Object.entries(clusters).map(([name, { address, members, pending, token, caCertificate }]) => [
      name,
      { address, members, pending, token, caCertificate },
    ]),
  );
}
