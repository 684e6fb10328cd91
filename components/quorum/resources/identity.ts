/** The cluster's ID and credentials: made once, and stored before any server uses them. */
import { randomBytes, randomUUID } from "node:crypto";
import type { dynamic } from "@pulumi/pulumi";
import type { KeyPair } from "../pki";
import type { Secrets } from "../system";
import { isKnown, same, userError } from "./props";

export interface IdentityInputs {
  label: string;
  /** What the user brought. */
  given: { ca?: KeyPair; token?: string };
}

export interface IdentityOutputs {
  caCertificate: string;
  secrets: Secrets & { ca: KeyPair };
}

export const identityProvider: dynamic.ResourceProvider<IdentityInputs, IdentityOutputs> = {
  async create({ label, given }) {
    const { createAuthority } = await import("../pki.js");
    const id = randomBytes(4).toString("hex");
    const ca = given.ca ?? (await createAuthority(`${label}-${id} CA`));
    const secrets = {
      ca,
      token: given.token ?? randomUUID(),
      recoveryToken: randomUUID(),
    };
    return { id, outs: { caCertificate: ca.certificate, secrets } };
  },

  /** Running servers would ignore a new token, and distrust a new CA. So nothing here ever changes. */
  async diff(_id, { secrets }, { label, given }) {
    const changed = (["ca", "token"] as const).filter(
      (key) => given[key] !== undefined && isKnown(given[key]) && !same(given[key], secrets[key]),
    );
    if (changed.length === 0) return { changes: false };
    throw userError(
      `${label}: ${changed.join(" and ")} cannot change, because the servers keep what they were founded with; ` +
        "put the earlier value back or remove the argument, or create a new cluster",
    );
  },
};
