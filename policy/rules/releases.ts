/** The questions that rules ask of the components' version tables. */
import { type Hazard, hazardsOf, supports, type VersionTable } from "../../components/rules/version";
import { consulVersions } from "../../components/systems/consul/versions";
import { nomadVersions } from "../../components/systems/nomad/versions";
import { elasticsearchVersions, opensearchVersions } from "../../components/systems/search/versions";
import { asText, property } from "../model/fact";
import type { Resource } from "../model/resource";
import type { Build } from "../model/subjects";
import { NEWEST_PATCH } from "../read/builds";

type Table<Feature extends string = string> = Pick<VersionTable<Feature>, "title" | "since" | "hazards">;

const TABLES = new Map<string, Table>([
  ["consul", consulVersions],
  ["nomad", nomadVersions],
  ["elasticsearch", elasticsearchVersions],
  ["opensearch", opensearchVersions],
]);

/** What is wrong with the release that runs, each with that release's full name. */
export function hazards({
  kind,
  product,
  version,
}: Build & { kind: string }): { hazard: Hazard; title: string }[] {
  const table = TABLES.get(kind === "search" ? String(product) : kind);
  if (!table || !version) return [];
  const title = `${table.title} ${asText(version).replace(`.${NEWEST_PATCH}`, "")}`;
  return hazardsOf(table as VersionTable, asText(version)).map((hazard) => ({ hazard, title }));
}

/** Whether the release is older than a feature. `undefined` where nothing names the release. */
export function predates<Feature extends string>(
  { version }: Build,
  table: Table<Feature>,
  feature: Feature,
): boolean | undefined {
  return version && !supports(table as VersionTable<Feature>, asText(version), feature);
}

/** Whether one of this package's clusters is on the development platform. */
export function isLocal(guard: Resource): boolean {
  return asText(property(guard, "platform")) === "local";
}
