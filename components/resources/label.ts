/**
 * A component's label is its first name, and outlasts a rename. Its guard holds it, as it has in every release.
 * So whatever the guard is told must be worked out before the label is known, with a stand-in for it.
 */
import type { dynamic } from "@pulumi/pulumi";
import { isKnown } from "./props";

/** It is a valid label, and no text that anyone would type. */
export const LABEL_STAND_IN = "label-5c1e0b7a94d3f268";

/** Puts the label wherever plain data has the stand-in. */
export function fillLabel<Value>(value: Value, label: string): Value {
  if (typeof value === "string") return value.replaceAll(LABEL_STAND_IN, () => label) as Value;
  if (Array.isArray(value)) return value.map((item) => fillLabel(item, label)) as Value;
  if (typeof value !== "object" || value === null) return value;
  return Object.fromEntries(
    Object.entries(value).map(([key, item]) => [key, fillLabel(item, label)]),
  ) as Value;
}

export interface Labelled {
  label: string;
}

/** A resource that keeps the `label` with which it was made. The engine stores what `check` gives. */
export function keepingLabel(provider: dynamic.ResourceProvider): dynamic.ResourceProvider {
  return {
    ...provider,
    async check(olds: Partial<Labelled>, news: Labelled) {
      const label = olds.label ?? news.label;
      const inputs = { ...fillLabel(news, label), label };
      return { inputs, ...(await provider.check?.(olds, inputs)) };
    },
  };
}

export interface LabelInputs extends Labelled {
  /** What the thing itself says that it is called, which a preview may not know. */
  found?: string;
}

/** The label of a component that has no guard. Unlike most outputs, it is known in every preview. */
export const labelProvider: dynamic.ResourceProvider<LabelInputs, Labelled> = {
  async check(olds, { found, ...news }) {
    return { inputs: { ...news, label: found && isKnown(found) ? found : (olds.label ?? news.label) } };
  },
  diff: async (_id, olds, news) => ({ changes: olds.label !== news.label }),
  create: async ({ label }) => ({ id: "label", outs: { label } }),
  update: async (_id, _olds, { label }) => ({ outs: { label } }),
};
