/** The kinds of value that the arguments of `kubernetes()` are made of. */
import * as z from "zod";
import { field } from "../../arguments/fields";

export const DNS_LABEL = "[a-z0-9]([-a-z0-9]{0,61}[a-z0-9])?";
const DNS_NAME = `${DNS_LABEL}(\\.${DNS_LABEL})*`;
const WORD = "[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?";
const KEY = new RegExp(`^(${DNS_NAME}/)?${WORD}$`);

/** Text of a given form, without the white space around it. */
export function matching(pattern: string, fix: string): z.ZodType<string, string> {
  const form = new RegExp(`^(${pattern})$`);
  return field((value, reject) => {
    const text = ["string", "number", "boolean"].includes(typeof value) ? String(value).trim() : undefined;
    if (text !== undefined && text.length <= 512 && form.test(text)) return text;
    return reject(`is ${JSON.stringify(value)?.slice(0, 100)}, which Kubernetes does not accept; use ${fix}`);
  });
}

export function keyed(
  value: z.ZodType<string, unknown>,
  owned: (key: string) => boolean = () => false,
): z.ZodDefault<z.ZodType<Record<string, string>, Record<string, string>>> {
  return z
    .record(z.string(), value)
    .superRefine((entries, context) => {
      for (const key of Object.keys(entries)) {
        if (key.length > 317 || !KEY.test(key))
          context.addIssue(`has the invalid key ${JSON.stringify(key)}; use a key such as example.com/team`);
        else if (owned(key)) context.addIssue(`sets ${key}, which the component owns; remove it`);
      }
    })
    .default({}) as ReturnType<typeof keyed>;
}

export const objectName = matching(DNS_NAME, "lower-case letters, digits, - and .");
export const labelValue = matching(`(${WORD})?`, "at most 63 letters, digits, -, _ and .");
export const annotations = keyed(z.union([z.string(), z.number(), z.boolean()]).transform(String), (key) =>
  /^(pulumi-quorum|pulumi\.com)\//.test(key),
);
export const amounts = z.record(
  z.string(),
  matching("(\\d+\\.?\\d*|\\.\\d+)([KMGTPE]i|[mkMGTPE]|e\\d+)?", "a quantity such as 500m or 2Gi"),
);

export const image = matching(
  "[a-z0-9][-\\w.]*(:\\d+)?(/[-a-z0-9_.]+)*(:[-\\w.]+)?(@\\w+:[a-f0-9]+)?",
  "repository[:tag]",
).optional();

function hostnameOf(pattern: string): z.ZodType<string, string> {
  return z.string().toLowerCase().pipe(matching(pattern, "a host name alone, such as consul.example.com"));
}

export const hostname = hostnameOf(DNS_NAME);

export const certificateName = hostnameOf(`(\\*\\.)?${DNS_NAME}`);

export const cidrBlocks = z.array(
  z.union([z.cidrv4(), z.cidrv6()], "is not a CIDR block; use one such as 10.0.0.0/8"),
);

export type Strictness = "required" | "preferred";

export const strictness = z
  .string()
  .trim()
  .toLowerCase()
  .pipe(z.enum(["required", "preferred"], 'must be "required" or "preferred"')) as z.ZodType<
  Strictness,
  Strictness
>;
