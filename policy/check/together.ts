/** Puts together the files that are judged as one: an agent's, a release's, and manifests. */
import { basename, dirname, resolve } from "node:path";
import { isObject } from "../../components/model/agent-config";
import { type Passed, type Read, SIGNS } from "./intake";
import { agentsOf, isLoadedWhole } from "./agent-files";
import { isUnknown } from "../model/fact";
import { append } from "../model/inventory";
import type { Resource } from "../model/resource";
import type { Subject } from "../model/subjects";
import { baseFinder, releasesOf } from "./overlays";
import { isRelevant, type OnLimit, readAll } from "../read";
import { standaloneAgent } from "../read/config-file";
import { readValues, sharesChart } from "../read/helm";
import { fileResource, type Kind, type Variant } from "../read/file/reading";
import { systemOf } from "../read/recognize";
import type { Branch } from "./verdicts";

export const MERGES = ["auto", "all", "none"] as const;
export type Merge = (typeof MERGES)[number];

/** Files that are judged as one. `main` answers for what none of them sets. */
export interface Unit {
  main: Read;
  files: Read[];
}

/** Reads a file again as a kind that its own content did not show. */
export type Reread = (input: Read | Passed, kind: Kind) => Promise<Read | undefined>;

type Layered = Read & { settings: unknown };

/** Top-level keys of the agents that tell neither them nor other programs apart. */
const AGENT_KEYS =
  /^(log_(level|file|json|rotate_\w+)|ports|addresses|telemetry|autopilot|limits|tls|vault|consul|plugin|region|name|bind_addr|leave_on_\w+|dns_config|recursors|node_meta|ui|audit|watches|(en|dis)able_\w+|\w+_(file|path|dir))$/;

export function isLayered({ reading }: Read): boolean {
  return /^(consul|nomad|values)$/.test(reading.kind) && reading.variants.every(({ layer }) => layer);
}

function layered(read: Read): Layered {
  return { ...read, settings: read.reading.variants[0]?.layer?.settings };
}

/** The agents and releases among these files. `strays` were not recognised, and may be fragments of them. */
export async function unitsOf(
  reads: Read[],
  strays: Passed[],
  merge: Merge,
  reread: Reread,
): Promise<Unit[]> {
  if (merge === "none") return reads.map((read) => ({ main: read, files: [read] }));
  const values = reads.filter(({ reading }) => reading.kind === "values").map(layered);
  const directories = new Map<string, (Read | Passed)[]>();
  for (const each of [...reads.filter(({ reading }) => reading.kind !== "values"), ...strays])
    append(directories, merge === "all" ? "" : resolve(dirname(each.file)), each);

  const units: Unit[] = [];
  for (const inputs of directories.values()) {
    const files = (await adoptFragments(inputs, reread)).map(layered);
    if (merge === "auto") files.sort((a, b) => (basename(a.file) < basename(b.file) ? -1 : 1));
    for (const system of ["consul", "nomad"]) {
      const own = files.filter(({ reading }) => reading.kind === system);
      if (own[0]) units.push(...(merge === "all" ? [{ main: own[0], files: own }] : agentsOf(own)));
    }
  }
  const all = [...values, ...(await adoptOverlays(values, strays, merge, reread))];
  const releases = merge === "auto" ? releasesOf(all) : all.length > 0 ? [all] : [];
  return [...units, ...releases.map((files) => ({ main: files[0] as Read, files }))];
}

/** A fragment that either agent could have, or that shows none, belongs to the one whose files lie beside it. */
async function adoptFragments(inputs: (Read | Passed)[], reread: Reread): Promise<Read[]> {
  const reads = inputs.filter((each) => "reading" in each);
  const systems = new Set(reads.filter((read) => !isVague(read)).map(({ reading }) => reading.kind));
  const [system, another] = systems.size > 0 ? systems : new Set(reads.map(({ reading }) => reading.kind));
  if (!system || another) return reads;
  const adopted: Read[] = [];
  for (const input of inputs) {
    if ("reading" in input) {
      const other = input.reading.kind !== system;
      adopted.push((other ? await reread(input, system) : undefined) ?? input);
    } else if (/\.(hcl|json)(\.\w+)?$/.test(input.file)) {
      const read = await reread(input, system);
      if (read?.reading.kind === system && isFragment(layered(read), input)) adopted.push(read);
    }
  }
  return adopted;
}

function isVague(read: Read): boolean {
  const { file, settings, reading } = layered(read);
  if (reading.kind === "nomad" || /consul/i.test(basename(file)) || !isObject(settings)) return false;
  const keys = /^(acl|data_dir|datacenter|bind_addr|log_\w+|ports|telemetry)$/;
  return !systemOf(settings, ["consul"], false) && Object.keys(settings).every((key) => keys.test(key));
}

