const UNITS = ["k", "M", "G", "T", "P", "E"];

/** The bytes in a Kubernetes quantity such as `10Gi`; `undefined` for other text. */
export function bytesOf(quantity: string): number | undefined {
  const [, digits, exponent, unit] =
    /^(\d+(?:\.\d+)?)(?:(e\d+)|([KMGTPE]i|[kMGTPEm]))?$/.exec(quantity) ?? [];
  if (digits === undefined) return undefined;
  const value = Number(digits + (exponent ?? ""));
  if (unit === undefined) return value;
  // The API server writes a fractional size, such as 1.1Gi, in thousandths of a byte.
  if (unit === "m") return Math.ceil(value / 1000);
  const power = UNITS.findIndex((letter) => letter.toUpperCase() === unit[0]?.toUpperCase()) + 1;
  return Math.ceil(value * (unit.endsWith("i") ? 1024 : 1000) ** power);
}

/** Whether the first size is larger than the second. */
export function exceeds(size: string | undefined, other: string | undefined): boolean {
  return (bytesOf(size ?? "") ?? 0) > (bytesOf(other ?? "") ?? 0);
}
