import { defineConfig } from "vitest/config";

const minutes = (count: number) => count * 60_000;

/** Each folder below test/ is a suite. All but `unit` run real servers. */
const suite = (name: string, timeout: number) => ({
  test: {
    name,
    include: [`test/${name}/**/*.test.ts`],
    testTimeout: timeout,
    hookTimeout: timeout,
    maxConcurrency: 2,
  },
});

export default defineConfig({
  test: {
    maxWorkers: 2,
    projects: [
      suite("unit", minutes(5)),
      suite("local", minutes(10)),
      suite("faults", minutes(10)),
      suite("package", minutes(12)),
      { test: { name: "bench", include: ["test/bench/*.bench.ts"], testTimeout: minutes(30) } },
      suite("kubernetes", minutes(15)),
      suite("aws", minutes(15)),
      suite("policy", minutes(3)),
      suite("agents", minutes(12)),
      { test: { name: "agents-bench", include: ["test/agents/*.bench.ts"], testTimeout: minutes(30) } },
      suite("recovery", minutes(10)),
      { test: { name: "recovery-bench", include: ["test/recovery/*.bench.ts"], testTimeout: minutes(30) } },
      suite("search", minutes(30)),
      { test: { name: "search-bench", include: ["test/search/*.bench.ts"], testTimeout: minutes(45) } },
    ],
  },
});
