/** Tells whose configuration a set of keys is. */
import { isOwn, type Resource } from "../model/resource";
import { flatten, type System } from "../model/settings";
import type { Build } from "../model/subjects";

/** Keys that only this system has, and keys that it shares with other software. */
const KEYS: Record<System, { own: RegExp; shared: RegExp }> = {
  nomad: {
    own: /^(server\.(bootstrap_expect|server_join|encrypt|authoritative_region|raft_protocol|default_scheduler_config)|client\.(server_join|node_pool|node_class|host_volume|cni_path)|tls\.(rpc|verify_server_hostname|verify_https_client)|plugin\.(docker|raw_exec|exec)\.config|consul\.(auto_advertise|server_auto_join|client_auto_join))(\.|$)/,
    shared:
      /^((server|client)\.enabled|client\.servers|tls\.http|advertise\.(http|rpc|serf)|consul\.(address|token|verify_ssl))$/,
  },
  consul: {
    own: /^(bootstrap_expect|retry_join(_wan)?|start_join|primary_datacenter|enable_(local_)?script_checks|verify_(incoming|outgoing|server_hostname)\w*|tls\.(defaults|internal_rpc)|acl\.(default_policy|down_policy|tokens|enable_token_persistence)|acl_(datacenter|default_policy|master_token)|ui_config|auto_encrypt|auto_config|enable_central_service_config)(\.|$)/,
    shared:
      /^(server|bootstrap|encrypt|partition|client_addr|advertise_addr|node_name|license_path|data_dir|datacenter|acl\.enabled|connect\.enabled|(services?|checks?)\.(name|id)|performance\.raft_multiplier)$/,
  },
  search: {
    own: /^(cluster\.initial_(master|cluster_manager)_nodes|discovery\.(seed_hosts|seed_providers|zen|ec2)|xpack\.security\.(transport|http)\.ssl|plugins\.security|opendistro_security|node\.(roles|master))(\.|$)/,
    shared: /^(cluster\.name|discovery\.type|network\.host|xpack\.security\.enabled)$/,
  },
};

/** Keys of Kibana, Dashboards, Logstash and Beats, which share some keys with a search node. */
const NEIGHBOURS = /^((elasticsearch|opensearch|output|pipeline)\.|server\.(host|port|name)$)/;

/** Keys that say what an agent is or where it belongs. A file with none is a fragment of its configuration. */
export const IDENTITY_KEYS =
  /^(server(\.enabled)?|client\.enabled|data_dir|datacenter|retry_join|cluster\.name|node\.(name|roles)|discovery\..*|cluster\.initial_.*)$/;

/** With `loosely`, keys that other software has too are enough. */
export function systemOf(settings: unknown, candidates: System[], loosely: boolean): System | undefined {
  const keys = Array.from(flatten(settings, ""), ([key]) => key);
  const has = (pattern: RegExp): boolean => keys.some((key) => pattern.test(key));
  return (
    candidates.find((system) => has(KEYS[system].own)) ??
    candidates.find((system) => loosely && has(KEYS[system].shared) && !has(NEIGHBOURS))
  );
}

/** Elasticsearch or OpenSearch, where the keys or the file's name tell. */
export function productOf(text: string, name: string): Build["product"] {
  const named = /(elasticsearch|opensearch)\.ya?ml$/.exec(name)?.[1] as Build["product"];
  if (named) return named;
  if (/^xpack\b/m.test(text)) return "elasticsearch";
  return /^plugins\b|^[^#\n]*cluster_manager/m.test(text) ? "opensearch" : undefined;
}

/** The product that a node's file, or its directory, is named after. */
export function productNamed(file: string): Build["product"] {
  return /.*(elasticsearch|opensearch)/.exec(file.split("/").slice(-3).join("/"))?.[1] as Build["product"];
}

export const STARTS_AGENT = /\b(consul|nomad)["']? +agent\b/;
export const MENTIONS_CLUSTER = /consul(?![a-z])|nomad|elasticsearch|opensearch/i;

/** An image or service that is named after one of the systems, and not after a tool that works with it. */
export const NAMES_SERVER =
  /^(?=.{0,500}$)(?!.*(template|exporter|esm|dataplane|k8s|envoy|replicate|autoscaler|pack|head|curator|dashboards|benchmark|operator|kibana|logstash|fluent|backup|snapshot|controller|gateway|proxy|sync|[-_]ui\b|hq\b)).*(consul(?![a-z])|nomad|elasticsearch|opensearch)/;

export function namesCluster(resource: Resource): boolean {
  const { name, namePrefix, description, tags } = resource.props;
  return (
    isOwn(resource) ||
    MENTIONS_CLUSTER.test(JSON.stringify([resource.name, name, namePrefix, description, tags]))
  );
}

const SIGNS =
  /^[ \t"-]{0,40}(bootstrap_expect|retry_join|server_join|data_dir|datacenter|encrypt|verify_\w+|acl|server|global|cluster\.(name|initial_\w+)|discovery\.\w+|apiVersion)"?[ \t]*[=:{]|^#(!|cloud-config)/m;

/** Whether a text that cannot be parsed is likely to be one that is checked, so that its fault is worth a failure. */
export function showsOurs(file: string, text: string): boolean {
  const name = file.split("/").slice(-2).join("/");
  if (/(consul|nomad)[^/]*(\/[^/]*)?\.(hcl|json)|(elasticsearch|opensearch)\.ya?ml/.test(name)) return true;
  const [, key] = SIGNS.exec(text.slice(0, 1_000_000)) ?? [];
  // Any chart or manifest has these.
  const common = /^(global|server|apiVersion|acl|encrypt|datacenter)$/.test(key ?? "server");
  const particular =
    /bootstrap_expect|retry_join|server_join|cluster\.initial_|discovery\.seed_|^server *= *(true|false)/m;
  return (
    !common ||
    particular.test(text) ||
    (MENTIONS_CLUSTER.test(name + text) && (key !== undefined || /^(services:|#!|#cloud)/m.test(text)))
  );
}
