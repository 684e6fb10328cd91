/** The cluster's ID, and the token that opens a single server: made once, and stored before any server uses them. */
import { randomBytes, randomUUID } from "node:crypto";
import type { dynamic } from "@pulumi/pulumi";

export interface IdentityOutputs {
  recoveryToken: string;
}

export const identityProvider: dynamic.ResourceProvider<object, IdentityOutputs> = {
  create: async () => ({ id: randomBytes(4).toString("hex"), outs: { recoveryToken: randomUUID() } }),
  diff: async () => ({ changes: false }),
};
