import { defineConfig } from "vitest/config";

export default defineConfig({
  test: {
    include: ["test/kubernetes/bench/compare.ts"],
    testTimeout: 30 * 60_000,
    disableConsoleIntercept: true,
  },
});
