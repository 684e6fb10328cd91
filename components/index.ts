export type { ClusterConnection } from "./cluster";
export type { AutopilotArgs, ClusterArgs } from "./cluster-args";
export { ConsulCluster, type ConsulClusterArgs } from "./consul-cluster";
export { NomadCluster, type NomadClusterArgs } from "./nomad-cluster";
export type { Platform } from "./quorum/platform";
export type { ClusterMember } from "./quorum/resources/rollout";
export type { Transform } from "./quorum/transform";
export { SearchCluster, type SearchClusterArgs } from "./search-cluster";
export type { SearchJoin } from "./systems/search/join";
