/** The program's side of `quorum/resources/label.ts`. */
import * as pulumi from "@pulumi/pulumi";
import { fillLabel } from "../../model/label";
import type { ClusterSettings } from "./settings";

/** Plain data from before the guard, with the label in place of its stand-in. */
export function withLabel<Value>(
  value: pulumi.Output<Value>,
  label: pulumi.Output<string>,
): pulumi.Output<Value> {
  return pulumi.all([value, label]).apply(([data, text]) => fillLabel(data, text) as Value);
}

/** Any of the system's own arguments, which `keys` names, may default to the label. */
export function labelSettings(
  read: ClusterSettings,
  keys: string[],
  label: pulumi.Output<string>,
): ClusterSettings {
  const own = Object.entries<pulumi.Output<unknown>>(read.values)
    .filter(([key]) => keys.includes(key))
    .map(([key, value]) => [key, withLabel(value, label)]);
  const values = { ...read.values, ...Object.fromEntries(own) };
  return { ...read, values, settings: withLabel(read.settings, label) };
}
