// Builds Consul into the cache where the `local` platform looks for it. conda-forge's predates JWT auth methods.
const { execFile } = require("node:child_process");
const { join } = require("node:path");
const { promisify } = require("node:util");
const { install } = require("../../../dist/components/platforms/local/runtime/programs");

/** The last line that can be built from its Go module. */
const CONSUL = "1.14.11";

/** Without optimisation it takes half as long. */
function build(prefix) {
  const flags = [
    "-buildvcs=false",
    "-gcflags=all=-N -l -dwarf=false",
    "-ldflags=-s -w",
    "-o",
    join(prefix, "bin/consul"),
  ];
  const env = { ...process.env, CGO_ENABLED: "0" };
  return promisify(execFile)("go", ["build", "-C", __dirname, ...flags, "github.com/hashicorp/consul"], {
    env,
  });
}

const buildConsul = () => install("consul", CONSUL, [build]);

module.exports = { CONSUL, buildConsul };
if (require.main === module) buildConsul().then(console.log);
