/**
 * A rollout looks at its cluster in `check`, which gets the last inputs and can refuse without a stack trace.
 * `diff` follows at once, and uses what was seen.
 */
import type { dynamic } from "@pulumi/pulumi";
import { BlindError, FatalError, messageOf } from "../model/errors";
import { outputFor } from "../rollout/output";
import { componentUrn } from "./attribution";
import { isKnown } from "./props";

/** The inputs, with the last update's values in place of those that are not known yet. */
export function orEarlier<Inputs extends object>(
  news: Inputs,
  olds: Inputs | undefined,
  keys: (keyof Inputs)[],
): Inputs {
  const unknown = olds ? keys.filter((key) => !isKnown(news[key])) : [];
  return { ...news, ...Object.fromEntries(unknown.map((key) => [key, olds?.[key]])) };
}

export interface Previews<Inputs, Seen> {
  check(olds: Inputs, news: Inputs): Promise<dynamic.CheckResult<Inputs>>;
  /** What this update's `check` saw, if it found nothing to do. */
  idle(olds: Inputs, news: Inputs): Promise<Seen | undefined>;
}

/** `preview` prints the plan, and gives what it saw only when there is nothing to do. A `FatalError` refuses. */
export function previews<Inputs extends { label: string }, Seen>(
  preview: (news: Inputs, olds: Inputs | undefined) => Promise<Seen | undefined>,
): Previews<Inputs, Seen> {
  const seen = new Map<string, Seen | undefined>();
  const keyOf = ({ label }: Inputs): string => componentUrn.getStore() ?? label;
  async function check(olds: Inputs, news: Inputs): Promise<dynamic.CheckResult<Inputs>> {
    seen.set(keyOf(news), undefined);
    try {
      seen.set(keyOf(news), await preview(news, olds.label === undefined ? undefined : olds));
    } catch (error) {
      const blind = error instanceof BlindError && olds.label !== undefined;
      const reason = `${blind ? "could not look at the cluster: " : ""}${messageOf(error)}`;
      if (blind || error instanceof FatalError) return { inputs: news, failures: [{ property: "", reason }] };
      outputFor().warn(`no plan, because the cluster could not be observed: ${reason}`);
    }
    return { inputs: news };
  }
  return {
    check,
    async idle(olds, news) {
      // Newer engines also compare during `refresh`, without a check.
      if (!seen.has(keyOf(news))) await check(olds, news);
      return seen.get(keyOf(news));
    },
  };
}
