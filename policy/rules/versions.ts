/** Rules on releases, and on settings that a release no longer has or does not have yet. */
import { normalizeVersion } from "../../components/model/version";
import { consulVersions } from "../../components/systems/consul/versions";
import { elasticsearchVersions, opensearchVersions } from "../../components/systems/search/versions";
import { asCount, asFlag, asText, type Fact, ifKnown, NotChecked, property } from "../model/fact";
import { FOUNDER_KEYS } from "../model/roles";
import { CONSUL_RENAMED } from "../model/settings";
import type { Agent } from "../model/subjects";
import { hazards, isLocal, predates, usesZen } from "./releases";
import { on, type Problem, problem, type Rule } from "./rule";

function hazardProblems(version: Fact, found: ReturnType<typeof hazards>): Problem[] {
  return found.map(({ hazard, title }) =>
    problem(version, `is ${title}, which ${hazard.harm}; use ${hazard.use}`),
  );
}

export const knownBadVersion: Rule = {
  name: "known-bad-version",
  level: "mandatory",
  summary: "No agent runs a release with a known vulnerability, or one that loses data or quorum.",
  reason:
    "The releases are those in the tables that the components validate with. On the `local` platform, this package's own clusters may run a release that the components only warn of.",
  fix: "Use the release that the message names.",
  checks: [
    on(
      ["consul", "nomad", "search"],
      (agent) =>
        agent.version &&
        hazardProblems(
          agent.version,
          hazards(agent).filter(({ hazard }) => hazard.kind !== "joiner"),
        ),
    ),
    on("guard", ({ resource }) => {
      const given = property(resource, "version");
      const value = normalizeVersion(asText(given));
      if (!value) throw new NotChecked("version is not an exact release");
      const found = hazards({ kind: asText(property(resource, "system")), version: { ...given, value } });
      return hazardProblems(
        given,
        found.filter(({ hazard }) => !(isLocal(resource) && /^(vulnerability|defect)$/.test(hazard.kind))),
      );
    }),
  ],
};

/** One problem for all the written keys that match. */
function keys(
  { settings }: Agent,
  pattern: RegExp,
  applies: () => boolean | undefined,
  words: string,
): Problem | undefined {
  const fact = [...settings.written].find(([key]) => pattern.test(key));
  // Only the part that matched is shown: the rest of a key is the user's own text.
  return fact && applies()
    ? problem({ ...fact[1], name: String(pattern.exec(fact[0])?.[0]) }, words)
    : undefined;
}

const ZEN = /^discovery\.zen(?=\.)/;
const OLD_ROLES = /^node\.(master|data|ingest)$/;
const isElastic = (agent: Agent): boolean => agent.product === "elasticsearch";
const isElastic8 = (agent: Agent): boolean =>
  isElastic(agent) && predates(agent, elasticsearchVersions, "secureByDefault") === false;
const hasClusterManager = (agent: Agent): boolean =>
  agent.product === "opensearch" && predates(agent, opensearchVersions, "clusterManager") !== true;

const removal = ({ product }: Agent): string =>
  product === "opensearch" ? "and a later OpenSearch may refuse it" : "and Elasticsearch 8 refuses it";

/** The feature that brought each group of Consul's keys. */
const CONSUL_ADDED = [
  [/^tls(?=\.)/, "tlsBlock"],
  [/^ui_config/, "uiConfig"],
  [/^acl\.tokens\.(initial_management|agent_recovery)/, "tokenNames"],
  [/^ports\.grpc_tls/, "grpcTlsPort"],
] as const;

