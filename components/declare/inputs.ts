/** Validation of arguments that may be outputs of other resources. */
import * as pulumi from "@pulumi/pulumi";
import { closest, distance } from "fastest-levenshtein";
import * as z from "zod";
import { refuseLate } from "./refusals";

export { refuse, refuseLate, reportProblems } from "./refusals";

/** Whether a value holds no output or promise. */
export function isPlain(value: unknown, depth: number = 0): boolean {
  if (pulumi.Output.isInstance(value) || value instanceof Promise) return false;
  // Deeper values count as plain, so that a cycle reaches validation instead of overflowing the stack.
  if (typeof value !== "object" || value === null || depth > 200) return true;
  return Object.values(value).every((item) => isPlain(item, depth + 1));
}

/** One output for each field of a schema. */
export type Resolved<Shape extends z.ZodRawShape> = {
  [Key in keyof Shape]: pulumi.Output<z.output<Shape[Key]>>;
};

export interface Reading<Shape extends z.ZodRawShape> {
  /** Each argument, checked when it arrives. A secret or unknown one does not affect the others. */
  values: Resolved<Shape>;
  /** The arguments that are plain and valid, with their defaults. */
  known: Partial<z.output<z.ZodObject<Shape>>>;
  /** What is wrong with the plain ones. Pass these to `refuse`. */
  problems: string[];
}

/**
 * Checks plain arguments at once and the rest on arrival. A message in the schema is the text that follows
 * the argument's name. `others` are the arguments that the caller reads itself.
 */
export function readArguments<Shape extends z.ZodRawShape>(
  shape: Shape,
  args: object,
  resource: pulumi.Resource | undefined,
  others: string[] = [],
): Reading<Shape> {
  const given: Record<string, unknown> = { ...args };
  const problems = Object.keys(given)
    .filter((key) => !Object.hasOwn(shape, key) && given[key] !== undefined)
    .map((key) => `${key} is not an argument; ${suggest(key, [...Object.keys(shape), ...others])}`);
  const values: Record<string, pulumi.Output<unknown>> = {};
  const known: Record<string, unknown> = {};
  for (const [key, schema] of Object.entries(shape)) {
    if (isPlain(given[key])) {
      const result = check(key, schema, given[key]);
      problems.push(...result.problems);
      if (result.problems.length === 0) known[key] = result.value;
      // Nothing may be built from a value that was refused.
      values[key] = pulumi
        .output(undefined)
        .apply(() => (key in known ? result.value : new Promise(() => {})));
    } else {
      values[key] = pulumi.output(given[key] as object).apply(async (value) => {
        const result = check(key, schema, value);
        await refuseLate(result.problems, resource);
        return result.value;
      });
    }
  }
  return { values, known, problems } as Reading<Shape>;
}

/** The name that was probably meant or, without a near one, all of them. */
function suggest(typed: string, names: string[]): string {
  const fold = (name: string): string => name.slice(0, 100).toLowerCase().replaceAll(/[-_]/g, "");
  const [wanted, folded] = [fold(typed), names.map(fold)];
  const nearest = closest(wanted, folded);
  const near =
    distance(wanted, nearest) <= Math.max(1, wanted.length / 3)
      ? nearest
      : folded.find((name) => wanted.length > 3 && name.startsWith(wanted));
  return near ? `did you mean ${names[folded.indexOf(near)]}?` : `use one of ${names.join(", ")}`;
}

function check(key: string, schema: z.core.$ZodType, value: unknown): { value: unknown; problems: string[] } {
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

/** A field that `read` converts. For a bad value, it calls `reject` with what is wrong and the fix. */
export function field<Value>(
  read: (value: unknown, reject: (message: string) => never) => Value,
): z.ZodType<Value, unknown> {
  return z
    .unknown()
    .optional()
    .transform((value, context) =>
      read(value, (message) => {
        context.addIssue(message);
        return z.NEVER;
      }),
    );
}

/** A number, or text such as `"3"`. `problem` says what is wrong with it, if anything. */
export function numeric(problem: (value: number) => string | undefined): z.ZodType<number, unknown> {
  return field((value, reject) => {
    const number =
      typeof value === "string" && /^\s*[-+]?\d+(\.\d+)?\s*$/.test(value) ? Number(value) : value;
    if (typeof number !== "number")
      return reject(`is ${JSON.stringify(value)}, which is not a number; use digits`);
    const message = problem(number);
    return message === undefined ? number : reject(message);
  });
}

export function wholeNumber(least: number, most: number): z.ZodType<number, unknown> {
  return numeric((value) =>
    Number.isInteger(value) && value >= least && value <= most
      ? undefined
      : `is ${value}, which is out of range; use a whole number from ${least} to ${most}`,
  );
}

/** A boolean, or the text `true` or `false` in any letter case. */
export const flag: z.ZodType<boolean, unknown> = field((value, reject) => {
  const text = String(value).trim().toLowerCase();
  if (text === "true" || text === "false") return text === "true";
  return reject(`is ${JSON.stringify(value)}, which is not a boolean; use true or false`);
});
