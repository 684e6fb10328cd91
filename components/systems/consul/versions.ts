import type { VersionTable } from "../../rules/version";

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
  grpcTlsPort: "1.14.0",
  transfer: "1.15.0",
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
  stops: [
    { release: "1.8.19", before: ">=1.9.0" },
    { release: "1.10.12", before: ">=1.11.0" },
    { release: "1.21.7", before: ">=2.0.0" },
  ],
  longTermLines: ["1.15", "1.18", "1.21"],
};
