/**
 * A component's label is its first name, and outlasts a rename. Its guard holds it, as it has in every release.
 * So whatever the guard is told must be worked out before the label is known, with a stand-in for it.
 */

/** Any component name, as a DNS label of at most 32 characters that starts with a letter. */
export function labelOf(name: string): string {
  const plain = name
    .toLowerCase()
    .replace(/[^a-z0-9]+/g, "-")
    .replace(/^-+/, "");
  return (/^[a-z]/.test(plain) ? plain : `q-${plain}`).slice(0, 32).replace(/-+$/, "");
}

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
