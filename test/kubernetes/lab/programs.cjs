// Puts Pulumi in the given directory, installs the servers, and prints each test image with its program.
const { obtainProgram } = require("../../../dist/components/platforms/local/runtime/programs");
const { provideTools } = require("../../../dist/scripts/toolchain");
const { buildConsul } = require("../../agents/tools/consul.cjs");
const versions = require("./versions.json");

async function main() {
  await provideTools(process.argv[2], ["pulumi"]);
  await buildConsul();
  for (const [name, list] of Object.entries(versions)) {
    for (const version of list)
      console.log(`hashicorp/${name}:${version}`, await obtainProgram(name, version));
  }
}

main().catch((error) => {
  console.error(error.message);
  process.exit(1);
});
