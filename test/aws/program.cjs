// One cluster on the aws platform.
const { ConsulCluster, NomadCluster } = require("../../dist/components");
const { aws } = require("../../dist/components/platforms/aws");

module.exports = ({ system, platform, ...args }) => {
  const Cluster = system === "consul" ? ConsulCluster : NomadCluster;
  const { address, members, token, caCertificate, nodes } = new Cluster(system, {
    platform: aws(platform),
    ...args,
  });
  return { address, members, token, caCertificate, group: nodes.group.name };
};
