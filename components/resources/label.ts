/** The resources that keep a component's label through a rename. */
import type { dynamic } from "@pulumi/pulumi";
import { fillLabel } from "../model/label";
import { isKnown } from "./props";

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
