import type { SystemProfile } from "../../model/profile";
import { isEnterprise, isNewer, release } from "../../model/version";

/** The client metadata that names its node pool component. */
export const POOL_META = "quorum_pool";

const VALIDATES_SINCE = "1.3.0";

/** The variables that its command line reads. */
export const NOMAD_ENV = {
  address: "NOMAD_ADDR",
  token: "NOMAD_TOKEN",
  ca: "NOMAD_CACERT",
  serverName: "NOMAD_TLS_SERVER_NAME",
};

/** The first image of each line came with these releases. */
function imageProblem(version: string): string | undefined {
  const first = release(version).startsWith("1.5.") ? "1.5.7" : "1.4.11";
  return isNewer(first, release(version)) ? "Nomad's images begin with 1.4.11, 1.5.7 and 1.6.0" : undefined;
}

export const nomadProfile: SystemProfile = {
  name: "nomad",
  slot: 1,
  ports: () => [
    { name: "api", number: 4646, udp: false, audience: "callers" },
    { name: "peer", number: 4647, udp: false, audience: "agents" },
    { name: "gossip", number: 4648, udp: true, audience: "servers" },
  ],
  image: (version) =>
    isEnterprise(version)
      ? `hashicorp/nomad-enterprise:${release(version)}-ent`
      : `hashicorp/nomad:${version}`,
  imageProblem,
  args: (configDirs) => ["agent", ...configDirs.map((directory) => `-config=${directory}`)],
  validateArgs: (configDirs, version) =>
    isNewer(VALIDATES_SINCE, release(version)) ? undefined : ["config", "validate", ...configDirs],
  ownedFlags: (
    "dev dev-connect dev-consul dev-vault server client bootstrap-expect data-dir dc region node bind encrypt " +
    "join retry-join acl-enabled config"
  ).split(" "),
  env: { CHECKPOINT_DISABLE: "1" },
  stateDir: "server/raft",
  recoverable: true,
  hasAgentAddress: true,
  alivePath: "/v1/status/leader?stale",
  readyPath: "/v1/agent/health?type=server",
};
