/** Remembers the last recovery from a snapshot, so that taking `recover` out of the program replaces no worker. */
import type { dynamic } from "@pulumi/pulumi";

export interface Restoration {
  /** Its ID. Empty as an input while the program has none, and as an output if there never was one. */
  restored: string;
}

export const restorationProvider: dynamic.ResourceProvider<Restoration, Restoration> = {
  create: async ({ restored }) => ({ id: "restoration", outs: { restored } }),
  diff: async (_id, olds, { restored }) => ({ changes: restored !== "" && restored !== olds.restored }),
  update: async (_id, olds, { restored }) => ({ outs: { restored: restored || olds.restored } }),
};
