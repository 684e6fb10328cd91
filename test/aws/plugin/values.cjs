// Converts values between Pulumi's form and Terraform's.
const { isDeepStrictEqual } = require("node:util");
const msgpack = require("@msgpack/msgpack");

const SIGNATURE = "4dabf18193072939515e22adb298388d";
const SECRET = "1b47061264138c4ac30d75fd1eb44270";
const PULUMI_UNKNOWN = "04da6b54-80e4-46f7-96ec-b56ff0331ba9";
const UNKNOWN = new msgpack.ExtData(0, new Uint8Array(1));
const RENAMED = { alarm_name: "name" };

const isUnknown = (value) => value instanceof msgpack.ExtData;
const camel = (name) => name.replace(/_(.)/g, (_, letter) => letter.toUpperCase());
const plural = (name) => (name.endsWith("s") ? name : `${name.replace(/y$/, "ie")}s`);
const pack = (value) => ({ msgpack: msgpack.encode(value) });
const unpack = (value) => msgpack.decode(value.msgpack);
const secret = (value) => ({ [SIGNATURE]: SECRET, value });

/** Attributes and blocks alike. `fields` is set for whatever holds objects. */
function fieldsOf({ attributes, blocks }) {
  const typed = (name, type, rest) => {
    const many = type[0] === "list" || type[0] === "set";
    const inner = many && type[1][0] === "object" ? Object.entries(type[1][1]) : undefined;
    return { ...rest, name, type, many, fields: inner?.map(([key, value]) => typed(key, value)) };
  };
  return [
    ...attributes.map(({ name, type, ...rest }) => typed(name, JSON.parse(type), rest)),
    ...blocks.map(({ name, block, nesting, max }) => ({
      name,
      block: true,
      many: nesting !== 1,
      set: nesting === 3,
      one: max === 1,
      fields: fieldsOf(block),
    })),
  ];
}

/** Without the marks of secrets, and with Terraform's own unknown. */
function reveal(value) {
  if (value?.[SIGNATURE] === SECRET) return reveal(value.value);
  if (value === PULUMI_UNKNOWN) return UNKNOWN;
  if (Array.isArray(value)) return value.map(reveal);
  if (!value || typeof value !== "object") return value;
  return Object.fromEntries(Object.entries(value).map(([key, item]) => [key, reveal(item)]));
}

/** Pulumi's names for a field. */
const namesOf = ({ name, many }) => [RENAMED[name] ?? camel(name), ...(many ? [plural(camel(name))] : [])];
const fieldNamed = (fields, key) => fields.find((field) => namesOf(field).includes(key));

function toTerraform(fields, inputs) {
  if (isUnknown(inputs)) return inputs;
  const left = new Set(Object.keys(inputs).filter((key) => inputs[key] !== null));
  const entries = fields.map(({ name, type, many, block, fields: inner }) => {
    const key = namesOf({ name, many }).find((each) => left.delete(each));
    const value = inputs[key] ?? null;
    if (value === null) return [name, block && many ? [] : null];
    if (isUnknown(value)) return [name, value];
    if (!inner) return [name, type === "string" ? String(value) : value];
    return [name, many ? [value].flat().map((item) => toTerraform(inner, item)) : toTerraform(inner, value)];
  });
  if (left.size > 0) throw new Error(`the provider has no argument ${[...left].join(", ")}`);
  return Object.fromEntries(entries);
}

function conceal(value) {
  if (isUnknown(value)) return PULUMI_UNKNOWN;
  if (Array.isArray(value)) return value.map(conceal);
  if (!value || typeof value !== "object") return value;
  return Object.fromEntries(Object.entries(value).map(([key, item]) => [key, conceal(item)]));
}

function toPulumi(fields, state) {
  if (isUnknown(state)) return PULUMI_UNKNOWN;
  const entries = fields.flatMap(({ name, many, one, sensitive, fields: inner }) => {
    let value = state[name];
    if (value === null || (one && value.length === 0)) return [];
    if (!inner || isUnknown(value)) value = conceal(value);
    else if (one) value = toPulumi(inner, value[0]);
    else value = many ? value.map((item) => toPulumi(inner, item)) : toPulumi(inner, value);
    return [[many && !one ? plural(camel(name)) : camel(name), sensitive ? secret(value) : value]];
  });
  return Object.fromEntries(entries);
}

/** The configuration, with what the provider computed earlier wherever it is silent. */
function propose(fields, prior, config) {
  if (!prior || !config || isUnknown(config)) return config;
  const entries = fields.map(({ name, computed, block, many, set, fields: inner }) => {
    const [old, given] = [prior[name], config[name]];
    if (!block || isUnknown(given)) return [name, given ?? (computed ? old : null)];
    if (!many) return [name, propose(inner, old, given)];
    const twin = (item) => old?.find((other) => isDeepStrictEqual(propose(inner, other, item), other));
    return [name, given.map((item, index) => propose(inner, set ? twin(item) : old?.[index], item))];
  });
  return Object.fromEntries(entries);
}

module.exports = {
  camel,
  fieldNamed,
  fieldsOf,
  isUnknown,
  pack,
  propose,
  reveal,
  secret,
  toPulumi,
  toTerraform,
  unpack,
};
