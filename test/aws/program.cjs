// One cluster on the aws platform.
const { ConsulCluster, NomadCluster, SearchCluster } = require("../../dist/components");
const { aws } = require("../../dist/components/platforms/aws");

module.exports = ({ system, platform, ...args }) => {
  const Cluster = { consul: ConsulCluster, nomad: NomadCluster, search: SearchCluster }[system];
  const { address, members, token, caCertificate, username, password, join, nodes, snapshotLocation } =
    new Cluster(system, {
      platform: aws(platform),
      ...args,
    });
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
