/** Describes a component's arguments without their secrets, so that the next plan can say what changed. */
import * as pulumi from "@pulumi/pulumi";
import { digest } from "../model/digest";
import { HIDDEN, type Outline } from "../resources/outline";

/** Users do not always mark a credential as a secret, so only a short word under a harmless name is shown. */
const CREDENTIAL = /token|key|secret|pass|licen[sc]e|encrypt|credential|auth|env\b|^ca\b/i;
const WORD = /^\w[\w.+-]{0,23}$/;

/** A list of blocks is how HCL gives nested settings. Any other list is one value. */
function* leaves(value: unknown, name: string): Generator<[string, unknown]> {
  const isBlock = (item: unknown): item is object =>
    typeof item === "object" && item !== null && !Array.isArray(item) && !pulumi.Resource.isInstance(item);
  if (isBlock(value)) {
    for (const [key, item] of Object.entries(value)) yield* leaves(item, `${name}.${key}`);
  } else if (Array.isArray(value) && value.some(isBlock)) {
    for (const [index, item] of value.entries())
      yield* leaves(item, value.length > 1 ? `${name}[${index}]` : name);
  } else if (
    Array.isArray(value) ||
    (["string", "number", "boolean"].includes(typeof value) && value !== "")
  ) {
    yield [name, value];
  }
}

/** `salt` is a secret that never changes. Each argument is an output of its own, so an unknown one hides no other. */
export function outlineOf(
  args: Record<string, unknown>,
  salt: pulumi.Output<string>,
): Record<string, pulumi.Output<Outline[string]>> {
  const describe = (argument: string, given: pulumi.Output<unknown>): pulumi.Output<Outline[string]> =>
    pulumi.all([given, pulumi.isSecret(given), salt]).apply(([value, secret, key]) => {
      const text = ([name, item]: [string, unknown]): [string, string] => {
        const shown = !secret && !CREDENTIAL.test(name) && !Array.isArray(item) && WORD.test(String(item));
        return [name, shown ? String(item) : HIDDEN + digest([key, name, item])];
      };
      return Object.fromEntries([...leaves(value, argument)].map(text));
    });
  return Object.fromEntries(
    Object.entries(args).map(([key, value]) => [key, pulumi.unsecret(describe(key, pulumi.output(value)))]),
  );
}
