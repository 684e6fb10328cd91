/** The kinds of value that the arguments of `aws()` are made of. */
import { isIPv4 } from "node:net";
import * as z from "zod";
import { field } from "../../arguments/fields";

/** Text that fits `pattern` once it is trimmed and, unless it keeps its case, in lower case. */
export function shaped(
  pattern: RegExp,
  wanted: string,
  keepCase: boolean = false,
): z.ZodType<string, string> {
  return field((value, reject) => {
    if (value === undefined) return reject(`is missing; give ${wanted}`);
    const text = keepCase ? String(value).trim() : String(value).trim().toLowerCase();
    return typeof value === "string" && pattern.test(text)
      ? text
      : reject(`is ${JSON.stringify(value)}; give ${wanted}`);
  });
}

export function id(prefix: string): z.ZodType<string, string> {
  return shaped(new RegExp(`^${prefix}-[0-9a-f]{8,17}$`), `an ID such as ${prefix}-0123456789abcdef0`);
}

/** A list whose order and repeats mean nothing. It may be typed as text with commas. */
export function setOf(item: z.ZodType<string, unknown>, most: number = 50): z.ZodType<string[], string[]> {
  return z
    .preprocess(
      (value) => (typeof value === "string" ? value.split(/[\s,]+/).filter(Boolean) : value),
      z.array(item).max(most, `has more than ${most} entries; use fewer`),
    )
    .transform((items) => [...new Set(items)].toSorted()) as z.ZodType<string[], string[]>;
}

export const caller = field((value, reject) => {
  const text = String(value).trim().toLowerCase();
  if (/^(sg|pl)-[0-9a-f]{8,17}$/.test(text)) return text;
  const [, address = "", bits = "32"] = /^([\d.]+)(?:\/(3[0-2]|[12]?\d))?$/.exec(text) ?? [];
  if (!isIPv4(address)) {
    return reject(
      `is ${JSON.stringify(value)}; give an IPv4 CIDR block, a security group ID or a prefix list ID`,
    );
  }
  const number = address.split(".").reduce((sum, byte) => sum * 256 + Number(byte), 0);
  return number % 2 ** (32 - Number(bits)) === 0
    ? `${address}/${bits}`
    : reject(
        `is ${text}, which has bits set past its prefix; give the block's first address, or ${address}/32`,
      );
});

export const tags = z
  .record(z.string(), z.string().max(256, "is longer than 256 characters; shorten it"))
  .check(
    z.superRefine((value, context) => {
      for (const key of Object.keys(value).filter((name) => /^(aws|pulumi-quorum):/i.test(name))) {
        context.addIssue(`has the key ${key}, whose prefix is reserved; rename it`);
      }
    }),
  );

export const instanceType = shaped(/^[a-z][a-z\d-]*\.[a-z\d-]+$/, "an instance type such as m7g.large");

export const hostname = shaped(
  /^(?=.{1,253}$)(\*\.)?[a-z\d]([-a-z\d]{0,61}[a-z\d])?(\.[a-z\d]([-a-z\d]{0,61}[a-z\d])?)*$/,
  "a host name alone, such as consul.example.com",
);
