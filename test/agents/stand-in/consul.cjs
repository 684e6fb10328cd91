// Stands in for Consul Enterprise: a Community agent behind a proxy that adds the documented admin partition API.
// It keeps partitions apart only in what it lists and in which requests an agent accepts. ACL rules lose their scope.
// The test puts SETTINGS before this text: the real program, and a folder that all agents share.
/* global SETTINGS */
const { execFileSync, spawn } = require("node:child_process");
const { once } = require("node:events");
const fs = require("node:fs");
const https = require("node:https");
const net = require("node:net");
const { join } = require("node:path");
const { text } = require("node:stream/consumers");

const META = "stand-in-partition";
const shared = (kind, name) => join(SETTINGS.folder, `${kind}-${name}`);
const recall = (kind, name) =>
  fs.existsSync(shared(kind, name)) ? fs.readFileSync(shared(kind, name), "utf8") : undefined;
const remember = (kind, name, value) => fs.writeFileSync(shared(kind, name), value);

/** Writes the configuration again without what Community rejects, and gives what was taken out. */
function translate(source, port) {
  const own = { partition: undefined };
  const files = fs.readdirSync(source).filter((file) => file.endsWith(".json"));
  const configs = files.map((file) => JSON.parse(fs.readFileSync(join(source, file), "utf8")));
  for (const config of configs) {
    for (const key of ["partition", "license_path"]) {
      own[key] ??= config[key];
      delete config[key];
    }
    own.server ||= config.server;
    own.recovery ??= config.acl?.tokens?.agent_recovery;
    if (!config.ports) continue;
    Object.assign(own, { port: config.ports.https, tls: config.tls.defaults, data: config.data_dir });
    config.ports.https = port;
  }
  own.partition = process.env.STAND_IN_PARTITION ?? own.partition;
  own.directory = join(own.data, "community-config");
  fs.mkdirSync(own.directory, { recursive: true });
  files.forEach((file, index) => fs.writeFileSync(join(own.directory, file), JSON.stringify(configs[index])));
  fs.writeFileSync(
    join(own.directory, "90.json"),
    JSON.stringify({ node_meta: { [META]: own.partition ?? "default" } }),
  );
  return own;
}

function partitionApi(method, name, body) {
  const stored = name && recall("partition", name);
  if (method === "PUT" && !name && recall("partition", body.Name))
    return [400, `Partition "${body.Name}" already exists`];
  if (method === "PUT") remember("partition", body.Name, JSON.stringify(body));
  else if (!stored) return [404, "Partition not found"];
  else if (method === "DELETE") fs.rmSync(shared("partition", name));
  return [200, stored && method !== "PUT" ? stored : JSON.stringify(body)];
}

/** Drops the rules for other partitions, and the lines that open and close `partition` and `namespace_prefix` blocks. */
const unscoped = (rules) =>
  rules
    .replace(/^partition_prefix "" \{$[^]*?^\}$/m, "")
    .replace(/^\s*((partition|namespace_prefix) "[^"]*" \{|\}|policy = "write")$/gm, "");

async function handle(own, port, request) {
  const url = new URL(request.url, "https://agent");
  const path = url.pathname;
  const raw = await text(request);
  const body = raw.startsWith("{") && !path.startsWith("/v1/kv/") ? JSON.parse(raw) : undefined;
  const token = request.headers["x-consul-token"];
  const home = own.partition ?? "default";
  const target =
    url.searchParams.get("partition") ||
    request.headers["x-consul-partition"] ||
    body?.Partition ||
    (token === own.recovery ? home : recall("token", token)) ||
    (path === "/v1/acl/login" ? home : "default");
  if (path.startsWith("/v1/acl/") && request.method === "PUT")
    fs.appendFileSync(shared("log", "acl"), `${JSON.stringify({ path, target, body })}\n`, { mode: 0o666 });

  const [, name] = /^\/v1\/partition(?:\/(.*))?$/.exec(path) ?? [null, null];
  if (name !== null) return partitionApi(request.method, name, body);
  if (target !== "default" && !recall("partition", target))
    return [404, `Partition "${target}" does not exist`];
  if (/^\/v1\/agent\/(service|check)/.test(path) && target !== home)
    return [400, `request targets partition "${target}" which does not match agent partition "${home}"`];

  for (const key of ["partition", "ns"]) url.searchParams.delete(key);
  if (/^\/v1\/health\/(state|service)\//.test(path))
    url.searchParams.append("node-meta", `${META}:${target}`);
  for (const key of ["Partition", "Namespace", "NamespaceRules"]) delete body?.[key];
  if (body?.Rules) body.Rules = unscoped(body.Rules);
  const headers = token ? { "x-consul-token": token } : {};
  const options = {
    host: "127.0.0.1",
    port,
    method: request.method,
    path: path + url.search,
    headers,
    ca: own.ca,
  };
  const [reply] = await once(https.request(options).end(body ? JSON.stringify(body) : raw), "response");
  let answer = await text(reply);
  if (reply.statusCode === 200 && path === "/v1/agent/self") {
    const self = JSON.parse(answer);
    Object.assign(self.Config, { Version: `${self.Config.Version}+ent`, Partition: own.partition });
    answer = JSON.stringify(self);
  }
  if (reply.statusCode === 200 && request.method !== "GET" && /^\/v1\/acl\/(token|login)$/.test(path))
    remember("token", JSON.parse(answer).SecretID, target);
  const passed = Object.entries(reply.headers).filter(([key]) => key.startsWith("x-consul-"));
  return [reply.statusCode, answer, Object.fromEntries(passed)];
}

async function main([command, flag]) {
  // Community would reject the keys that `translate` takes out.
  if (command === "validate") return;
  if (command === "version")
    return console.log(`${/Consul v\S+/.exec(execFileSync(SETTINGS.real, ["version"]))[0]}+ent`);
  const probe = net.createServer().listen(0, "127.0.0.1");
  await once(probe, "listening");
  const { port } = probe.address();
  probe.close();
  const own = translate(flag.split("=")[1], port);
  if (own.server && !own.license_path) throw new Error("license is missing");
  const [ca, cert, key] = ["ca_file", "cert_file", "key_file"].map((file) => fs.readFileSync(own.tls[file]));
  own.ca = ca;
  const agent = spawn(SETTINGS.real, ["agent", `-config-dir=${own.directory}`], { stdio: "inherit" });
  agent.on("exit", (code) => process.exit(code ?? 1));
  process.on("SIGTERM", () => agent.kill());
  https
    .createServer({ cert, key }, async (request, response) => {
      const [status, answer, headers] = await handle(own, port, request).catch((error) => [
        500,
        error.message,
      ]);
      response.writeHead(status, headers).end(answer);
    })
    .listen(own.port, "127.0.0.1");
}

void main(process.argv.slice(2));
