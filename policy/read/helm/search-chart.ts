/** Works out the nodes that Elastic's `elasticsearch` chart and the `opensearch` chart render from their values. */
import { type ConfigObject, isObject } from "../../../components/model/agent-config";
import {
  asCount,
  dig,
  entries,
  type Fact,
  ifKnown,
  isUnknown,
  items,
  scalar,
  UNKNOWN,
} from "../../model/fact";
import type { Agent, Build, Group, Subject } from "../../model/subjects";
import { buildOfImage } from "../builds";
import type { File, Variables } from "../machine";
import { POD_NAME } from "../kubernetes/pod";
import { placement } from "../kubernetes/scheduling";
import { searchNode } from "../search-node";
import { hasAny, truth, type Values } from "./values";
import { isInternal } from "../kubernetes/workload";

export type SearchChart = "elasticsearch" | "opensearch";

const OWN_VALUES: Record<SearchChart, string[]> = {
  opensearch: ["opensearchJavaOpts", "opensearchHome", "opensearchLifecycle", "securityConfig.config"],
  elasticsearch: [
    "esConfig",
    "esJavaOpts",
    "esJvmOptions",
    "esMajorVersion",
    "minimumMasterNodes",
    "clusterHealthCheckParams",
  ],
};

/** The top-level keys of either chart. */
export const SEARCH_SECTIONS =
  /^(clusterName|nodeGroup|masterService|masterTerminationFix|singleNode|roles|replicas|minimumMasterNodes|es[A-Z]\w+|open[sS]earch[A-Z]\w+|majorVersion|global|config|createCert|extra[A-Z]\w+|envFrom|secret|secretMounts|hostAliases|image\w*|pod[A-Z]\w+|labels|(init|sidecar)?[rR]esources|network(Host|Policy)|volumeClaimTemplate|rbac|persistence|priorityClassName|\w*[aA]ffinity\w*|topologySpreadConstraints|enableServiceLinks|protocol|\w+Port|service|serviceMonitor|updateStrategy|maxUnavailable|security(Context|Config)|terminationGracePeriod|sysctl\w*|\w+Probe|clusterHealthCheckParams|schedulerName|nodeSelector|tolerations|ingress|\w*[nN]ameOverride|lifecycle|keystore|fsGroup|plugins|tests|enabled)$/;

/** With `loosely`, keys that other charts have too are enough. */
export function searchChartOf(values: ConfigObject, loosely: boolean): SearchChart | undefined {
  const image = scalar(dig(values, "image.repository") ?? values.image);
  const keys = Object.keys(values);
  const fitting = keys.every((key) => SEARCH_SECTIONS.test(key));
  const configured = entries(values.config).some(([name]) => name === "opensearch.yml");
  if (configured || hasAny(values, OWN_VALUES.opensearch) || (fitting && /(^|\/)opensearch$/.test(image)))
    return "opensearch";
  if (
    hasAny(values, OWN_VALUES.elasticsearch) ||
    (fitting && /(^|\/)elasticsearch(-oss)?$/.test(image) && !isObject(values.image))
  )
    return "elasticsearch";
  if (
    !loosely ||
    !fitting ||
    !hasAny(values, ["nodeGroup", "masterService", "singleNode", "createCert", "clusterName"])
  )
    return undefined;
  if (keys.length === 1 && keys[0] === "clusterName") return undefined;
  const theirs = hasAny(values, ["singleNode", "config", "securityConfig", "image.tag", "persistence.size"]);
  return theirs || /opensearch|cluster_manager/i.test(JSON.stringify(values))
    ? "opensearch"
    : "elasticsearch";
}

/** More founders than any rule tells apart. */
const MAX_FOUNDERS = 100;

export function readSearchChart(values: Values, chart: SearchChart, chartVersion: string): Subject[] {
  const { owner } = values;
  const env = environmentOf(values);
  const build = buildOf(values, chart, chartVersion);
  const node = searchNode(owner, build, configOf(values, chart), env, []);
  // The chart's own variables outrank the file, and `extraEnvs` outranks them.
  for (const [key, fact] of renderedBy(values, chart, build))
    if (!env.values.has(key)) node.settings.set(key, { ...fact, absent: false });
  if (!node.settings.find("path.data"))
    node.settings.set("path.data", { owner, name: "path.data", value: "data" });
  const agent: Agent = { ...node, group: groupOf(values, chart) };
  return [
    agent,
    { kind: "podSecurityPolicy", resource: owner, fact: values.flag("podSecurityPolicy.create", false) },
  ];
}

function buildOf(values: Values, chart: SearchChart, chartVersion: string): Build {
  const tag = values.get(chart === "opensearch" ? "image.tag" : "imageTag");
  // Elastic's chart has the version of the release that it installs.
  const named = tag.value
    ? tag
    : chart === "elasticsearch" && chartVersion && { ...tag, name: "version", value: chartVersion };
  if (!named) return { product: chart };
  return {
    ...buildOfImage({ ...named, absent: false, value: `${chart}:${scalar(named.value)}` }),
    product: chart,
  };
}