export const unsupportedSetting: Rule = {
  name: "unsupported-setting",
  level: "mandatory",
  summary: "No setting is one that the release has removed, or does not have yet.",
  reason:
    "Agents refuse to start on a key that they do not know, and Kubernetes 1.25 removed PodSecurityPolicy.",
  fix: "Use the setting that the message names.",
  checks: [
    on(
      "podSecurityPolicy",
      ({ fact }) =>
        asFlag(fact) &&
        problem(
          fact,
          "asks for PodSecurityPolicy, which Kubernetes 1.25 removed, so the install fails; remove it, and use Pod Security admission",
        ),
    ),
    on("consul", (agent) =>
      CONSUL_ADDED.map(([pattern, feature]) =>
        keys(
          agent,
          pattern,
          () => predates(agent, consulVersions, feature),
          `needs Consul ${consulVersions.since[feature]}, so this release refuses to start; upgrade, or use the older keys`,
        ),
      ),
    ),
    on("consul", (agent) => {
      const protocol = agent.settings.find("raft_protocol");
      return (
        protocol &&
        asCount(protocol) < 3 &&
        predates(agent, consulVersions, "uiConfig") !== true &&
        problem(
          protocol,
          `is ${asCount(protocol)}, which Consul 1.9 removed, so the server refuses to start; remove it`,
        )
      );
    }),
    on("search", (agent) => [
      keys(
        agent,
        ZEN,
        () => isElastic8(agent),
        "was removed in Elasticsearch 8, so the node refuses to start; use discovery.seed_hosts",
      ),
      keys(
        agent,
        OLD_ROLES,
        () => isElastic8(agent),
        "was removed in Elasticsearch 8, so the node refuses to start; use node.roles",
      ),
      keys(
        agent,
        /^cluster\.initial_cluster_manager_nodes$/,
        () => agent.product && !hasClusterManager(agent),
        `exists from OpenSearch 2 only, so this node refuses to start; use ${FOUNDER_KEYS[0]}`,
      ),
    ]),
  ],
};

export const deprecatedSetting: Rule = {
  name: "deprecated-setting",
  level: "advisory",
  summary: "No setting is deprecated.",
  reason:
    "Old keys, such as Consul's top-level TLS keys, still load with a warning, and a later release may refuse them.",
  fix: "Use the setting that the message names.",
  checks: [
    on("consul", (agent) =>
      Object.entries(CONSUL_RENAMED).map(([old, current]) => {
        const fact = agent.settings.written.get(old);
        const feature = CONSUL_ADDED.find(([pattern]) => pattern.test(current))?.[1];
        const tooEarly = fact && feature && ifKnown(() => predates(agent, consulVersions, feature));
        return (
          fact &&
          !tooEarly &&
          problem(fact, `is deprecated, and a later Consul may refuse it; use ${current}`)
        );
      }),
    ),
    on("consul", (agent) => [
      keys(
        agent,
        /^start_join(_wan)?$/,
        () => true,
        "is deprecated, and stops the agent if no peer answers; use retry_join",
      ),
      keys(
        agent,
        /^(acl_enforce_version_8|tls_prefer_server_cipher_suites)$/,
        () => true,
        "does nothing in current releases of Consul; remove it",
      ),
    ]),
    on("nomad", (agent) =>
      keys(
        agent,
        /^server\.(retry_join|start_join)$/,
        () => true,
        "is deprecated, and a later Nomad may refuse it; move it into server_join",
      ),
    ),
    on("search", (agent) => [
      keys(
        agent,
        ZEN,
        () => !isElastic8(agent) && !usesZen(agent),
        `is deprecated, ${removal(agent)}; use discovery.seed_hosts`,
      ),
      keys(
        agent,
        OLD_ROLES,
        () =>
          !isElastic8(agent) &&
          !usesZen(agent) &&
          !(isElastic(agent) && predates(agent, elasticsearchVersions, "roles")),
        `is deprecated, ${removal(agent)}; use node.roles`,
      ),
      keys(
        agent,
        /^cluster\.initial_master_nodes$/,
        () => hasClusterManager(agent),
        `is deprecated from OpenSearch 2; use ${FOUNDER_KEYS[1]}`,
      ),
    ]),
    on(
      "consulResource",
      ({ resource }) =>
        resource.type.endsWith(":License") &&
        problem(
          { ...property(resource, "license"), absent: false },
          "is set through an API that Consul 1.10 removed; set license_path on the agents",
        ),
    ),
  ],
};

const CONSUL_TYPED =
  /^(server|bootstrap|bootstrap_expect|enable_(local_)?script_checks|acl\.enabled|(tls\.(defaults|internal_rpc)\.)?verify_(incoming|outgoing|server_hostname))$/;

export const quotedValue: Rule = {
  name: "quoted-value",
  level: "advisory",
  summary: "Numbers and booleans in Consul's configuration have no quotes.",
  reason:
    'Unlike Nomad, Consul refuses to start on `bootstrap_expect = "3"`. The other rules judge such a value as it was meant.',
  fix: "Remove the quotes.",
  checks: [
    on("consul", ({ settings }) =>
      [...settings.written.values()]
        .filter(({ name, value }) => CONSUL_TYPED.test(name) && typeof value === "string")
        .map((fact) =>
          problem(fact, "is in quotes, so Consul takes it for text and refuses to start; remove them"),
        ),
    ),
  ],
};
