// One cluster on the aws platform.
const { ConsulCluster, NomadCluster, SearchCluster } = require("../../dist/components");
const { aws } = require("../../dist/components/platforms/aws");

module.exports = ({ system, platform, name = system, ...args }) => {
  const Cluster = { consul: ConsulCluster, nomad: NomadCluster, search: SearchCluster }[system];
  const { address, members, token, caCertificate, username, password, join, nodes, snapshotLocation } =
    new Cluster(name, { platform: aws(platform), ...args }, { aliases: [{ name: system }] });
  return {
    address,
    members,
    token,
    caCertificate,
    username,
    password,
    join,
    snapshotLocation,
    group: nodes.group.name,
  };
};
