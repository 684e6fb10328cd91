/** Tells which chart some values are for, and works out the agents that HashiCorp's Consul chart renders. */
import { isObject } from "../../../components/model/agent-config";
import { asFlag, dig, entries, type Fact, isUnknown, items, scalar, UNKNOWN } from "../../model/fact";
import type { Resource } from "../../model/resource";
import { Settings } from "../../model/settings";
import type { Agent, Budget, Build, Group, Subject } from "../../model/subjects";
import { buildOfImage } from "../builds";
import { loadFile, lookUp } from "../layers";
import { placement } from "../kubernetes/scheduling";
import { readSearchChart, SEARCH_SECTIONS, type SearchChart, searchChartOf } from "./search-chart";
import { hasAny, truth, Values } from "./values";
import { isInternal } from "../kubernetes/workload";

const OWN_VALUES = [
  "global.acls.manageSystemACLs",
  "global.gossipEncryption",
  "global.adminPartitions",
  "global.datacenter",
  "global.enterpriseLicense",
  "global.imageK8S",
  "global.federation",
  "global.tls.enableAutoEncrypt",
  "server.bootstrapExpect",
  "server.updatePartition",
  "connectInject",
  "syncCatalog",
  "externalServers",
  "meshGateway",
];
const SHARED_VALUES = [
  "server.replicas",
  "server.extraConfig",
  "server.disruptionBudget",
  "client.extraConfig",
  "global.tls",
  "global.enablePodSecurityPolicies",
];

/** The chart's top-level keys. Other charts have some of them, along with keys of their own. */
const SECTIONS =
  /^(global|server|externalServers|client|dns|ui|syncCatalog|connectInject|controller|(mesh|api)Gateway|(ingress|terminating)Gateways|webhookCertManager|prometheus|telemetryCollector|tests|(fullname|name)Override)$/;

export type Chart = "consul" | SearchChart;

const NESTED = ["consul", "elasticsearch", "opensearch"] as const;

/** The chart whose values these are. With `loosely`, keys that other charts have too are enough. */
function chartOf(values: unknown, loosely: boolean): Chart | undefined {
  if (!isObject(values)) return undefined;
  const named = ["global.name", "global.image", "server.image"].some((path) =>
    /consul/.test(scalar(dig(values, path))),
  );
  if (named || hasAny(values, OWN_VALUES)) return "consul";
  const search = searchChartOf(values, loosely);
  return (
    search ?? (loosely && fits("consul", values) && hasAny(values, SHARED_VALUES) ? "consul" : undefined)
  );
}

export function fits(chart: Chart, values: unknown): boolean {
  const sections = chart === "consul" ? SECTIONS : SEARCH_SECTIONS;
  return entries(values).every(([key]) => sections.test(key) || key === UNKNOWN);
}

/** A chart that depends on one of these has its values under that one's name. */
function nestedChartOf(values: unknown): Chart | undefined {
  return NESTED.find((name) => {
    const inner = chartOf(dig(values, name), true);
    return inner !== undefined && (inner === "consul") === (name === "consul");
  });
}

export function looksLikeValues(values: unknown, loosely: boolean): boolean {
  return Boolean(chartOf(values, loosely) ?? (loosely && nestedChartOf(values)));
}

/** Whether an overlay could be for the same chart as a base. */
export function sharesChart(base: unknown, overlay: unknown): boolean {
  const [theirs, own] = [base, overlay].map((values) => chartOf(values, false) ?? nestedChartOf(values));
  if (theirs && own) return theirs === own;
  const chart = theirs ?? own ?? chartOf(base, true) ?? chartOf(overlay, true);
  const vague = theirs ? [overlay] : own ? [base] : [base, overlay];
  return chart !== undefined && vague.every((values) => fits(chart, dig(values, chart) ?? values));
}

export interface Source {
  chart?: Chart;
  /** The chart's own version. Without it, the defaults are the current chart's. */
  version?: string;
  /** The file of each layer. */
  owners?: Resource[];
}

