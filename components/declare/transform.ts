import type * as pulumi from "@pulumi/pulumi";
import * as z from "zod";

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

/** One child in a platform's `transform`. Outputs inside it are Pulumi's to resolve, so nothing looks into it. */
export function transformOf<Args>(): z.ZodOptional<z.ZodType<Transform<Args>, Transform<Args>>> {
  return z
    .custom<Transform<Args>>(
      (value) => typeof value === "function" || typeof value === "object",
      "must be an object or a function",
    )
    .optional();
}
