/** Tells what kind of file a text is, and reads it as that. */
import { KUBERNETES_KINDS } from ".";
import { ConfigError, isObject, parseJson, readAgentConfig } from "../../components/rules/agent-config";
import { dig, items, scalar } from "../model/fact";
import type { Resource } from "../model/resource";
import type { System } from "../model/settings";
import type { Subject } from "../model/subjects";
import { looksLikeUserData } from "./cloud-init";
import { standaloneAgent } from "./config-file";
import { looksLikeValues, readValues } from "./helm";
import {
  fileResource,
  type Kind,
  KINDS,
  type Neighbours,
  type Reading,
  Unrecognised,
  type Variant,
} from "./reading";
import { productOf, systemOf } from "./recognize";
import { MAX_INPUT_BYTES } from "./text";
import { readUserData } from "./user-data";
import { checkDepth, readYamlDocuments, type YamlDocument } from "./yaml";

export { fileResource, KINDS, type Kind, Unrecognised };

type Single = Omit<Variant, "when"> & Pick<Reading, "kind" | "errors">;

export async function readFileText(
  file: string,
  text: string,
  forced: Kind | undefined,
  _neighbours: Neighbours = () => [],
): Promise<Reading & Single & { settings?: unknown }> {
  const one = await readPlain(file, text, forced);
  return { ...one, settings: one.layer?.settings, variants: [{ ...one, when: [] }], gaps: [], used: [] };
}

async function readPlain(file: string, text: string, forced: Kind | undefined): Promise<Single> {
  const resource = fileResource(file);
  const reading = (kind: Kind, subjects: Subject[], settings?: unknown): Single => ({
    kind,
    subjects,
    resources: [],
    errors: [],
    layer: settings === undefined ? undefined : { owner: resource, settings },
  });
  const agent = (system: System, settings: unknown): Single => {
    const product = system === "search" ? productOf(text, file) : undefined;
    return reading(system, [{ ...standaloneAgent(resource, system, [{ settings }]), product }], settings);
  };
  const start = firstCode(text);
  if (start === "" && !looksLikeUserData(text) && !forced)
    throw new Unrecognised("has no settings in it; check that it is the right file");
  if (forced === "userdata" || (!forced && (looksLikeUserData(text) || file.endsWith(".sh"))))
    return reading("userdata", await readUserData(resource, text));

  const isJson = /^(\{\s*("|\}|$)|\[)/.test(start);
  const isHcl = /^"?[\w.-]+"?\s*(=|\{|"[^"\n]*"\s*[{"])/.test(start);
  if (forced === "consul" || forced === "nomad" || (!forced && isHcl)) {
    const { settings } = readAgentConfig(text, MAX_INPUT_BYTES);
    return agent(forced ?? raftSystem(file, settings) ?? unrecognised(), settings);
  }

  const documents = (isJson ? readJson(text) : readYamlDocuments(text)).filter(
    ({ value, error }) => error ?? (value !== null && value !== undefined),
  );
  const errors = documents.flatMap(({ error }) => error ?? []);
  const objects = documents.flatMap((document) => manifestObjects(file, document));
  if (forced === "manifest" || (!forced && objects.length > 0)) {
    if (objects.length === 0)
      throw errors[0] ?? new ConfigError("has no object with an apiVersion and a kind; check --kind");
    return { ...reading("manifest", []), resources: objects, errors };
  }
  if (errors[0]) throw errors[0];
  const value = documents[0]?.value ?? {};
  if (!isObject(value)) return unrecognised();
  if (documents.length > 1)
    throw new ConfigError("has several YAML documents and is not a manifest; give each a file of its own");
  if (forced === "values" || (!forced && looksLikeValues(value, false)))
    return reading("values", readValues(resource, [value]), value);
  if (forced === "search" || productOf("", file) || systemOf(value, ["search"], true))
    return agent("search", value);
  if ("write_files" in value || "runcmd" in value)
    return reading("userdata", await readUserData(resource, text));
  const system = isJson ? raftSystem(file, value) : undefined;
  if (system) return agent(system, value);
  // A chart that depends on Consul's has its values under that name.
  const values = [value, value.consul].find((each) => looksLikeValues(each, true));
  return values ? reading("values", readValues(resource, [values]), values) : unrecognised();
}

/** What follows the leading comments, which tell nothing about the format. */
function firstCode(text: string): string {
  const filler = /\s+|(?:#|\/\/).*|\/\*[^]*?\*\//y;
  let end = 0;
  while (filler.test(text)) end = filler.lastIndex;
  return text.slice(end, end + 1000);
}

function unrecognised(): never {
  throw new Unrecognised(
    `is not agent configuration, Consul Helm values, a manifest or user data; name its kind with --kind ${KINDS.join("|")}`,
  );
}

/** Keys that both agents have are told apart by the file's name. */
function raftSystem(file: string, settings: unknown): System | undefined {
  const named = /.*(consul|nomad)/.exec(file.toLowerCase())?.[1] as System | undefined;
  const loose = systemOf(settings, ["nomad", "consul"], true);
  const fallback =
    loose === "consul" && typeof dig(settings, "server") !== "boolean" ? (named ?? loose) : loose;
  return systemOf(settings, ["nomad", "consul"], false) ?? fallback;
}

function readJson(text: string): YamlDocument[] {
  const value = parseJson(text);
  checkDepth(value);
  return [{ value, lines: [1, Infinity] }];
}

function manifestObjects(file: string, { value, lines }: YamlDocument): Resource[] {
  const listed = scalar(dig(value, "kind")).endsWith("List") ? items(dig(value, "items")) : items(value);
  return listed.filter(isObject).flatMap((props, index) => {
    const [version, written] = [scalar(props.apiVersion).toLowerCase(), scalar(props.kind)];
    const kind = KUBERNETES_KINDS.find((known) => known.toLowerCase() === written.toLowerCase()) ?? written;
    const name = `${kind}/${scalar(dig(props, "metadata.name"))}`;
    return version && kind
      ? [
          {
            type: `kubernetes:${version}:${kind}`,
            name,
            id: `${file}:${lines[0]}:${index}`,
            file,
            lines,
            props,
          },
        ]
      : [];
  });
}