function isFragment({ file, settings }: Layered, { why }: Passed): boolean {
  const keys = isObject(settings) ? Object.keys(settings) : [];
  // What seems to be another program's file, as a lone `vault` block does, is the agent's only in its own directory.
  const loaded = isLoadedWhole(file);
  if (why === "foreign" ? !loaded : loaded) return loaded;
  return keys.length > 0 && keys.every((key) => AGENT_KEYS.test(key)) && keys.some((key) => key !== "name");
}

/** An overlay may set too little to show its chart, and so may a base. */
async function adoptOverlays(
  values: Layered[],
  strays: Passed[],
  merge: Merge,
  reread: Reread,
): Promise<Layered[]> {
  const find = baseFinder(values);
  const beside = new Map(values.map((each) => [resolve(dirname(each.file)), each]));
  const adopted: Layered[] = [];
  for (const stray of strays.filter(({ file }) => /\.ya?ml(\.\w+)?$/.test(file))) {
    const { file } = stray;
    const overlay = basename(file).startsWith("values.") ? beside.get(resolve(dirname(file))) : undefined;
    const relative = merge === "all" ? values[0] : (overlay ?? find({ file, settings: {} }));
    const read = relative && (await reread(stray, "values"));
    const found = read && layered(read);
    const empty = !isObject(found?.settings) || Object.keys(found.settings).every(isUnknown);
    if (found && !empty && sharesChart(relative?.settings, found.settings)) adopted.push(found);
  }
  return adopted;
}

function gapsOf({ file, reading }: Read): Subject[] {
  return reading.gaps.map((cause) => ({ kind: "gap", resource: fileResource(file), cause }));
}

/** An object that no reader takes, such as another platform's workload or a misspelt kind, may still run an agent. */
function untaken({ resources, subjects }: Variant): Subject[] {
  const noted = new Set(subjects.map(({ resource }) => resource));
  return resources
    .filter(
      (each) =>
        !isRelevant(each.type) && !noted.has(each) && !each.type.endsWith(":CustomResourceDefinition"),
    )
    .filter(({ props }) => SIGNS.test(JSON.stringify(props).replaceAll('","', " ")))
    .map((resource) => ({
      kind: "gap",
      resource,
      cause: "it seems to configure a cluster, but its kind is not read",
    }));
}

/** Templates that are merged go through their branches side by side, so that each branch is judged at least once. */
export function layeredBranches({ main, files }: Unit): Branch[] {
  const count = Math.max(...new Set(files.map(({ reading }) => reading.variants.length)));
  return Array.from({ length: count }, (_, index) => {
    const variantOf = ({ reading: { variants } }: Read): Variant =>
      variants[Math.min(index, variants.length - 1)] as Variant;
    const ownerOf = (read: Read): Resource => variantOf(read).layer?.owner ?? fileResource(read.file);
    const layers = files.map((read) => ({ settings: variantOf(read).layer?.settings, owner: ownerOf(read) }));
    const { kind } = main.reading;
    const subjects =
      kind === "consul" || kind === "nomad"
        ? [standaloneAgent(ownerOf(main), kind, layers)]
        : readValues(
            ownerOf(main),
            layers.map(({ settings }) => settings),
            { owners: layers.map(({ owner }) => owner) },
          );
    const when = files.flatMap((read) =>
      variantOf(read).when.map((each) => (files.length > 1 ? `in ${basename(read.file)} ${each}` : each)),
    );
    return { when, subjects: [...subjects, ...files.flatMap(gapsOf)] };
  });
}

export async function ownBranches(read: Read, onLimit: OnLimit): Promise<Branch[]> {
  const branches: Branch[] = [];
  for (const { when, subjects, resources } of read.reading.variants)
    branches.push({
      when,
      subjects: [...subjects, ...gapsOf(read)],
      linked: await readAll(resources, onLimit),
    });
  return branches;
}

/** Manifests refer to each other across files. */
export async function manifestBranch(reads: Read[], onLimit: OnLimit): Promise<Branch> {
  const variants = reads.flatMap(({ reading }) => reading.variants);
  return {
    when: [],
    subjects: [
      ...variants.flatMap((variant) => [...variant.subjects, ...untaken(variant)]),
      ...reads.flatMap(gapsOf),
    ],
    linked: await readAll(
      variants.flatMap(({ resources }) => resources),
      onLimit,
    ),
  };
}
