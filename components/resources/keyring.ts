/** The gossip key or the admin token: stored before any server uses it, with those that it has replaced. */
import { randomBytes, randomUUID } from "node:crypto";
import type { dynamic } from "@pulumi/pulumi";
import type { Keyring } from "../model/credentials";

export interface KeyringInputs {
  /** The user's key, or the primary's. Without one, the key stays as it is until `rotation` changes. */
  given?: string | null;
  rotation: string;
}

export interface KeyringOutputs {
  keyring: Keyring;
  rotation: string;
}

/** Enough for this many rotations in a row that never reached the servers. */
const MAX_RETIRED = 16;

/** Taking a value out of `rotate` asks for nothing. */
export function asksForRotation(olds: { rotation: string }, rotation: string): boolean {
  return rotation !== "" && rotation !== olds.rotation;
}

function keyringProvider(
  id: string,
  make: () => string,
): dynamic.ResourceProvider<KeyringInputs, KeyringOutputs> {
  return {
    create: async ({ given, rotation }) => ({
      id,
      outs: { keyring: { key: given ?? make(), retired: [] }, rotation },
    }),
    diff: async (_id, olds, { given, rotation }) => ({
      changes: given ? given !== olds.keyring.key : asksForRotation(olds, rotation),
    }),
    async update(_id, { keyring }, { given, rotation }) {
      const key = given ?? make();
      const retired = [keyring.key, ...keyring.retired]
        .filter((earlier) => earlier !== key)
        .slice(0, MAX_RETIRED);
      return { outs: { keyring: { key, retired }, rotation } };
    },
  };
}

export const gossipKeyProvider = keyringProvider("gossip", () => randomBytes(32).toString("base64"));
export const adminTokenProvider = keyringProvider("token", randomUUID);
