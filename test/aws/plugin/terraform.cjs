// Starts and calls terraform-provider-aws. Run as a program, it writes the provider's schemas to a folder.
const { spawn } = require("node:child_process");
const { createHash } = require("node:crypto");
const fs = require("node:fs");
const { join } = require("node:path");
const { setTimeout: sleep } = require("node:timers/promises");
const { promisify } = require("node:util");
const grpc = require("@grpc/grpc-js");
const { loadSync } = require("@grpc/proto-loader");
const { lock } = require("proper-lockfile");
const { fieldsOf, pack } = require("./values.cjs");

const wire = loadSync(join(__dirname, "wire.proto"), { defaults: true, longs: Number });
const { Provider } = grpc.loadPackageDefinition(wire).tfplugin5;

/** Resolves once the provider has said where it listens. It outlives this process. */
async function start(greeting) {
  const child = spawn(process.env.TERRAFORM_PROVIDER_AWS, {
    detached: true,
    stdio: ["ignore", fs.openSync(greeting, "w"), "ignore"],
    env: {
      ...process.env,
      PLUGIN_PROTOCOL_VERSIONS: "5",
      PLUGIN_UNIX_SOCKET_DIR: process.env.CLOUD_DIR ?? "",
      TF_PLUGIN_MAGIC_COOKIE: "d602bf8f470bc67ca7faa0386276bbdd4330efaf76d1a219cb4d6991ca9872b2",
    },
  });
  child.unref();
  while (!fs.readFileSync(greeting, "utf8").endsWith("\n")) {
    if (child.exitCode !== null) throw new Error("terraform-provider-aws did not start");
    await sleep(50);
  }
  return child;
}

/** Gives a function that calls a method, and throws the provider's errors. */
function connect(greeting) {
  const socket = fs.readFileSync(greeting, "utf8").split("|")[3];
  const options = { "grpc.max_receive_message_length": -1 };
  const client = new Provider(`unix:${socket}`, grpc.credentials.createInsecure(), options);
  return async (method, request) => {
    const reply = await promisify(client[method]).call(client, request);
    const errors = (reply.problems ?? []).filter(({ severity }) => severity === 1);
    const pathOf = (path) => path?.steps.map((step) => step.name || step.key || step.index).join(".") ?? "";
    if (errors.length > 0)
      throw new Error(
        errors.map(({ summary, detail, path }) => `${pathOf(path)} ${summary} ${detail}`.trim()).join("\n"),
      );
    return reply;
  };
}

/** A provider takes seconds to start, so all runs with the same settings and environment share one. */
async function configured(config) {
  const environment = Object.entries(process.env).filter(([key]) => /^AWS_|_PROXY$/i.test(key));
  const key = createHash("sha256")
    .update(JSON.stringify([config, environment.toSorted()]))
    .digest("hex");
  const greeting = join(process.env.CLOUD_DIR, `terraform-${key}`);
  const release = await lock(greeting, {
    realpath: false,
    retries: { retries: 600, maxTimeout: 200, minTimeout: 50 },
  });
  try {
    if (fs.existsSync(greeting)) return connect(greeting);
    const child = await start(`${greeting}.new`);
    const call = connect(`${greeting}.new`);
    await call("Configure", { name: "1.9.0", value: pack(config) }).catch((error) => {
      child.kill("SIGKILL");
      throw error;
    });
    fs.renameSync(`${greeting}.new`, greeting);
    return call;
  } finally {
    await release();
  }
}

/** `kind` is `resources`, `sources` or `provider`. */
function schemaOf(kind, name) {
  const path = join(process.env.TERRAFORM_SCHEMAS, `${kind}-${name}.json`);
  return fs.existsSync(path) ? require(path) : undefined;
}

async function writeSchemas(folder) {
  fs.mkdirSync(folder, { recursive: true });
  const child = await start(join(folder, "greeting"));
  const { provider, resources, sources } = await connect(join(folder, "greeting"))("GetSchema", {});
  child.kill("SIGKILL");
  for (const [kind, schemas] of Object.entries({ provider: { aws: provider }, resources, sources }))
    for (const [name, { block }] of Object.entries(schemas))
      fs.writeFileSync(join(folder, `${kind}-${name}.json`), JSON.stringify(fieldsOf(block)));
}

module.exports = { configured, schemaOf };
if (require.main === module) void writeSchemas(process.argv[2]).then(() => process.exit());
