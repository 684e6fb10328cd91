/** Reads one file, whatever its kind, along each branch if it is a template. */
import { basename } from "node:path";
import { KUBERNETES_KINDS } from "..";
import { ConfigError, isObject, LimitError, valuesAt } from "../../../components/model/agent-config";
import { dig, entries, isUnknown, items, scalar, UNKNOWN } from "../../model/fact";
import type { Resource } from "../../model/resource";
import { isAgent, type Subject } from "../../model/subjects";
import { readAnsible } from "./ansible";
import { readCompose } from "./compose";
import { standaloneAgent } from "../config-file";
import { strangeKeys } from "./foreign";
import { looksLikeValues, readValues } from "../helm";
import { type Identified, identify, isFinished, OTHER_KIND, parseAs, type Source } from "./identify";
import { readPlan } from "./plan";
import {
  fileResource,
  type Kind,
  type Neighbours,
  NotOurs,
  type Reading,
  Unrecognised,
  type Variant,
} from "./reading";
import { MENTIONS_CLUSTER, productNamed, productOf, showsOurs, systemOf } from "../recognize";
import { mayBeSecret, secretsAmong } from "../script/secret-names";
import { TEMPLATE_SUFFIX } from "../template/dialects";
import { encodedObject } from "../template/encoded";
import { asItIs, render, type Rendering } from "../template/render";
import { checkSize } from "../text";
import { isEnvironmentFile, readUnit } from "./unit";
import { readUserData } from "../script/user-data";
import type { YamlDocument } from "../yaml";

const OPERATED = /:(Elasticsearch|ElasticsearchCluster|OpenSearchCluster|ConsulCluster|NomadCluster)$/i;

const CALLED: Record<Kind, string> = {
  consul: "Consul's configuration",
  nomad: "Nomad's configuration",
  values: "Helm values",
  manifest: "a manifest",
  userdata: "a script or cloud-config",
  search: "a search node's settings",
  compose: "a Compose file",
  unit: "a systemd unit or the like",
  ansible: "an Ansible file",
  plan: "a Terraform plan",
};

export async function readFileText(
  file: string,
  text: string,
  forced: Kind | undefined,
  neighbours: Neighbours = () => [],
): Promise<Reading> {
  try {
    return await readOurs(file, text, forced, neighbours);
  } catch (error) {
    const broken = error instanceof ConfigError && !(error instanceof Unrecognised);
    if (!broken || forced || showsOurs(file, text)) throw error;
    // A file that is named for another format, as `grafana.ini` and `Makefile` are, is not broken for being in it.
    const name = basename(file).replace(TEMPLATE_SUFFIX, "");
    const other = /\.(?!(hcl|json|ya?ml|sh)$)\w*$|file$/.test(name) && !(error instanceof LimitError);
    throw new Unrecognised(other ? OTHER_KIND : error.message);
  }
}

interface Attempt {
  rendering: Rendering;
  source: Source;
  result: Identified | ConfigError;
}

