// A user's program: one cluster on Kubernetes. `edit` names a transform, since functions cannot travel as JSON.
const { ConsulCluster, NomadCluster, SearchCluster } = require("../../dist/components");
const { kubernetes } = require("../../dist/components/platforms/kubernetes");

const EDITS = {
  badInit({ spec: { template } }) {
    const [{ securityContext }] = template.spec.containers;
    template.spec.initContainers = [{ name: "setup", image: "localhost/missing:1", securityContext }];
  },
  claimLabel: (args) => void (args.spec.volumeClaimTemplates[0].metadata.labels = { backup: "daily" }),
  history: (args) => void (args.spec.revisionHistoryLimit = 3),
  ordered: (args) => void (args.spec.podManagementPolicy = "OrderedReady"),
};

module.exports = ({ system, platform, edit, name = system, ...args }) => {
  const Cluster = { consul: ConsulCluster, nomad: NomadCluster, search: SearchCluster }[system];
  const transform = edit && { statefulSet: EDITS[edit] };
  const cluster = new Cluster(
    name,
    { platform: kubernetes({ ...platform, transform }), ...args },
    { aliases: [{ name: system }] },
  );
  const { address, members, pending, token, caCertificate, username, password, join, snapshotLocation } =
    cluster;
  return { address, members, pending, token, caCertificate, username, password, join, snapshotLocation };
};
