// Prints package.json with only the dependencies that the `local` stack needs. It runs before the compiler is there.
import { readFileSync } from "node:fs";

const { name, version, dependencies, devDependencies } = JSON.parse(readFileSync("package.json", "utf8"));
const needed = [
  ...Object.entries(dependencies),
  ...["@pulumi/pulumi", "typescript-native"].map((each) => [each, devDependencies[each]]),
];
console.log(JSON.stringify({ name, version, dependencies: Object.fromEntries(needed) }));
