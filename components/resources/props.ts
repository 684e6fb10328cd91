/** Resource properties as the provider process receives them. */
import { canonicalJson } from "../model/digest";

/** Stands for a value that is not known during a preview. */
const UNKNOWN = "04da6b54-80e4-46f7-96ec-b56ff0331ba9";

export function isKnown(value: unknown): boolean {
  return !(JSON.stringify(value) ?? "").includes(UNKNOWN);
}

/** A secret that holds nothing arrives as `null`, and is stored as nothing. */
export function same(a: unknown, b: unknown): boolean {
  return canonicalJson(a ?? null) === canonicalJson(b ?? null);
}

/** Whether any input differs. `olds` may hold outputs too; an input that was removed counts only if it is in `optional`. */
export function inputsChanged<Inputs extends object>(
  olds: Inputs,
  news: Inputs,
  optional: (keyof Inputs)[] = [],
): boolean {
  const keys = [...(Object.keys(news) as (keyof Inputs)[]), ...optional];
  return keys.some((key) => !same(olds[key], news[key]));
}

/** The settings, among those that `owner` keeps for life, whose value has changed. */
export function changedImmutables(
  olds: Record<string, string>,
  news: Record<string, string>,
  owner: string,
): string[] {
  if (typeof news !== "object") return [];
  return Object.keys(olds)
    .filter((key) => key in news && isKnown(news[key]) && olds[key] !== news[key])
    .map(
      (key) =>
        `${key} goes from ${JSON.stringify(olds[key])} to ${JSON.stringify(news[key])}, but it is ` +
        `fixed once a ${owner} exists; put the earlier value back, or create a new ${owner}`,
    );
}

/** An error for the user. The provider host prints the stack of what `diff` throws, so it has none. */
export function userError(message: string): Error {
  return Object.assign(new Error(message), { stack: "" });
}
