// Lays the stand-in out as a release: `node release.cjs FOLDER PRODUCT VERSION NODE`.
const { cpSync, mkdirSync, writeFileSync } = require("node:fs");
const { join } = require("node:path");

exports.writeStandIn = (home, product, version, node) => {
  const folders = [
    "bin",
    "lib",
    "config",
    ...(product === "opensearch" ? ["plugins/opensearch-security"] : []),
  ];
  for (const folder of folders) mkdirSync(join(home, folder), { recursive: true });
  for (const file of ["server.cjs", "coordination.cjs", "voters.cjs"])
    cpSync(join(__dirname, file), join(home, "lib", file));
  cpSync(require.resolve("bcryptjs"), join(home, "lib/bcrypt.cjs"));
  writeFileSync(join(home, `lib/${product}-${version}.jar`), "");
  writeFileSync(join(home, "config/jvm.options"), "-Xms1g\n-Xmx1g\n-XX:+UseG1GC\n");
  const script = `#!/bin/sh\nexec ${node} "$(dirname "$(readlink -f "$0")")/../lib/server.cjs" ${product} ${version} "$@"\n`;
  writeFileSync(join(home, "bin", product), script, { mode: 0o755 });
};

if (require.main === module) exports.writeStandIn(...process.argv.slice(2));