async function readOurs(
  file: string,
  text: string,
  forced: Kind | undefined,
  neighbours: Neighbours,
): Promise<Reading> {
  checkSize(text);
  const object = encodedObject(text);
  const name = file.replace(TEMPLATE_SUFFIX, "") + (object ? ".hcl" : "");
  const finished = name === file && isFinished({ name, text, templated: false });
  const { renderings, gaps } = finished ? asItIs(text) : render(file, object ?? text);
  const attempts = renderings.map((rendering: Rendering): Attempt => {
    const source = { name, text: rendering.text, templated: rendering.lines !== undefined };
    return { rendering, source, result: attempt(rendering, () => identify(source)) };
  });
  const kind = settleKind(attempts, forced, gaps);
  if (kind === "manifest" && renderings[0]?.lines && !forced && !MENTIONS_CLUSTER.test(name + text))
    throw new NotOurs("is a template of Kubernetes objects that names no Consul, Nomad or search cluster");

  const opened = new Map<string, string>();
  const open: Neighbours = (path) => neighbours(path).map((found) => (opened.set(...found), found));
  const reading: Reading = { kind, variants: [], gaps, errors: [], used: [] };
  const failures: ConfigError[] = [];
  for (const { rendering, source, result } of attempts) {
    const same = !(result instanceof ConfigError) && result.kind === kind;
    const parsed = same ? result : attempt(rendering, () => parseAs(kind, source));
    if (parsed instanceof ConfigError) {
      failures.push(parsed);
      continue;
    }
    const errors = parsed.documents.flatMap(({ error }) => (error ? [located(error, rendering)] : []));
    (renderings.length > 1 ? failures : reading.errors).push(...errors.slice(0, 100));
    const resource = fileResource(file, rendering.lines && { ...rendering, lines: rendering.lines });
    const variant = await readVariant(resource, parsed, source, rendering, open, gaps);
    reading.variants.push({ subjects: [], resources: [], when: rendering.when, ...variant });
  }
  const [failure] = failures;
  if (failure && reading.variants.length === 0) throw failure;
  if (failure) gaps.push(`along one of its branches, it ${failure.message}`);
  if (!reading.variants.some(({ subjects, resources }) => subjects.length + resources.length > 0)) {
    const nothing = `${CALLED[kind]} that sets up no Consul, Nomad, Elasticsearch or OpenSearch`;
    if (kind === "manifest")
      throw (
        reading.errors[0] ??
        failure ??
        new ConfigError("has no object with an apiVersion and a kind; check --kind")
      );
    if (!forced) throw new NotOurs(`is ${nothing}`);
    gaps.push(`it was read as ${nothing}`);
  }
  return { ...reading, variants: possible(reading), gaps: [...new Set(gaps)], used: usedBy(reading, opened) };
}

/** The result, or why there is none. A passed limit ends the whole file. */
function attempt(rendering: Rendering, read: () => Identified): Identified | ConfigError {
  try {
    return read();
  } catch (error) {
    if (!(error instanceof ConfigError) || error instanceof LimitError) throw error;
    return error instanceof Unrecognised ? error : located(error, rendering);
  }
}

/** The error, with the line of the template in place of the line that was parsed. */
function located(error: ConfigError, { lines }: Rendering): ConfigError {
  if (!lines) return error;
  return new ConfigError(
    error.message.replace(/(?<=at line )\d+/, (line) => String(lines[Number(line) - 1] ?? lines.at(-1))),
  );
}

/** `--kind` decides where the content does not. Where the content is plainly of another kind, it is read as that. */
function settleKind(attempts: Attempt[], forced: Kind | undefined, gaps: string[]): Kind {
  const results = attempts.map(({ result }) => result);
  const found = results.find((result): result is Identified => !(result instanceof ConfigError))?.kind;
  if (!forced) {
    if (!found) throw results.find((result) => !(result instanceof Unrecognised)) ?? results[0];
    return found;
  }
  const foreign = results.find((result) => result instanceof NotOurs);
  if (!found && foreign) gaps.push(`it was read as ${CALLED[forced]}, but it ${foreign.message}`);
  if (!found || found === forced || [found, forced].every((kind) => kind === "consul" || kind === "nomad"))
    return forced;
  gaps.push(`it is ${CALLED[found]}, not ${CALLED[forced]}, and was read as that`);
  return found;
}

