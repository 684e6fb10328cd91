/** An ID and a secret, made once. Tokens are derived from the secret, so they are stored before they exist. */
import { randomBytes } from "node:crypto";
import type { dynamic } from "@pulumi/pulumi";

export interface SeedOutputs {
  secret: string;
}

export const seedProvider: dynamic.ResourceProvider<object, SeedOutputs> = {
  create: async () => ({
    id: randomBytes(4).toString("hex"),
    outs: { secret: randomBytes(32).toString("hex") },
  }),
  diff: async () => ({ changes: false }),
};
