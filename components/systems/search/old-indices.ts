/** What in a cluster would keep a node of the next major version from starting. */
import { ApiError } from "../../model/errors";
import type { Call } from "./api";
import { type Product, VERSIONS } from "./versions";

interface IndexSettings {
  version?: { created?: string; compatibility?: string };
  verified_read_only?: string;
  store?: { type?: string };
}

interface Metadata {
  metadata?: { indices?: Record<string, { settings: { index: IndexSettings } }> };
}

/** Unlike the settings API, the cluster state also shows hidden, closed and system indices. */
const METADATA_PATH = `/_cluster/state/metadata?filter_path=${["version", "verified_read_only", "store.type"]
  .map((field) => `metadata.indices.*.settings.index.${field}`)
  .join()}`;

/** OpenSearch sets this bit in its version IDs, to tell them from those of the Elasticsearch that it came from. */
const OPENSEARCH_BIT = 0x08000000;

const MAX_LISTED = 10;

/** The major version in a version ID. To OpenSearch 1, Elasticsearch 7 is the same, and 6 the one before. */
function majorOf(product: Product, id: number): number {
  const major = Math.floor((id & ~OPENSEARCH_BIT) / 1e6);
  return product === "opensearch" && !(id & OPENSEARCH_BIT) ? major - 6 : major;
}

function listed(items: string[], separator: string): string {
  const more = items.length > MAX_LISTED ? ` and ${items.length - MAX_LISTED} more` : "";
  return items.slice(0, MAX_LISTED).join(separator) + more;
}

/** Why nodes of the major version `running` cannot be upgraded to `version`, if they cannot. */
export async function oldIndexProblem(
  call: Call,
  product: Product,
  running: number,
  version: string,
): Promise<string | undefined> {
  const { title } = VERSIONS[product];
  const target = Number.parseInt(version);
  // The version table has better words for a major version that is skipped.
  if (target !== running + 1) return undefined;
  const { metadata } = await call<Metadata>("GET", METADATA_PATH);
  const old = Object.entries(metadata?.indices ?? {}).flatMap(([name, { settings }]) => {
    const { version: ids, verified_read_only: verified, store } = settings.index;
    // Elasticsearch keeps an older index as an archive, and from 9 on also one that can only be read.
    const readOnly =
      product === "elasticsearch" && target >= 9 && (verified === "true" || store?.type === "snapshot");
    const major = majorOf(product, Number(ids?.compatibility ?? ids?.created));
    return major < running && !readOnly ? [name] : [];
  });
  if (old.length > 0) {
    return (
      `version is ${version}, but ${title} ${target} does not start beside an index that was created before ` +
      `${title} ${running}: ${listed(old.toSorted(), ", ")}; reindex each into a new index and remove the old one first`
    );
  }
  const critical = product === "elasticsearch" ? await criticalDeprecations(call) : [];
  if (critical.length === 0) return undefined;
  return (
    `version is ${version}, but GET /_migration/deprecations lists critical issues: ` +
    `${listed(critical, "; ")}; resolve them first`
  );
}

/** The update may itself mend what is wrong in the nodes' settings, so those are left to the first member. */
async function criticalDeprecations(call: Call): Promise<string[]> {
  const { node_settings: _, ...groups } = await call<Record<string, unknown>>(
    "GET",
    "/_migration/deprecations",
  ).catch((error) => {
    // The builds without X-Pack have no such call.
    if (error instanceof ApiError && [400, 404, 405].includes(error.status))
      return {} as Record<string, unknown>;
    throw error;
  });
  // A group is a list of issues, or holds one list for each index, template or policy.
  const issues = Object.values(groups).flatMap((group): [string, unknown][] =>
    Array.isArray(group) ? [["", group]] : Object.entries(Object(group)),
  );
  return issues.flatMap(([owner, list]) =>
    (Array.isArray(list) ? (list as { level: string; message: string }[]) : [])
      .filter(({ level }) => level === "critical")
      .map(({ message }) => (owner ? `${owner}: ${message}` : message)),
  );
}
