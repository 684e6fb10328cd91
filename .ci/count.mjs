// Sums the vitest reports in a folder. A test that did not pass, a skipped one too, counts as failed.
import { readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";

const folder = process.argv[2];
const reports = readdirSync(folder).map((file) => JSON.parse(readFileSync(join(folder, file), "utf8")));
const files = reports.flatMap((report) => report.testResults);
const results = files.flatMap((file) => (file.assertionResults.length > 0 ? file.assertionResults : [file]));
const passed = results.filter((result) => result.status === "passed").length;

console.log(`${passed} passed, ${results.length - passed} failed`);
process.exitCode = passed > 0 && passed === results.length ? 0 : 1;