/** Later layers win. */
export function readValues(resource: Resource, layers: unknown[], source: Source = {}): Subject[] {
  const first = (tell: (layer: unknown) => Chart | undefined): Chart | undefined =>
    layers.map(tell).find(Boolean);
  const nested = source.chart ? undefined : first(nestedChartOf);
  const chart =
    source.chart ??
    nested ??
    first((layer) => chartOf(layer, false)) ??
    first((layer) => chartOf(layer, true));
  const values = new Values(resource, layers, source.owners, nested);
  const { version = "" } = source;
  const subjects =
    chart && chart !== "consul" ? readSearchChart(values, chart, version) : readConsulChart(values, version);
  for (const name of values.misquoted) {
    const cause = `${name} is the text "false", which the chart may take for true; remove the quotes`;
    subjects.push({ kind: "gap", resource, cause });
  }
  return subjects;
}

function readConsulChart(values: Values, chartVersion: string): Subject[] {
  const resource = values.owner;
  // Chart 1.0 went from three servers and a client on every node to one server and no clients.
  const early = /^\D*0\./.test(chartVersion);
  const server = values.enabled("server.enabled", "-");
  const client = values.enabled("client.enabled", early ? "-" : false);
  const agents: Agent[] = [];
  if (truth(server) !== false) agents.push(serverAgent(values, server, early ? 3 : 1));
  if (truth(client) ?? (!client.absent && !isUnknown(values.get("client").value)))
    agents.push(chartAgent(values, "client", []));
  const subjects: Subject[] = [
    ...agents,
    { kind: "podSecurityPolicy", resource, fact: values.flag("global.enablePodSecurityPolicies", false) },
  ];
  const partitions = values.flag("global.adminPartitions.enabled", false);
  if (truth(partitions)) {
    const license = values.get(
      "global.enterpriseLicense.secretName",
      values.get("server.enterpriseLicense.secretName").value,
    );
    // Client agents with ACL tokens fetch the licence from the servers.
    const needsLicense =
      truth(server) || (agents.length > 0 && !truth(values.flag("global.acls.manageSystemACLs", false)));
    const licensed = (): boolean => !needsLicense || Boolean(license.value) || agents.some(hasOwnLicense);
    const build = agents[0] ?? (values.get("global.image").absent ? {} : buildOf(values, "client"));
    const name = values.get("global.adminPartitions.name", "default");
    const { version, enterprise } = build;
    subjects.push({
      kind: "partition",
      resource,
      name,
      version,
      enterprise,
      licensed,
      server: () => asFlag(server),
      enabledBy: partitions,
    });
  }
  if (isUnknown(partitions.value))
    subjects.push({ kind: "gap", resource, cause: `${partitions.name} is not known yet` });
  return subjects;
}

function hasOwnLicense({ settings, env }: Agent): boolean {
  return Boolean(
    settings.find("license_path") ?? env("CONSUL_LICENSE").value ?? env("CONSUL_LICENSE_PATH").value,
  );
}

function buildOf(values: Values, role: string): Build {
  const image = [values.get(`${role}.image`), values.get("global.image")].find(({ value }) => value);
  return image ? buildOfImage(image) : { enterprise: false };
}

