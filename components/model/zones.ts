/** How members are spread over zones. */
import { quorumOf } from "./servers";

function countOf(zone: string | undefined, occupied: (string | undefined)[]): number {
  return occupied.filter((other) => other === zone).length;
}

/** The emptiest of `zones` once the member in `vacated` is gone. A tie goes to that member's own zone. */
export function chooseZone(
  zones: string[],
  occupied: (string | undefined)[],
  vacated?: string,
): string | undefined {
  const load = (zone: string): number => countOf(zone, occupied) - (zone === vacated ? 1.5 : 0);
  return zones.toSorted().toSorted((a, b) => load(a) - load(b))[0];
}

/** The zone that holds a majority, if moving one member to one of `zones` would make the spread more even. */
export function crowdedZone(zones: string[], occupied: (string | undefined)[]): string | undefined {
  const least = Math.min(...zones.map((zone) => countOf(zone, occupied)));
  return occupied.find((zone) => countOf(zone, occupied) >= Math.max(quorumOf(occupied.length), least + 2));
}
