/** Validation of arguments that may be outputs of other resources. */
import * as pulumi from "@pulumi/pulumi";
import * as z from "zod";
import { checkField, type Plain, suggest } from "../arguments/fields";
import { refuseLate } from "./refusals";

export function isPending(value: unknown): boolean {
  return pulumi.Output.isInstance(value) || value instanceof Promise;
}

/** Whether a value holds no output or promise. */
export function isPlain(value: unknown, depth: number = 0): boolean {
  if (isPending(value)) return false;
  // Deeper values count as plain, so that a cycle reaches validation instead of overflowing the stack.
  if (typeof value !== "object" || value === null || depth > 200) return true;
  return Object.values(value).every((item) => isPlain(item, depth + 1));
}

/** As a schema's input type, it gives users this type as it is. */
export interface Exact<Type> {
  exactly: Type;
}

/** The same data, with outputs allowed at every level below the top. */
export type WithInputs<Data> =
  Data extends Exact<infer Type>
    ? Type
    : Data extends (infer Item)[]
      ? pulumi.Input<WithInputs<Item>>[]
      : Data extends object
        ? { [Key in keyof Data]: pulumi.Input<WithInputs<Exclude<Data[Key], undefined>>> }
        : Data;

type Argument<Schema> = Schema extends Plain
  ? WithInputs<Exclude<z.input<Schema>, undefined>>
  : pulumi.Input<WithInputs<Exclude<z.input<Schema>, undefined>>>;

/** The arguments that a shape reads, each with the comment that it has there. */
export type ArgsOf<Shape> = {
  [Key in keyof Shape as undefined extends z.input<Shape[Key]> ? never : Key]: Argument<Shape[Key]>;
} & {
  [Key in keyof Shape as undefined extends z.input<Shape[Key]> ? Key : never]?: Argument<Shape[Key]>;
};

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
    if ("whyPlain" in schema && isPending(given[key]))
      problems.push(`${key} is an output, but ${schema.whyPlain}`);
    if (isPlain(given[key])) {
      const result = checkField(key, schema, given[key]);
      problems.push(...result.problems);
      if (result.problems.length === 0) known[key] = result.value;
      // Nothing may be built from a value that was refused.
      values[key] = pulumi
        .output(undefined)
        .apply(() => (key in known ? result.value : new Promise(() => {})));
    } else {
      values[key] = pulumi.output(given[key] as object).apply(async (value) => {
        const result = checkField(key, schema, value);
        await refuseLate(result.problems, resource);
        return result.value;
      });
    }
  }
  return { values, known, problems } as Reading<Shape>;
}