function configOf(values: Values, chart: SearchChart): File | undefined {
  const { owner, name, value } = values.get(chart === "opensearch" ? "config" : "esConfig");
  const source = `${chart}.yml`;
  const text = isUnknown(value) ? UNKNOWN : new Map(entries(value)).get(source);
  if (text === undefined || text === null) return undefined;
  const written = typeof text === "string" ? text : JSON.stringify(text);
  return { owner, source: isUnknown(value) ? name : source, text: written.replace(/\{\{.*?\}\}/g, UNKNOWN) };
}

function environmentOf(values: Values): Variables {
  const env: Variables = { values: new Map([["HOSTNAME", POD_NAME]]) };
  if (items(values.get("envFrom").value).length > 0) env.hidden = "envFrom sets variables that are not shown";
  for (const variable of items(values.get("extraEnvs").value)) {
    const [name, from] = [scalar(dig(variable, "name")), dig(variable, "valueFrom")];
    const fetched = dig(from, "fieldRef.fieldPath") === "metadata.name" ? POD_NAME : UNKNOWN;
    if (isUnknown(name)) env.hidden = "extraEnvs is not known in full yet";
    else env.values.set(name, from === undefined ? scalar(dig(variable, "value")) : fetched);
  }
  return env;
}

function sizeOf(values: Values, chart: SearchChart): Fact {
  const single = values.flag("singleNode", false);
  if (chart === "elasticsearch" || truth(single) === false) return values.get("replicas", 3);
  return { ...single, value: truth(single) ? 1 : UNKNOWN };
}

/** Before version 8, Elastic's chart took the roles as switches. */
function rolesOf(values: Values): Fact {
  const roles = values.get("roles", ["master", "data"]);
  if (!isObject(roles.value)) return roles;
  const switches = entries({ master: true, data: true, ...roles.value });
  const on = switches.filter(([, value]) => String(value) !== "false");
  return { ...roles, value: on.map(([role, value]) => (isUnknown(value) ? UNKNOWN : role)) };
}

function renderedBy(values: Values, chart: SearchChart, build: Build): [string, Fact][] {
  const [size, roles] = [sizeOf(values, chart), rolesOf(values)];
  const given = values.get("esMajorVersion").value || build.version?.value;
  const major = chart === "elasticsearch" && given && !isUnknown(given) ? parseInt(scalar(given)) : undefined;
  const zen = major !== undefined && major < 7;
  const service = values.get("masterService");
  const rendered: [string, Fact][] = [
    ["cluster.name", values.get("clusterName", chart)],
    ["node.name", { ...size, name: "node.name", value: POD_NAME }],
    ["node.roles", roles],
    ["network.host", values.get("networkHost", "0.0.0.0")],
    [
      zen ? "discovery.zen.ping.unicast.hosts" : "discovery.seed_hosts",
      { ...service, value: "master-headless" },
    ],
  ];
  const single = values.flag("singleNode", false);
  const names = items(roles.value);
  if (chart === "opensearch" && truth(single) !== false) {
    rendered.push(["discovery.type", { ...single, value: truth(single) ? "single-node" : UNKNOWN }]);
  } else if (zen) {
    rendered.push(["discovery.zen.minimum_master_nodes", values.get("minimumMasterNodes", 2)]);
  } else if (names.some((role) => role === "master" || isUnknown(role))) {
    const count = ifKnown(() => Math.min(asCount(size), MAX_FOUNDERS));
    const pods = count === undefined ? UNKNOWN : Array.from({ length: count }, (_, index) => `node-${index}`);
    rendered.push([
      "cluster.initial_master_nodes",
      { ...size, name: `the founder list from ${size.name}`, value: pods },
    ]);
  }
  if (chart === "opensearch") return rendered;
  // Only the charts for version 8 make certificates and turn security on.
  const secured = values.flag("createCert", (major ?? 8) >= 8 && !isObject(values.get("roles").value));
  const keys = truth(secured) === false ? [] : ["enabled", "transport.ssl.enabled", "http.ssl.enabled"];
  return [...rendered, ...keys.map((key): [string, Fact] => [`xpack.security.${key}`, secured])];
}

function groupOf(values: Values, chart: SearchChart): Group {
  const [most, kept] = [values.get("maxUnavailable", 1), values.flag("persistence.enabled", true)];
  const [strategy, type] = [values.get("updateStrategy", "RollingUpdate"), values.get("service.type")];
  const ranges = items(values.get("service.loadBalancerSourceRanges").value);
  const restricted =
    isInternal(values.get("service.annotations").value) ||
    (ranges.length > 0 && !ranges.some((range) => scalar(range).endsWith("/0")));
  const affinity = values.get("nodeAffinity");
  const lost = truth(kept) === false ? "is false, which leaves the data directory in the pod" : UNKNOWN;
  return {
    size: sizeOf(values, chart),
    scope: values.owner.id,
    templated: true,
    whole: true,
    ephemeral: () => (truth(kept) ? undefined : { ...kept, value: lost }),
    ...placement(values.get("nodeSelector"), { ...affinity, value: { nodeAffinity: affinity.value } }),
    budgets: [{ limit: most.value ? "maxUnavailable" : "off", fact: most }],
    rolling: strategy.value === "OnDelete" ? undefined : strategy,
    loadBalancers: type.value === "LoadBalancer" && !restricted ? [type] : [],
  };
}
