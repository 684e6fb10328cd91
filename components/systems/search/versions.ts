import { supports, type VersionTable } from "../../model/version";

export const PRODUCTS = ["elasticsearch", "opensearch"] as const;

export type Product = (typeof PRODUCTS)[number];

/** The first release with each change. */
const elasticsearch = {
  /** Nodes choose their own voters, from a founder list. */
  founderList: "7.0.0",
  /** An ordinary flush speeds up recovery, as only a synced one did before. */
  plainFlush: "7.6.0",
  /** Exclusions take `node_names` or `node_ids`, and accept a node that is absent. */
  exclusionQuery: "7.8.0",
  /** `node.roles` replaces `node.master` and `node.data`. */
  roles: "7.9.0",
  /** Security is on by default, and `discovery.zen.*`, `node.master` and `node.data` are gone. */
  secureByDefault: "8.0.0",
};

const opensearch = {
  plainFlush: "1.0.0",
  exclusionQuery: "1.0.0",
  roles: "1.0.0",
  /** `cluster_manager` replaces `master` in keys and roles. */
  clusterManager: "2.0.0",
};

const LOG4SHELL = "ships a Log4j that evaluates lookups in logged text (CVE-2021-44228)";

export const elasticsearchVersions: VersionTable<keyof typeof elasticsearch> = {
  title: "Elasticsearch",
  lines: ["7", "8", "9"],
  byMajor: true,
  // Before it, TLS and users needed a paid licence.
  oldest: "7.1.0",
  since: elasticsearch,
  hazards: [
    {
      range: "5.0.0 - 6.8.20 || 7.0.0 - 7.16.0",
      kind: "vulnerability",
      harm: LOG4SHELL,
      use: "6.8.21, or 7.16.1 or later",
    },
  ],
  cautions: [
    {
      from: ">=7.0.0",
      to: ">=7.0.0",
      advice:
        "Elasticsearch supports no upgrade to a release that came out before the one that runs; " +
        "make sure that this is the newest patch of its minor version",
    },
  ],
  stops: [
    { release: "7.17.0", before: ">=8.0.0" },
    { release: "8.19.0", before: ">=9.1.0" },
    { release: "8.18.0", before: ">=9.0.0" },
  ],
  deadEnds: [{ from: "8.19.x", to: "9.0.x", use: "9.1 or later" }],
  longTermLines: [],
};

export const opensearchVersions: VersionTable<keyof typeof opensearch> = {
  title: "OpenSearch",
  lines: ["1", "2", "3"],
  byMajor: true,
  oldest: "1.0.0",
  since: opensearch,
  hazards: [
    { range: "<1.2.1", kind: "vulnerability", harm: LOG4SHELL, use: "1.2.4 or later" },
    {
      range: "1.2.1",
      kind: "vulnerability",
      harm: "ships Log4j 2.15.0, whose fix of lookups is incomplete (CVE-2021-45046)",
      use: "1.2.4 or later",
    },
  ],
  stops: [
    { release: "2.19.0", before: ">=3.0.0" },
    { release: "1.1.0", before: ">=2.0.0" },
  ],
  longTermLines: [],
};

export const VERSIONS: Record<Product, VersionTable<"plainFlush" | "exclusionQuery" | "roles">> = {
  elasticsearch: elasticsearchVersions,
  opensearch: opensearchVersions,
};

/** The word for a master in this release's keys and roles. */
export function masterWord(product: Product, version: string): "master" | "cluster_manager" {
  const renamed = product === "opensearch" && supports(opensearchVersions, version, "clusterManager");
  return renamed ? "cluster_manager" : "master";
}
