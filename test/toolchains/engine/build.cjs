// Builds the newest Pulumi engine into the cache of programs. conda-forge has only the oldest that is supported.
const { execFile } = require("node:child_process");
const { readFileSync } = require("node:fs");
const { join } = require("node:path");
const { promisify } = require("node:util");
const { install } = require("../../../dist/components/platforms/local/runtime/programs");

const [, ENGINE] = /pulumi\/pkg\/v3 v(\S+)/.exec(readFileSync(join(__dirname, "go.mod"), "utf8"));

/** Without optimisation it takes half as long. */
function build(prefix) {
  const flags = [
    "-buildvcs=false",
    "-gcflags=all=-N -l -dwarf=false",
    `-ldflags=-s -w -X github.com/pulumi/pulumi/sdk/v3/go/common/version.Version=v${ENGINE}`,
    "-o",
    join(prefix, "bin/pulumi"),
  ];
  const env = { ...process.env, CGO_ENABLED: "0" };
  const program = "github.com/pulumi/pulumi/pkg/v3/cmd/pulumi";
  return promisify(execFile)("go", ["build", "-C", __dirname, ...flags, program], { env });
}

const buildEngine = () => install("pulumi", ENGINE, [build]);

module.exports = { ENGINE, buildEngine };
if (require.main === module) buildEngine().then(console.log);
