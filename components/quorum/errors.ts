/** A failure that trying again cannot mend. The rollout retries every other error until its timeout. */
export class FatalError extends Error {}
