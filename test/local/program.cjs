const { ConsulCluster, NomadCluster } = require("pulumi-quorum");
const { local } = require("pulumi-quorum/local");

module.exports = ({ system, directory, basePort, ...args }) => {
  const Cluster = system === "consul" ? ConsulCluster : NomadCluster;
  const cluster = new Cluster(system, { platform: local({ directory, basePort }), ...args });
  const { address, members, pending, token, caCertificate } = cluster;
  return { address, members, pending, token, caCertificate };
};
