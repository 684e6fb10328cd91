/** A resource that never comes to exist. Its check carries problems from the program to the engine. */
import type { dynamic } from "@pulumi/pulumi";

export const refusalProvider: dynamic.ResourceProvider<{ problems: string[] }> = {
  check: async (_olds, { problems }) => ({ failures: problems.map((reason) => ({ property: "", reason })) }),
  create: ({ problems }) => Promise.reject(new Error(problems.join("\n"))),
};
