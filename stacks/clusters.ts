/** One Consul and one Nomad cluster, and on request a search cluster, shaped by stack config. Every example stack declares these. */
import * as pulumi from "@pulumi/pulumi";
import {
  type ClusterArgs,
  ConsulCluster,
  NomadCluster,
  type Platform,
  SearchCluster,
  type SearchClusterArgs,
} from "../components";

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
  const common = {
    platform,
    servers: config.get("servers"),
    restart: config.get("restart"),
    pauseAfter: config.get("pauseAfter"),
    deleteData: config.getBoolean("deleteData"),
    deletionProtection: config.getBoolean("deletionProtection"),
  };
  const argsOf = (system: "consul" | "nomad"): ClusterArgs => ({
    ...common,
    version: config.get(`${system}Version`) ?? versions[system],
    config: agentConfig(config, system),
    snapshots: config.getObject("snapshots"),
    rotate: config.getObject("rotate"),
    recover: config.getObject(`${system}Recover`),
  });
  const [consulArgs, nomadArgs] = [argsOf("consul"), argsOf("nomad")];
  const searchVersion = config.get("searchVersion");
  const clusters = {
    consul: new ConsulCluster("consul", consulArgs),
    nomad: new NomadCluster("nomad", nomadArgs),
    ...(searchVersion !== undefined && {
      search: new SearchCluster("search", {
        ...common,
        product: (config.get("searchProduct") ?? "opensearch") as SearchClusterArgs["product"],
        version: searchVersion,
        config: config.getSecret("searchConfig"),
        tls: config.getBoolean("searchTls"),
      }),
    }),
  };
  return Object.fromEntries(
    Object.entries(clusters).map(
      ([name, { address, members, pending, token, caCertificate, snapshotLocation }]) => [
        name,
        { address, members, pending, token, caCertificate, snapshotLocation },
      ],
    ),
  );
}
