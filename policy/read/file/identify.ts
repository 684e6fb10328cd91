/** Tells what kind of file a text is, and parses it on the way. */
import { resolve, sep } from "node:path";
import {
  ConfigError,
  type ConfigObject,
  isObject,
  LimitError,
  parseJson,
} from "../../../components/model/agent-config";
import { dig, entries, isUnknown, items, scalar, UNKNOWN } from "../../model/fact";
import { looksLikeAnsible } from "./ansible";
import { looksLikeUserData } from "../script/cloud-init";
import { looksLikeCompose } from "./compose";
import { raftSystem, refuseForeignText } from "./foreign";
import { fits, looksLikeValues } from "../helm";
import { MAX_SETTINGS, readSettings } from "../layers";
import type { Variables } from "../machine";
import { looksLikePlan } from "./plan";
import { type Kind, KINDS, NotOurs, Unrecognised } from "./reading";
import { productOf, systemOf } from "../recognize";
import { readVariables } from "../script/services";
import { checkSize } from "../text";
import { isEnvironmentFile, looksLikeUnit } from "./unit";
import { checkDepth, readYamlDocuments, type YamlDocument } from "../yaml";

export interface Identified {
  kind: Kind;
  /** What the text holds. A script and a unit have nothing here. */
  documents: YamlDocument[];
}

export interface Source {
  /** The file's path, without the suffix of a template. */
  name: string;
  text: string;
  templated: boolean;
}

export const OTHER_KIND = `is not a kind of file that is checked; if it is, name its kind with --kind ${KINDS.join("|")}`;
const NO_SETTINGS = "has no settings in it; check that it is the right file";

const HCL_START = /^"?[\w.-]+"?\s*(=|\{|"[^"\n]*"\s*[{"])/;

const whole = (value: unknown): YamlDocument[] => [{ value, lines: [1, Infinity] }];

/** What follows the leading comments and unknown lines, which tell nothing about the format. */
function firstCode(text: string): string {
  const filler = new RegExp(`\\s+|(?:#|//).*|/\\*[^]*?\\*/|${UNKNOWN}$`, "my");
  let end = 0;
  while (filler.test(text)) end = filler.lastIndex;
  return text.slice(end, end + 1000);
}

