/** Keys and tokens, as the program, the rollout and the systems pass them around. */
import { createHmac } from "node:crypto";

export interface KeyPair {
  certificate: string;
  privateKey: string;
}

export interface Keyring {
  key: string;
  /** Earlier keys, newest first. An interrupted rotation may have left any of them in use. */
  retired: string[];
}

/** The steps of a rollout that rotate them. */
export const ROTATE_GOSSIP_KEY = "move every agent to the new gossip key";
export const INSTALL_TOKEN = "install the admin token";
export const REVOKE_TOKEN = "revoke the old admin token";

/** A UUID that tells nothing about `secret`, or about the UUID for another purpose. */
export function deriveUuid(secret: string, purpose: string): string {
  const hex = createHmac("sha256", secret).update(purpose).digest("hex");
  return hex.replace(/^(.{8})(.{4})(.{4})(.{4})(.{12}).*/, "$1-$2-$3-$4-$5");
}
