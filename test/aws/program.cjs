// One cluster on the aws platform.
const { ConsulCluster, NomadCluster } = require("../../dist/components");
const { aws } = require("../../dist/components/platforms/aws");

// After an error in an output, Pulumi's own host ends the program. An inline one would wait for ever.
process.once("unhandledRejection", (error) => process.stdout.write(`${error.message}\n`, () => process.exit(1)));

module.exports = ({ system, platform, ...args }) => {
  const Cluster = system === "consul" ? ConsulCluster : NomadCluster;
  const { address, members, token, caCertificate, nodes } = new Cluster(system, {
    platform: aws(platform),
    ...args,
  });
  return { address, members, token, caCertificate, group: nodes.group.name };
};
