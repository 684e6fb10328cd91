import type * as pulumi from "@pulumi/pulumi";

/**
 * Adjusts a child resource: an object that is merged shallowly over its arguments, or a callback that edits
 * its arguments and options in place. `name` is the cluster's.
 */
export type Transform<Args> =
  Partial<Args> | ((args: Args, opts: pulumi.CustomResourceOptions, name: string) => void);

export function applyTransform<Args extends object>(
  transform: Transform<Args> | undefined,
  name: string,
  args: Args,
  opts: pulumi.CustomResourceOptions,
): [Args, pulumi.CustomResourceOptions] {
  if (typeof transform !== "function") return [{ ...args, ...transform }, opts];
  const edited: [Args, pulumi.CustomResourceOptions] = [{ ...args }, { ...opts }];
  transform(...edited, name);
  return edited;
}
