/** Which instance runs which member. */
import fc from "fast-check";
import { expect, test } from "vitest";
import { rosterOf } from "../../../../components/platforms/aws/runtime/members";

const zone = fc.constantFrom("a", "b", "c");

test("each instance is one member's or spare, no member has two, and a retired volume gets no new one", () => {
  const machines = fc.array(
    fc.record({
      zone,
      takesVolume: fc.boolean(),
      on: fc.boolean(),
      holds: fc.boolean(),
      retired: fc.boolean(),
    }),
  );
  const loose = fc.array(
    fc.record({ zone, retired: fc.boolean(), holder: fc.constantFrom(undefined, "i-dying") }),
  );
  const property = fc.property(machines, loose, (given, others) => {
    const instances = given.map((each, index) => ({
      ...each,
      id: `i-${index}`,
      instance: { LaunchTime: index },
    }));
    const held = instances
      .filter(({ takesVolume, holds }) => takesVolume && holds)
      .map((each) => ({ ...each, holder: each.id }));
    const volumes = [...held, ...others].map((each, index) => ({
      ...each,
      id: `vol-${index}`,
      createdAt: index,
    }));
    const { members, spare } = rosterOf(instances as any, volumes as any);

    const placed = [...members.flatMap(({ instance }) => instance ?? []), ...spare].map(({ id }) => id);
    expect(placed.toSorted()).toEqual(instances.map(({ id }) => id).toSorted());
    const inUse = volumes.filter(({ retired, holder }) => !retired || placed.includes(holder!));
    expect(members.flatMap(({ volume }) => volume?.id ?? []).toSorted()).toEqual(
      inUse.map(({ id }) => id).toSorted(),
    );
    for (const { volume, instance, zone: own } of members) {
      if (placed.includes(volume?.holder ?? "")) expect(instance!.id).toBe(volume!.holder);
      expect(instance?.zone ?? own).toBe(own);
      if (!instance) expect(spare.filter((each) => each.on && each.zone === own)).toEqual([]);
    }
  });
  fc.assert(property, { seed: 18, numRuns: 500 });
});
