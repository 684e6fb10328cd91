const { ConsulCluster, NomadCluster } = require("pulumi-quorum");
const { local } = require("pulumi-quorum/local");

module.exports = ({ system, directory, basePort, late = {}, ...args }) => {
  for (const [key, value] of Object.entries(late)) args[key] = Promise.resolve(value);
  const Cluster = system === "consul" ? ConsulCluster : NomadCluster;
  const cluster = new Cluster(system, { platform: local({ directory, basePort }), ...args });
  const { address, members, pending, token, caCertificate, snapshotLocation } = cluster;
  return { address, members, pending, token, caCertificate, snapshotLocation };
};
