/** The customary ports of each system, and what listens there. */
export const CLUSTER_PORTS = new Map<number, string>([
  [4646, "Nomad's API"],
  [4647, "Nomad's RPC and Raft"],
  [4648, "Nomad's gossip"],
  [8300, "Consul's RPC and Raft"],
  [8301, "Consul's LAN gossip"],
  [8302, "Consul's WAN gossip"],
  [8500, "Consul's API"],
  [8501, "Consul's API over TLS"],
  [8502, "Consul's gRPC"],
  [8503, "Consul's gRPC over TLS"],
  [8600, "Consul's DNS"],
  [9200, "the search API"],
  [9300, "search transport"],
]);
