/** Where a new member goes. */

/** The emptiest of `zones` once the member in `vacated` is gone. A tie goes to that member's own zone. */
export function chooseZone(zones: string[], occupied: string[], vacated?: string): string | undefined {
  const load = (zone: string): number =>
    occupied.filter((other) => other === zone).length - (zone === vacated ? 1.5 : 0);
  return zones.toSorted().toSorted((a, b) => load(a) - load(b))[0];
}
