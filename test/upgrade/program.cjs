// A user's program, written against release 0.1.0. It must keep working as it is, so never adapt it.
const pulumi = require("@pulumi/pulumi");
const { ConsulCluster, NodePool, NomadCluster } = require("pulumi-quorum");
const { local } = require("pulumi-quorum/local");

const config = new pulumi.Config();
const platform = local({ basePort: config.require("basePort") });
const common = {
  platform,
  snapshots: { everyMinutes: 1, keep: 2 },
  autopilot: { serverStabilizationTimeSec: 1 },
};
const consul = new ConsulCluster("consul", {
  ...common,
  version: config.require("consulVersion"),
  servers: config.get("consulServers") ?? 3,
  config: { log_level: "warn" },
});
const nomad = new NomadCluster("nomad", {
  ...common,
  version: config.require("nomadVersion"),
  servers: config.get("nomadServers") ?? 1,
  consul,
});
const pool = new NodePool("workers", {
  platform,
  nomad,
  size: config.get("workers") ?? 1,
  nomadConfig: { client: { cpu_total_compute: 2000, options: { "driver.allowlist": "raw_exec" } } },
});

const outputsOf = ({ address, members, token, caCertificate, snapshotLocation }) => ({
  address,
  members,
  token,
  caCertificate,
  snapshotLocation,
});
module.exports = { consul: outputsOf(consul), nomad: outputsOf(nomad), workers: pool.workers };
