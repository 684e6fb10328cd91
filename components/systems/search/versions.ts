import type { VersionTable } from "../../rules/version";

/** The first release with each change. */
const elasticsearch = {
  /** Nodes choose their own voters, from a founder list. */
  founderList: "7.0.0",
  /** `node.roles` replaces `node.master` and `node.data`. */
  roles: "7.9.0",
  /** Security is on by default, and `discovery.zen.*`, `node.master` and `node.data` are gone. */
  secureByDefault: "8.0.0",
};

const opensearch = {
  /** `cluster_manager` replaces `master` in keys and roles. */
  clusterManager: "2.0.0",
};

const LOG4SHELL = "ships a Log4j that evaluates lookups in logged text (CVE-2021-44228)";

type Table<Feature extends string> = Pick<VersionTable<Feature>, "title" | "since" | "hazards">;

export const elasticsearchVersions: Table<keyof typeof elasticsearch> = {
  title: "Elasticsearch",
  since: elasticsearch,
  hazards: [
    {
      range: "5.0.0 - 6.8.20 || 7.0.0 - 7.16.0",
      kind: "vulnerability",
      harm: LOG4SHELL,
      use: "6.8.21, or 7.16.1 or later",
    },
  ],
};

export const opensearchVersions: Table<keyof typeof opensearch> = {
  title: "OpenSearch",
  since: opensearch,
  hazards: [{ range: "<1.2.1", kind: "vulnerability", harm: LOG4SHELL, use: "1.2.1 or later" }],
};
