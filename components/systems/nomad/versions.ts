import type { VersionTable } from "../../model/version";

const since = {
  licensePath: "1.1.0",
  /** Nodes and allocations can be filtered and paged, and a drain carries metadata. */
  pagedLists: "1.3.0",
  /** ACLs can be bootstrapped with a token that was stored beforehand. */
  bootstrapSecret: "1.3.2",
  /** Root keys exist, as files outside Raft. */
  keystore: "1.4.0",
  grpcCa: "1.4.4",
  drainOnShutdown: "1.5.4",
  nodePools: "1.6.0",
  transfer: "1.7.0",
  workloadIdentity: "1.7.0",
  consulPartitions: "1.7.3",
  keysInRaft: "1.9.0",
  /** Servers turn away clients from before node pools. */
  strictClients: "1.9.0",
  /** Workloads can no longer reach Consul through an agent's token. */
  identitiesOnly: "1.10.0",
};

export const nomadVersions: VersionTable<keyof typeof since> = {
  title: "Nomad",
  lines: ["0.10", "0.11", "0.12", ...Array.from({ length: 12 }, (_, minor) => `1.${minor}`), "2.0"],
  oldest: "0.12.11",
  since,
  hazards: [
    {
      range: "0.11.0 - 0.12.10 || 1.0.0 - 1.0.1",
      kind: "joiner",
      harm: "lets a joining server found a cluster of its own",
      use: "0.12.11, or 1.0.2 or later",
    },
    {
      range: "1.4.0",
      kind: "quorum",
      harm: "crashes the older servers during an upgrade",
      use: "1.4.1 or later",
    },
    { range: "1.7.0", kind: "data", harm: "fails to replicate its root keys", use: "1.7.2 or later" },
    { range: "1.7.1", kind: "defect", harm: "misreads the CPUs of clients", use: "1.7.2 or later" },
    { range: "1.9.0", kind: "defect", harm: "never marks a silent client as down", use: "1.9.3 or later" },
    { range: "1.9.2", kind: "data", harm: "can drop all cluster state", use: "1.9.3 or later" },
    {
      range: "2.0.1",
      kind: "defect",
      harm: 'denies the calls of clients for jobs in the node pool "all"',
      use: "2.0.2 or later",
    },
    {
      range: "<1.0.10 || 1.1.0 - 1.1.3",
      kind: "vulnerability",
      harm: "lets a client's certificate reach Raft (CVE-2021-37218)",
      use: "1.0.10, or 1.1.4 or later",
    },
  ],
  cautions: [
    {
      from: "<1.11.0",
      to: "1.11.0 - 1.11.3",
      advice:
        "there a server misses that a peer which restarted in place was upgraded, and may let every client's " +
        "identity expire a day later; change restart once this update is done, or use 1.11.4+ent or 2.0 instead",
    },
  ],
  stops: [],
  deadEnds: [
    {
      from: "<1.8.14 || 1.9.0 - 1.9.9 || 1.10.0 - 1.10.1",
      to: "1.8.14 - 1.8.15 || 1.9.10 - 1.9.11 || 1.10.2 - 1.10.3",
      enterprise: true,
      harm: "can crash the older servers once it leads",
      use: "1.8.16+ent, 1.9.12+ent, or 1.10.5+ent or later",
    },
  ],
  longTermLines: ["1.8", "1.10"],
};
