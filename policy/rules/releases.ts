/** The questions that rules ask of the components' version tables. */
import { type Hazard, hazardsOf, supports, type VersionTable } from "../../components/model/version";
import { consulVersions } from "../../components/systems/consul/versions";
import { nomadVersions } from "../../components/systems/nomad/versions";
import { elasticsearchVersions, opensearchVersions } from "../../components/systems/search/versions";
import { asText, type Fact, ifKnown, property } from "../model/fact";
import type { Resource } from "../model/resource";
import { CONSUL_RENAMED } from "../model/settings";
import type { Agent, Build } from "../model/subjects";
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

/** Whether a node is Elasticsearch 6 or older: by its release or, where nothing names that, by its keys. */
export function usesZen(agent: Agent): boolean {
  const { product, settings } = agent;
  if (product === "opensearch") return false;
  return (
    ifKnown(() => predates(agent, elasticsearchVersions, "founderList")) ??
    (settings.mentions(/^discovery\.zen\./) &&
      !settings.mentions(/^(discovery\.seed_|cluster\.initial_|node\.roles)/))
  );
}

/** The key that each block of Consul's replaced, by the keys in it that rules ask for. */
const EARLIER_KEY = new Map(Object.entries(CONSUL_RENAMED).map(([old, key]) => [key, old])).set(
  "tls.internal_rpc.verify_outgoing",
  "verify_outgoing",
);

/** A missing Consul setting, under the name that this release knows, or that the file's other keys suggest. */
export function asNamedIn(agent: Agent, fact: Fact): Fact {
  const earlier = EARLIER_KEY.get(fact.name);
  if (!fact.absent || !earlier) return fact;
  const { settings } = agent;
  const [block, oldKeys] = fact.name.startsWith("tls.")
    ? [/^tls\./, /^(verify_|ca_file)/]
    : [/^acl\./, /^acl_/];
  const byKeys = settings.mentions(oldKeys) && !settings.mentions(block);
  const byRelease = fact.name.startsWith("tls.")
    ? ifKnown(() => predates(agent, consulVersions, "tlsBlock"))
    : undefined;
  return (byRelease ?? byKeys) ? { ...fact, name: earlier } : fact;
}

/** Whether one of this package's clusters is on the development platform. */
export function isLocal(guard: Resource): boolean {
  return asText(property(guard, "platform")) === "local";
}
