/** How many random histories the models run, and from which seed. */
import fc from "fast-check";

const { QUORUM_HISTORIES, QUORUM_SEED } = process.env;

const HISTORIES = Number(QUORUM_HISTORIES ?? 1000);

/** A long run explores new ground each time. The default one is always the same. */
const SEED = Number(QUORUM_SEED ?? (QUORUM_HISTORIES ? Date.now() % 2 ** 31 : 2026));
if (QUORUM_HISTORIES) console.log(`QUORUM_SEED=${SEED}`);

/** A linear congruential generator, so that one number gives one whole history. */
export function generator(seed: number) {
  let state = seed;
  return () => (state = (Math.imul(state, 1_664_525) + 1_013_904_223) >>> 0) / 2 ** 32;
}

export const seeds = fc.noShrink(fc.noBias(fc.integer()));

/** Runs a property on this share of all histories. */
export function holds<Input>(
  share: number,
  input: fc.Arbitrary<Input>,
  check: (input: Input) => Promise<void>,
) {
  const numRuns = Math.ceil(HISTORIES * share);
  return fc.assert(fc.asyncProperty(input, check), { seed: SEED, numRuns, includeErrorInReport: true });
}