function serverAgent(values: Values, enabled: Fact, defaultReplicas: number): Agent {
  const size = values.get("server.replicas", defaultReplicas);
  const expect = values.get("server.bootstrapExpect");
  const agent = chartAgent(values, "server", [
    // Values that give a number of servers mean to run them.
    ["server", isUnknown(enabled.value) && isUnknown(size.value) ? enabled : { ...enabled, value: true }],
    [
      "bootstrap_expect",
      expect.value && (!isUnknown(expect.value) || !isUnknown(size.value)) ? expect : size,
    ],
  ]);
  const budgeted = values.flag("server.disruptionBudget.enabled", true);
  const most = values.get("server.disruptionBudget.maxUnavailable", 1);
  const budget: Budget =
    truth(budgeted) === false ? { limit: "off", fact: budgeted } : { limit: "maxUnavailable", fact: most };
  const held = values.get("server.updatePartition", 0);
  const exposed = [
    { on: values.get("server.exposeService.enabled"), path: "server.exposeService", type: "LoadBalancer" },
    { on: values.get("ui.service.enabled", true), path: "ui.service", type: "ClusterIP" },
  ].filter(({ on, path }) => truth(on) && !isInternal(values.get(`${path}.annotations`).value));
  const group: Group = {
    size,
    scope: values.owner.id,
    templated: true,
    whole: true,
    ...placement(values.parsed("server.nodeSelector"), values.parsed("server.affinity")),
    budgets: [budget],
    rolling: Number(held.value) > 0 ? undefined : held,
    loadBalancers: exposed
      .map(({ path, type }) => values.get(`${path}.type`, type))
      .filter(({ value }) => value === "LoadBalancer"),
  };
  return { ...agent, group };
}

function chartAgent(values: Values, role: "server" | "client", base: [string, Fact][]): Agent {
  const { owner } = values;
  const settings = new Settings("consul", owner);
  const acls = values.flag("global.acls.manageSystemACLs", false);
  const tls = values.flag("global.tls.enabled", false);
  const verify = truth(tls) === true ? values.flag("global.tls.verify", true) : tls;
  const rendered: [string, Fact][] = [
    ["acl.enabled", acls],
    ["tls.defaults.verify_outgoing", verify],
    ["tls.internal_rpc.verify_incoming", verify],
    // With no TLS at all, the chart says nothing about names.
    ["tls.internal_rpc.verify_server_hostname", truth(tls) === false ? { ...verify, absent: true } : verify],
  ];
  if (truth(acls) !== false)
    rendered.push(["acl.default_policy", { ...acls, value: truth(acls) ? "deny" : acls.value }]);
  const render = (list: [string, Fact][]): void => list.forEach(([key, fact]) => settings.set(key, fact));
  const peers: Fact = { owner, name: "retry_join", value: ["consul-server"] };
  render([["server", { owner, name: "server", value: false }], ["retry_join", peers], ...base, ...rendered]);
  const secret = values.get("global.gossipEncryption.secretName");
  const generate = values.flag("global.gossipEncryption.autoGenerate", false);
  const keyed = secret.value ? secret : truth(generate) === false ? undefined : generate;
  settings.set("encrypt", keyed ? { ...keyed, value: UNKNOWN, absent: false } : { ...generate, value: "" });

  if (items(values.get(`${role}.extraVolumes`).value).some((volume) => dig(volume, "load"))) {
    // Such a volume can set what the chart's own values leave off.
    const cause = `${role}.extraVolumes loads settings that are not shown`;
    for (const [key, fact] of rendered)
      if (fact.absent && !truth(fact)) settings.set(key, { ...fact, value: UNKNOWN, cause });
    if (!keyed) settings.set("encrypt", { ...generate, value: UNKNOWN, cause });
    settings.hidden.push(cause);
  }
  const extra = values.get(`${role}.extraConfig`);
  const text = typeof extra.value === "string" ? extra.value : JSON.stringify(extra.value ?? {});
  // The chart passes the text through `tpl`, and trims the quotes that `--set` leaves around it.
  loadFile(settings, {
    owner: extra.owner,
    source: extra.name,
    text: text.replace(/^"+|"+$/g, "").replace(/\{\{.*?\}\}/g, UNKNOWN),
  });
  // A client gets its TLS settings as flags, which outrank every file.
  if (role === "client" && truth(verify)) render(rendered.filter(([key]) => key.startsWith("tls.")));
  const variables = entries(values.get(`${role}.extraEnvironmentVars`).value).map(
    ([key, value]): [string, string] => [key, scalar(value)],
  );
  return {
    ...buildOf(values, role),
    kind: "consul",
    resource: owner,
    settings,
    env: lookUp({ values: new Map(variables) }, { owner }),
  };
}
