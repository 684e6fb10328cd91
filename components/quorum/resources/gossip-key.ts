/** The gossip key, stored before any server uses it, with the keys that it has replaced. */
import { randomBytes } from "node:crypto";
import type { dynamic } from "@pulumi/pulumi";

export interface Keyring {
  key: string;
  /** Earlier keys, newest first. An interrupted rotation may have left any of them in use. */
  retired: string[];
}

export interface GossipKeyInputs {
  /** The user's key, or the primary's. Without one, the key stays as it is until `rotation` changes. */
  given?: string | null;
  rotation: string;
}

export interface GossipKeyOutputs {
  keyring: Keyring;
  rotation: string;
}

/** The step of a rollout that rotates it. */
export const ROTATE_GOSSIP_KEY = "move every agent to the new gossip key";

/** Enough for this many rotations in a row that never reached the servers. */
const MAX_RETIRED = 16;

function newKey(): string {
  return randomBytes(32).toString("base64");
}

export const gossipKeyProvider: dynamic.ResourceProvider<GossipKeyInputs, GossipKeyOutputs> = {
  create: async ({ given, rotation }) => ({
    id: "gossip",
    outs: { keyring: { key: given ?? newKey(), retired: [] }, rotation },
  }),
  diff: async (_id, olds, { given, rotation }) => ({
    changes: rotation !== olds.rotation || (given ?? olds.keyring.key) !== olds.keyring.key,
  }),
  async update(_id, { keyring }, { given, rotation }) {
    const key = given ?? newKey();
    const retired = [keyring.key, ...keyring.retired]
      .filter((earlier) => earlier !== key)
      .slice(0, MAX_RETIRED);
    return { outs: { keyring: { key, retired }, rotation } };
  },
};