/** The name decides where it can, so that a broken file is called broken in its own format. */
function formatOf({ name, text, templated }: Source): "shell" | "unit" | "hcl" | "json" | "yaml" {
  if (looksLikeUserData(text) || /\.(ba)?sh$/.test(name)) return "shell";
  if (
    (!/\.(hcl|ya?ml)$/.test(name) && looksLikeUnit(text)) ||
    (name.endsWith(".service") && /^ExecStart=/m.test(text))
  )
    return "unit";
  const start = firstCode(text);
  // Nomad takes HCL under either suffix, and a template's result may get another name.
  if (name.endsWith(".json") && HCL_START.test(start) && (templated || /nomad/.test(name))) return "hcl";
  if (name.endsWith(".json") || /^(\{\s*("|\}|$|\d{10})|\[)/.test(start)) return "json";
  if (/\.(hcl|nomad)$/.test(name)) return "hcl";
  if (/\.ya?ml$/.test(name)) return "yaml";
  if (
    /^(set -\w|export \w|(sudo|cat|echo|docker|systemctl|apt-get|curl) [^={]|(exec )?\S*(consul|nomad) agent |[A-Z_]+=\S)/.test(
      start,
    )
  )
    return "shell";
  return HCL_START.test(start) ? "hcl" : "yaml";
}

function parse(source: Source, format: "hcl" | "json" | "yaml"): YamlDocument[] {
  const { text, templated } = source;
  if (format === "yaml")
    return readYamlDocuments(text).filter(
      ({ value, error }) => error ?? (value !== null && value !== undefined),
    );
  if (format === "hcl") return whole(readSettings(text, templated));
  checkSize(text, 600_000);
  try {
    const value = parseJson(text);
    checkDepth(value);
    return whole(value);
  } catch (error) {
    if (error instanceof LimitError || !/^[\s\d]*\{/.test(text)) throw error;
    return whole(readSettings(text, templated));
  }
}

/**
 * Whether a text is no template, though it has tags: a plan, or YAML in whose strings they are for another program, as
 * they are in Ansible's files and in many values and manifests.
 */
export function isFinished(source: Source): boolean {
  const { text } = source;
  if (/^\s*\{\s*"format_version"/.test(text)) return true;
  if (!/\{[{%]|\$\{/.test(text) || /<%|%\{~? *(if|for) |^ *\$\{.*\}$|^\{[{%]/m.test(text)) return false;
  if (formatOf(source) !== "yaml") return false;
  // YAML takes `{{ name }}` for a map whose key is a map.
  const hasTag = (value: unknown): boolean =>
    Array.isArray(value)
      ? value.some(hasTag)
      : entries(value).some(([key, item]) => key.startsWith("{") || hasTag(item));
  return readYamlDocuments(text).every(({ value, error }) => !error && !hasTag(value));
}

/** What is certain of a value. Below an unknown value or beside an unknown key, any key seems to be there. */
function certain(value: unknown, depth: number = 0): unknown {
  if (!isObject(value) || depth > 3) return value;
  const known = entries(value).filter(([key]) => key !== UNKNOWN);
  return Object.fromEntries(
    known.map(([key, item]) => [key, isUnknown(item) ? false : certain(item, depth + 1)]),
  );
}

function isKubernetesObject(value: unknown): boolean {
  return isObject(value) && Boolean(scalar(value.apiVersion) && scalar(value.kind));
}

/** Throws `NotOurs` or `Unrecognised`, or the syntax error that kept it from telling. */
export function identify(source: Source): Identified {
  const { name, text } = source;
  const format = formatOf(source);
  if (
    format !== "unit" &&
    !looksLikeUserData(text) &&
    !/\.(hcl|ya?ml)$/.test(name) &&
    isEnvironmentFile(text)
  )
    return identifyVariables(source);
  if (format === "shell" || format === "unit")
    return { kind: format === "unit" ? format : "userdata", documents: [] };
  if (format === "hcl" || !/\.(json|ya?ml)$/.test(name) || name.endsWith(".tf.json"))
    refuseForeignText(name, /^(#cloud|apiVersion|write_files)/m.test(text) ? "" : text);
  if (source.templated && firstCode(text) === "")
    throw new NotOurs("is a template with no settings of its own; check the text that it renders");
  if (firstCode(text) === "") throw new Unrecognised(NO_SETTINGS);
  const documents = parse(source, format);
  const as = (kind: Kind): Identified => ({ kind, documents });
  const value = documents[0]?.value;
  if (format === "hcl") return as(raftSystem(name, value) ?? unrecognised());
  if (documents.some((each) => items(each.value).some(isKubernetesObject))) return as("manifest");
  const error = documents.find((each) => each.error)?.error;
  if (error) throw error;
  if (looksLikePlan(value)) return as("plan");
  checkSize(text, MAX_SETTINGS);
  if (looksLikeCompose(value)) return as("compose");
  if (Array.isArray(value) && looksLikeAnsible(value)) return as("ansible");
  if (!isObject(value)) return unrecognised();
  if (documents.length > 1)
    throw new ConfigError("has several YAML documents and is not a manifest; give each a file of its own");
  if (looksLikeValues(certain(value), false)) return as("values");
  const product = productOf("", name);
  if (looksLikeAnsible(value)) return as("ansible");
  // Beats name a file after each program that they watch.
  if (systemOf(value, ["search"], true) || (product && hasNodeKeys(value))) return as("search");
  if ("write_files" in value || "runcmd" in value) return as("userdata");
  const system = format === "json" ? raftSystem(name, value) : undefined;
  if (system) return as(system);
  if (looksLikeValues(certain(value), true) || isConsulValuesByPlace(name, value)) return as("values");
  if (
    /values[^/]*\.ya?ml$/.test(name) ||
    ["image.repository", "replicaCount", "architecture", "fullnameOverride"].some(
      (key) => dig(certain(value), key) !== undefined,
    )
  )
    throw new NotOurs(
      "holds values for another chart than HashiCorp's for Consul, Elastic's or OpenSearch's",
    );
  return unrecognised();
}

/** A search node's container takes its settings as variables. They are laid over a file that is not shown. */
function identifyVariables({ name, text }: Source): Identified {
  checkSize(text, MAX_SETTINGS);
  const env: Variables = { values: new Map() };
  readVariables(name, text, env);
  const settings = Object.fromEntries([...env.values].filter(([key]) => key.includes(".")));
  if (name.endsWith(".properties") || !systemOf(settings, ["search"], true))
    throw new NotOurs("is a file of variables, which is read with the Compose file or unit that names it");
  return { kind: "search", documents: whole({ ...settings, [UNKNOWN]: UNKNOWN }) };
}

/** Values that only size the servers show no chart, so their name or directory has to. */
function isConsulValuesByPlace(name: string, value: ConfigObject): boolean {
  const place = resolve(name).split(sep).slice(-2).join("/");
  return (
    /consul(?![a-z])/.test(place) &&
    /values[^/]*\.ya?ml$/.test(place) &&
    "server" in value &&
    fits("consul", value)
  );
}

function hasNodeKeys(value: unknown): boolean {
  const section =
    /^(cluster|node|path|network|http|transport|discovery|gateway|action|bootstrap|xpack|plugins|indices)(\.|$)/;
  return entries(value).some(([key]) => section.test(key) || key === UNKNOWN);
}

function unrecognised(): never {
  throw new Unrecognised(OTHER_KIND);
}

/** Parses a text as the kind that the user says it is. */
export function parseAs(kind: Kind, source: Source): Identified {
  if (kind === "userdata" || kind === "unit") return { kind, documents: [] };
  const format =
    kind === "consul" || kind === "nomad" ? "hcl" : formatOf(source) === "json" ? "json" : "yaml";
  const documents = parse(source, format);
  const error = documents.find((each) => each.error)?.error;
  if (error && kind !== "manifest") throw error;
  const [first, second] = documents;
  const isMap = !first || isObject(first.value) || isUnknown(first.value);
  if (kind !== "manifest" && (second || (!isMap && kind !== "ansible")))
    throw new ConfigError("is not one map of settings; check --kind");
  return { kind, documents };
}
