import type { VersionTable } from "../../model/version";

const since = {
  jwtAuth: "1.8.0",
  uiConfig: "1.9.0",
  licensePath: "1.10.0",
  /** `initial_management` and `agent_recovery` replace `master` and `agent_master`. */
  tokenNames: "1.11.0",
  adminPartitions: "1.11.0",
  /** The `mesh` rule takes config entries over from `operator`. */
  meshRule: "1.11.0",
  tlsBlock: "1.12.0",
  peering: "1.13.0",
  grpcTlsPort: "1.14.0",
  transfer: "1.15.0",
  /** A server that was off for longer than `server_rejoin_age_max` refuses to start. */
  rejoinAge: "1.15.3",
};

export const consulVersions: VersionTable<keyof typeof since> = {
  title: "Consul",
  lines: [...Array.from({ length: 23 }, (_, minor) => `1.${minor}`), "2.0"],
  oldest: "1.7.0",
  since,
  hazards: [
    { range: "1.13.0", kind: "data", harm: "can fail to restore its state", use: "1.13.1 or later" },
    { range: "1.13.8", kind: "defect", harm: "breaks Nomad's service mesh jobs", use: "1.13.9 or later" },
    {
      range: "1.15.0 - 1.15.1",
      kind: "defect",
      harm: "can stop renewing service mesh certificates",
      use: "1.15.2 or later",
    },
    {
      range: "1.16.0 - 1.16.1",
      kind: "defect",
      harm: "can give service mesh proxies wrong endpoints after a snapshot is restored",
      use: "1.16.6 or later",
    },
    {
      range: "1.16.5 || 1.17.2",
      kind: "defect",
      harm: "keeps terminating gateways from reaching services over TLS",
      use: "1.16.6, or 1.17.3 or later",
    },
    {
      range: "1.22.4",
      kind: "defect",
      harm: "cuts every API request off after 30 s, blocking queries and snapshots included",
      use: "the newest 1.22 patch, or 2.0",
    },
    {
      range: "<1.8.15 || 1.9.0 - 1.9.8 || 1.10.0 - 1.10.1",
      kind: "vulnerability",
      harm: "lets any agent's certificate reach Raft (CVE-2021-37219)",
      use: "1.8.15, 1.9.9, 1.10.2 or later",
    },
    {
      range: "1.4.3",
      kind: "vulnerability",
      harm: "ignores verify_server_hostname (CVE-2019-9764)",
      use: "1.4.4 or later",
    },
  ],
  cautions: [
    {
      to: ">=1.10.0 <1.21.7",
      enterprise: true,
      advice:
        "it may not start on a licence from IBM; before you set a new or renewed license, " +
        "move the servers and every pool to 1.21.7+ent or later",
    },
    {
      from: "<2.0.0",
      to: ">=2.0.0",
      enterprise: true,
      advice:
        "Consul 2 does not start on a licence that HashiCorp issued; " +
        "if license still is one, set the one from IBM in an update of its own first",
    },
  ],
  stops: [
    { release: "1.8.19", before: ">=1.9.0" },
    { release: "1.10.12", before: ">=1.11.0" },
    { release: "1.21.7", before: ">=2.0.0", enterprise: true },
  ],
  longTermLines: ["1.15", "1.18", "1.21"],
};
