// Serves @pulumi/aws with the provider that its plugin wraps, terraform-provider-aws.
const { isDeepStrictEqual } = require("node:util");
const grpc = require("@grpc/grpc-js");
const { PluginInfo } = require("@pulumi/pulumi/proto/plugin_pb");
const { ResourceProviderService } = require("@pulumi/pulumi/proto/provider_grpc_pb");
const messages = require("@pulumi/pulumi/proto/provider_pb");
const { Empty } = require("google-protobuf/google/protobuf/empty_pb");
const { Struct } = require("google-protobuf/google/protobuf/struct_pb");
const { configured, schemaOf } = require("./terraform.cjs");
const {
  camel,
  fieldNamed,
  isUnknown,
  pack,
  propose,
  reveal,
  secret,
  toPulumi,
  toTerraform,
  unpack,
} = require("./values.cjs");

const read = (struct) => reveal(struct?.toJavaScript() ?? {});
const snake = (name) => name.replace(/(?<=.)[A-Z]/g, "_$&").toLowerCase();

let call;

/** "aws:ec2/launchTemplate:LaunchTemplate" is "aws_launch_template". */
function open(urnOrToken, kind = "resources") {
  const token = (urnOrToken.split("::")[2] ?? urnOrToken).split("$").at(-1);
  const [, module, type] = /^aws:(\w+)\/\w+:(?:get)?(\w+)$/.exec(token);
  const names = [`aws_${module}_${snake(type)}`, `aws_${snake(type)}`, `aws_${module}`];
  const name = names.find((each) => schemaOf(kind, each));
  return { name, fields: schemaOf(kind, name) };
}

/** Terraform's own state travels in one further output. */
const stored = (outputs) => (outputs ? JSON.parse(outputs.__terraform) : { state: null, private: "" });

function outputsOf(fields, reply) {
  const state = unpack(reply.value);
  const __terraform = secret(JSON.stringify({ state, private: reply.private.toString() }));
  return state && { ...toPulumi(fields, state), __terraform };
}

async function plan(urn, olds, news, ignored = []) {
  const { name, fields } = open(urn);
  const old = stored(olds);
  const config = news && toTerraform(fields, news);
  for (const field of ignored.map((key) => fieldNamed(fields, key)))
    config[field.name] = old.state[field.name];
  const next = pack(propose(fields, old.state, config));
  const change = {
    name,
    prior: pack(old.state),
    next,
    config: pack(config),
    private: Buffer.from(old.private),
  };
  const planned = await call("PlanResourceChange", change);
  const apply = () =>
    call("ApplyResourceChange", { ...change, next: planned.value, private: planned.private });
  return {
    old: old.state,
    planned,
    outputs: async (preview) => outputsOf(fields, preview ? planned : await apply()),
  };
}

/** Settings that are no text arrive as JSON. */
function providerConfig({ version: _, ...settings }) {
  const fields = schemaOf("provider", "aws");
  const isText = (key) => fields.some(({ name, type }) => camel(name) === key && type === "string");
  const parsed = Object.entries(settings).map(([key, value]) => [
    key,
    typeof value === "string" && !isText(key) ? JSON.parse(value) : value,
  ]);
  return toTerraform(fields, Object.fromEntries(parsed));
}

const methods = {
  getPluginInfo: () => new PluginInfo().setVersion(require("@pulumi/aws/package.json").version),
  cancel: () => new Empty(),
  async configure(request) {
    call = await configured(providerConfig(read(request.getArgs())));
    return new messages.ConfigureResponse().setAcceptsecrets(true).setSupportspreview(true);
  },
  async invoke(request) {
    const { name, fields } = open(request.getTok(), "sources");
    const { value } = await call("ReadDataSource", {
      name,
      value: pack(toTerraform(fields, read(request.getArgs()))),
    });
    return new messages.InvokeResponse().setReturn(Struct.fromJavaScript(toPulumi(fields, unpack(value))));
  },
  async check(request) {
    const { name, fields } = open(request.getUrn());
    await call("ValidateResourceTypeConfig", {
      name,
      value: pack(toTerraform(fields, read(request.getNews()))),
    });
    return new messages.CheckResponse().setInputs(request.getNews());
  },
  async diff(request) {
    const news = read(request.getNews());
    const { old, planned } = await plan(
      request.getUrn(),
      read(request.getOlds()),
      news,
      request.getIgnorechangesList(),
    );
    const next = unpack(planned.value);
    const changed = Object.keys(old).filter((key) => !isDeepStrictEqual(old[key], next[key]));
    const replaces = planned.replace.map(({ steps }) => steps[0].name).filter((key) => changed.includes(key));
    const { DIFF_SOME, DIFF_NONE } = messages.DiffResponse.DiffChanges;
    return (
      new messages.DiffResponse()
        .setChanges(changed.length > 0 ? DIFF_SOME : DIFF_NONE)
        .setDiffsList(changed.map(camel))
        .setReplacesList([...new Set(replaces)].map(camel))
        // As in Pulumi's bridge: two resources cannot have one name.
        .setDeletebeforereplace(replaces.length > 0 && news.name !== undefined && !isUnknown(news.name))
    );
  },
  async create(request) {
    const preview = request.getPreview();
    const outputs = await (
      await plan(request.getUrn(), null, read(request.getProperties()))
    ).outputs(preview);
    return new messages.CreateResponse()
      .setId(preview ? "" : outputs.id)
      .setProperties(Struct.fromJavaScript(outputs));
  },
  async update(request) {
    const change = await plan(
      request.getUrn(),
      read(request.getOlds()),
      read(request.getNews()),
      request.getIgnorechangesList(),
    );
    return new messages.UpdateResponse().setProperties(
      Struct.fromJavaScript(await change.outputs(request.getPreview())),
    );
  },
  async delete(request) {
    await (await plan(request.getUrn(), read(request.getProperties()), null)).outputs(false);
    return new Empty();
  },
  async read(request) {
    const { name, fields } = open(request.getUrn());
    const old = stored(read(request.getProperties()));
    const reply = await call("ReadResource", {
      name,
      value: pack(old.state),
      private: Buffer.from(old.private),
    });
    const outputs = outputsOf(fields, reply);
    const response = new messages.ReadResponse();
    if (!outputs) return response;
    return response
      .setId(request.getId())
      .setProperties(Struct.fromJavaScript(outputs))
      .setInputs(request.getInputs());
  },
};

const server = new grpc.Server({ "grpc.max_receive_message_length": -1 });
const serve = (method) => async (incoming, reply) => {
  try {
    reply(null, await method(incoming.request));
  } catch (error) {
    reply({ code: grpc.status.UNKNOWN, details: error.message });
  }
};
server.addService(
  ResourceProviderService,
  Object.fromEntries(Object.entries(methods).map(([name, method]) => [name, serve(method)])),
);
server.bindAsync("127.0.0.1:0", grpc.ServerCredentials.createInsecure(), (_, port) => console.log(port));
