/** An ID and a secret, made once. Tokens are derived from the secret, so they are stored before they exist. */
import { createHmac, randomBytes } from "node:crypto";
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

/** A UUID that tells nothing about `secret`, or about the UUID for another purpose. */
export function deriveUuid(secret: string, purpose: string): string {
  const hex = createHmac("sha256", secret).update(purpose).digest("hex");
  return hex.replace(/^(.{8})(.{4})(.{4})(.{4})(.{12}).*/, "$1-$2-$3-$4-$5");
}
