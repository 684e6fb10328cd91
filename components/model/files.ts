/** The files that servers and agents run with. Agents read their configuration in the order of these names. */

/** File names and their text. */
export type Files = Record<string, string>;

export const AGENT_FILE = "10-agent.json";

/** The configuration file for `System.unrolledConfig`. */
export const UNROLLED_FILE = "15-unrolled.json";

/** The user's settings, which win over our defaults. */
export const USER_FILE = "20-config";

/** The configuration file for `ServerFiles.place`. */
export const PLACEMENT_FILE = "30-member.json";

/** The configuration file for an open genesis record's `config`. It must not exist in any other case. */
export const GENESIS_FILE = "50-genesis.json";

/** The names of files in `Placement.secretsDir`. */
export const SECRET_FILES = {
  ca: "ca.pem",
  certificate: "server.pem",
  key: "server-key.pem",
  license: "license.hclic",
  config: "40-secrets.json",
  /** An agent reads it only while it has no keyring, so a change to it restarts nobody. */
  gossip: "41-gossip.json",
};

/** `SECRET_FILES` for a client agent, whose certificate no server accepts as a server's. */
export const CLIENT_FILES = { ...SECRET_FILES, certificate: "client.pem", key: "client-key.pem" };

/**
 * For a platform that stops and starts servers by itself, as in a node drain: two scripts, and the credentials that
 * they read beside themselves. Each script is given the member's name and its API port.
 */
export const HOOK_FILES = {
  /** Fails while a server that has just started is still catching up. It never fails only because it cannot tell. */
  started: "hook-started",
  /** Hands leadership over, where the server has it and can. */
  stopping: "hook-stopping",
  token: "hook-token",
  clientCertificate: "hook-client.pem",
  clientKey: "hook-client-key.pem",
};
