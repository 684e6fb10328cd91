/** Validation of arguments that may be outputs of other resources. */
import * as pulumi from "@pulumi/pulumi";
import * as z from "zod";
import { DynamicResource } from "../quorum/resources/dynamic";

/** Throws one error that lists every problem, if there is any. */
export function refuse(problems: string[], resource: pulumi.Resource | undefined): void {
  if (problems.length > 0) throw new pulumi.ResourceError(problems.join("\n"), resource, true);
}

let refusals = 0;

/**
 * `refuse`, for use inside `apply`. An inline program hangs on an error there, because resources go on
 * waiting for the value. So the engine is also handed a resource that fails its check, and ends the run.
 */
export function refuseLate(problems: string[], resource: pulumi.Resource | undefined): void {
  if (problems.length === 0) return;
  refusals += 1;
  void new DynamicResource("Refusal", `arguments-${refusals}`, { problems }, { parent: resource });
  refuse(problems, resource);
}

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
 * the argument's name.
 */
export function readArguments<Shape extends z.ZodRawShape>(
  shape: Shape,
  args: object,
  resource: pulumi.Resource | undefined,
): Reading<Shape> {
  const given: Record<string, unknown> = { ...args };
  const problems = Object.keys(given)
    .filter((key) => !Object.hasOwn(shape, key) && given[key] !== undefined)
    .map((key) => `${key} is not an argument; use one of ${Object.keys(shape).join(", ")}`);
  const values: Record<string, pulumi.Output<unknown>> = {};
  const known: Record<string, unknown> = {};
  for (const [key, schema] of Object.entries(shape)) {
    if (isPlain(given[key])) {
      const result = check(key, schema, given[key]);
      problems.push(...result.problems);
      if (result.problems.length === 0) known[key] = result.value;
      values[key] = pulumi.output(undefined).apply(() => result.value);
    } else {
      values[key] = pulumi.output(given[key] as object).apply((value) => {
        const result = check(key, schema, value);
        refuseLate(result.problems, resource);
        return result.value;
      });
    }
  }
  return { values, known, problems } as Reading<Shape>;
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
  if (issue.code === "unrecognized_keys")
    return `has no setting ${issue.keys.join(" or ")}; remove or rename it`;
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