async function readVariant(
  resource: Resource,
  { kind, documents }: Identified,
  { name, text }: Source,
  { rendered }: Rendering,
  open: Neighbours,
  gaps: string[],
): Promise<Partial<Variant>> {
  const value = documents[0]?.value ?? {};
  const settings = isUnknown(value) ? { [UNKNOWN]: UNKNOWN } : value;
  const layer = { owner: resource, settings };
  switch (kind) {
    case "userdata":
      for (const { line } of rendered.filter(mayBeSecret).slice(0, 5))
        gaps.push(
          `the expression at line ${line} stands where a secret goes; see that it renders none into user data`,
        );
      return { subjects: withSecrets(await readUserData(resource, text), rendered) };
    case "unit":
      return { subjects: await readUnit(resource, text, open) };
    case "compose":
      return { subjects: await readCompose(resource, value, open) };
    case "ansible":
      return { subjects: await readAnsible(resource, value) };
    case "plan":
      return readPlan(resource, value);
    case "manifest": {
      const resources = documents.flatMap((document) => manifestObjects(resource, document));
      const cause = "an operator's resource is not read; check the StatefulSets that it makes";
      const unread = resources.filter(({ type }) => OPERATED.test(type));
      return { resources, subjects: unread.map((each) => ({ kind: "gap", resource: each, cause })) };
    }
    case "values":
      if (!looksLikeValues(value, true) && entries(value).length > 0)
        gaps.push("it has no key that shows which chart it is for");
      return { subjects: readValues(resource, [value]), layer };
    case "search": {
      if (!systemOf(settings, ["search"], true) && !productOf("", name))
        gaps.push("it has no key that shows it to be a search node's");
      const agent = standaloneAgent(resource, kind, [{ settings }]);
      return { subjects: [{ ...agent, product: productOf(text, name) ?? productNamed(name) }], layer };
    }
    default: {
      // A key is quoted only if it is short and plain, so that it is no secret.
      const strange = strangeKeys(kind, settings)
        .slice(0, 3)
        .map((key) => (/^[a-z_.-]{1,30}$/.test(key) ? key : "a key"));
      if (strange.length > 0)
        gaps.push(`${strange.join(", ")}: not known as ${CALLED[kind]}, so check the spelling and the block`);
      return { subjects: [standaloneAgent(resource, kind, [{ settings }])], layer };
    }
  }
}

/** Adds the secrets that a template puts into user data. A script that shows no agent has not been judged. */
function withSecrets(subjects: Subject[], expressions: Rendering["rendered"]): Subject[] {
  const [first] = subjects;
  if (!first) return subjects;
  const { resource } = first;
  const rendered = secretsAmong(resource, expressions);
  const marked = subjects.map((subject) =>
    subject.kind === "userData" ? { ...subject, rendered } : subject,
  );
  if (subjects.some((subject) => isAgent(subject) || subject.kind === "gap")) return marked;
  return [...marked, { kind: "gap", resource, cause: "it shows no agent's settings or command line" }];
}

/**
 * Two conditions can mean the same in different words. A count of servers on a client would stop the agent, so that
 * combination is left out where the template can also make a server, and a client without the count.
 */
function possible({ kind, variants }: Reading): Variant[] {
  const [role, count] =
    kind === "nomad" ? ["server.enabled", "server.bootstrap_expect"] : ["server", "bootstrap_expect"];
  const isServer = ({ layer }: Variant): boolean =>
    valuesAt(layer?.settings, role).some((value) => String(value) !== "false");
  const isOdd = (variant: Variant): boolean =>
    !isServer(variant) && valuesAt(variant.layer?.settings, count).length > 0;
  const sound = variants.filter((variant) => !isOdd(variant));
  return sound.some(isServer) && !sound.every(isServer) ? sound : variants;
}

/** Of the files that were opened, those whose settings went into an agent, its variables, and a unit's drop-ins. */
function usedBy({ kind, variants }: Reading, opened: Map<string, string>): string[] {
  const agents = variants.flatMap(({ subjects }) => subjects.filter(isAgent));
  const owners = new Set(agents.flatMap(({ settings }) => [...settings.owners].map(({ file }) => file)));
  return [...opened]
    .filter(
      ([file, text]) =>
        owners.has(file) ||
        (agents.length > 0 && isEnvironmentFile(text)) ||
        (kind === "unit" && file.endsWith(".conf")),
    )
    .map(([file]) => file);
}

function manifestObjects({ id, file, parsed }: Resource, { value, lines }: YamlDocument): Resource[] {
  const listed = scalar(dig(value, "kind")).endsWith("List") ? items(dig(value, "items")) : items(value);
  return listed.filter(isObject).flatMap((props, index) => {
    const [given, written] = [scalar(props.apiVersion).toLowerCase(), scalar(props.kind)];
    const version = isUnknown(given) ? "v1" : given;
    const kind = KUBERNETES_KINDS.find((known) => known.toLowerCase() === written.toLowerCase()) ?? written;
    const name = `${kind}/${scalar(dig(props, "metadata.name")).replaceAll(UNKNOWN, "*")}`;
    const place = `${id}:${parsed?.lines[lines[0] - 1] ?? lines[0]}:${index}`;
    return version && kind
      ? [{ type: `kubernetes:${version}:${kind}`, name, id: place, file, parsed, lines, props }]
      : [];
  });
}
