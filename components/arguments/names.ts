import * as z from "zod";
import { field } from "./fields";

/** A name that ends up in certificates and DNS, where letter case means nothing. */
export const dnsLabel: z.ZodType<string, string> = field((value, reject) => {
  const name = typeof value === "string" ? value.trim().toLowerCase() : "";
  if (/^[a-z0-9]([a-z0-9_-]{0,61}[a-z0-9])?$/.test(name)) return name;
  return reject(
    `is ${JSON.stringify(value)}, which is not a DNS label; use up to 63 letters, digits and dashes`,
  );
});

/** An admin partition's name in lower case, as Consul stores it. `partitionProblems` judges the rest. */
export const partitionName: z.ZodType<string, string> = field((value, reject) =>
  typeof value === "string"
    ? value.trim().toLowerCase()
    : reject("has the wrong type; give a name or an AdminPartition"),
);

export const nodePoolName: z.ZodType<string, string> = z
  .string()
  .trim()
  .regex(/^[\w-]{1,128}$/, "is not a node pool's name; use up to 128 letters, digits, - and _");
