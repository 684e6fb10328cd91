/** The schemas that arguments are made of. A schema's input type is the type that users see. */
import { closest, distance } from "fastest-levenshtein";
import * as z from "zod";

/** A field that `read` converts. For a bad value, it calls `reject` with what is wrong and the fix. */
export function field<Value, Given = Value>(
  read: (value: unknown, reject: (message: string) => never) => Value,
): z.ZodType<Value, Given> {
  return z
    .unknown()
    .optional()
    .transform((value, context) =>
      read(value, (message) => {
        context.addIssue(message);
        return z.NEVER;
      }),
    ) as z.ZodType<Value, Given>;
}

/** A number, or text such as `"3"`. `problem` says what is wrong with it, if anything. */
export function numeric<Given = number | string>(
  problem: (value: number) => string | undefined,
): z.ZodType<number, Given> {
  return field((value, reject) => {
    const number =
      typeof value === "string" && /^\s*[-+]?\d+(\.\d+)?\s*$/.test(value) ? Number(value) : value;
    if (typeof number !== "number")
      return reject(`is ${JSON.stringify(value)}, which is not a number; use digits`);
    const message = problem(number);
    return message === undefined ? number : reject(message);
  });
}

export function wholeNumber<Given = number | string>(least: number, most: number): z.ZodType<number, Given> {
  return numeric((value) =>
    Number.isInteger(value) && value >= least && value <= most
      ? undefined
      : `is ${value}, which is out of range; use a whole number from ${least} to ${most}`,
  );
}

/** A boolean, or the text `true` or `false` in any letter case. */
export const flag: z.ZodType<boolean, boolean> = field((value, reject) => {
  const text = String(value).trim().toLowerCase();
  if (text === "true" || text === "false") return text === "true";
  return reject(`is ${JSON.stringify(value)}, which is not a boolean; use true or false`);
});

/** Text or a number whose change asks for something. */
export const trigger = z
  .union([z.string(), z.number()], "has the wrong type; give text or a number")
  .transform(String)
  .default("");

export interface Plain {
  /** What follows "is an output, but". */
  whyPlain: string;
}

/** Marks an argument that cannot be an output. Its type then says so too. */
export function plain<Schema extends z.ZodType>(
  schema: Schema,
  cause: string = "it decides which resources exist",
  fix: string = "give true or false",
): Schema & Plain {
  return Object.assign(schema, { whyPlain: `${cause}; ${fix}` });
}

/** The same for an object, whose fields may be outputs. */
export function plainObject<Schema extends z.ZodType>(schema: Schema): Schema & Plain {
  return plain(schema, undefined, "give a plain object with outputs inside");
}

/** The name that was probably meant or, without a near one, all of them. */
export function suggest(typed: string, names: string[]): string {
  const fold = (name: string): string => name.slice(0, 100).toLowerCase().replaceAll(/[-_]/g, "");
  const [wanted, folded] = [fold(typed), names.map(fold)];
  const nearest = closest(wanted, folded);
  const near =
    distance(wanted, nearest) <= Math.max(1, wanted.length / 3)
      ? nearest
      : folded.find((name) => wanted.length > 3 && name.startsWith(wanted));
  return near ? `did you mean ${names[folded.indexOf(near)]}?` : `use one of ${names.join(", ")}`;
}

export function checkField(
  key: string,
  schema: z.core.$ZodType,
  value: unknown,
): { value: unknown; problems: string[] } {
  const result = z.safeParse(schema, value ?? undefined, { error: explain });
  const issues = result.error?.issues ?? [];
  return {
    value: result.data,
    problems: issues.map((issue) => `${[key, ...issue.path].join(".")} ${issue.message}`),
  };
}

function explain(issue: z.core.$ZodRawIssue): string | undefined {
  if (issue.code === "unrecognized_keys") {
    const { shape } = issue.inst as z.ZodObject;
    return `has no setting ${issue.keys.join(" or ")}; ${suggest(String(issue.keys[0]), Object.keys(shape))}`;
  }
  if (issue.code !== "invalid_type") return undefined;
  return issue.input === undefined
    ? "is missing; set it"
    : `has the wrong type; give a value of type ${issue.expected}`;
}

/** Settings within an argument. Unlike `z.strictObject`, its type keeps their comments. */
export function group<Shape extends z.ZodRawShape>(shape: Shape): z.ZodObject<Shape, z.core.$strict> {
  return z.strictObject(shape) as unknown as z.ZodObject<Shape, z.core.$strict>;
}
