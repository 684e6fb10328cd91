/** Tells an agent's HCL or JSON from the other files that are written in the same way. */
import { entries, isUnknown } from "../../model/fact";
import { NotOurs } from "./reading";
import { systemOf } from "../recognize";

export type Raft = "consul" | "nomad";

const oneOf = (names: string): RegExp => new RegExp(`^(${names.trim().split(/\s+/).join("|")})$`);

const SHARED = `acl addresses audit autopilot bind_addr data_dir datacenter disable_anonymous_signature disable_update_check
  enable_debug enable_syslog leave_on_terminate limits log_(file|json|level|rotate_\\w+) ports reporting rpc server
  syslog_facility telemetry tls ui`;

/** The keys at the top of each agent's configuration, in any release. */
const TOP_KEYS: Record<Raft, RegExp> = {
  consul:
    oneOf(`${SHARED} acl_\\w+ advertise_\\w+ alt_domain atlas_\\w+ auto_(config|encrypt|reload_config) bootstrap(_expect)?
    ca_(file|path) cache cert_file checks? check_\\w+ client_addr cloud config_entries connect default_(intention_policy|query_time)
    disable_\\w+ discard_check_output discovery_max_stale dns_config domain enable_\\w+ encrypt(_verify_(in|out)(com|go)ing)?
    experiments gossip_[lw]an http_(api_response_headers|config) key_file license_\\w+ locality max_query_time node_(id|meta|name)
    non_voting_server partition peering performance pid_file primary_\\w+ protocol raft_\\w+ read_replica reconnect_timeout(_wan)?
    recursors? rejoin_after_leave retry_(join(_wan|_ec2|_gce|_azure)?|interval(_wan)?|max(_wan)?) segments? serf_\\w+
    server_(name|rejoin_age_max) services? session_ttl_min skip_leave_on_interrupt start_join(_wan)? tagged_addresses tls_\\w+
    translate_wan_addrs ui_\\w+ unix_sockets use_streaming_backend verify_(incoming(_rpc|_https)?|outgoing|server_hostname) watches xds`),
  nomad:
    oneOf(`${SHARED} advertise atlas client consul eventlog http_api_response_headers keyring leave_on_interrupt
    log_include_location name plugin(_dir)? region sentinel vault`),
};

const TERRAFORM =
  "is Terraform code; check its plan instead: terraform plan -out plan && terraform show -json plan > plan.json";

/** Blocks that start a line, and what they show. Most of these files are HCL 2, which no agent reads. */
const BLOCKS: [RegExp, string][] = [
  [/^job\s+["\w]/m, "is a Nomad job, not an agent's configuration"],
  [/^(source\s+"|(build|packer)\s*\{)/m, "is a Packer template"],
  [/^((resource|data|module|provider|output)\s+["\w][^\n=]*\{|terraform\s*\{)/m, TERRAFORM],
  [/^(variable\s+"|locals\s*\{)/m, "declares variables for Terraform, Packer or a Nomad job"],
  [
    /^(listener|storage|backend|seal)\s+"|^auto_auth\s*\{/m,
    "is the configuration of Vault or of another program",
  ],
];

/** The same for parsed settings, by their top keys. */
const KEYS: [RegExp, string][] = [
  [oneOf("job taskgroups"), "is a Nomad job, not an agent's configuration"],
  [oneOf("builders provisioners"), "is a Packer template"],
  [oneOf("resource terraform terraform_version"), TERRAFORM],
  [
    oneOf(
      "(agent|event|key|node|query|service|session|namespace|partition|identity)_prefix key operator mesh namespace path node agent quota host_volume node_pool",
    ),
    "is an ACL policy or another object of the API, not an agent's configuration",
  ],
  [oneOf("kind"), "is a Consul config entry, not an agent's configuration"],
  [oneOf("listener storage backend seal auto_auth"), "is the configuration of Vault or of another program"],
  [
    oneOf("template syslog wait reload_signal kill_signal max_stale exec deduplicate"),
    "is the configuration of consul-template or a similar tool",
  ],
  [oneOf("plugin_id capability"), "is a Nomad volume, not an agent's configuration"],
];

/** Throws for text that is known by its look alone. */
export function refuseForeignText(file: string, text: string): void {
  if (/\.(tf|tofu|tfvars)(\.json)?$/.test(file)) throw new NotOurs(TERRAFORM);
  if (/\.(ini|toml|pp|sls)$/.test(file)) throw new NotOurs("is in a format that is not read");
  const [, message] = BLOCKS.find(([pattern]) => pattern.test(text)) ?? [];
  if (message) throw new NotOurs(message);
}

function topKeys(settings: unknown): string[] {
  return entries(settings).flatMap(([key]) => (isUnknown(key) ? [] : [key.toLowerCase()]));
}

/** The top keys that the agent does not have. */
export function strangeKeys(system: Raft, settings: unknown): string[] {
  return topKeys(settings).filter((key) => !TOP_KEYS[system].test(key));
}

/** Whose settings these are. Throws where they are known to be no agent's. */
export function raftSystem(file: string, settings: unknown): Raft | undefined {
  const keys = topKeys(settings);
  const strange = (system: Raft): number => strangeKeys(system, settings).length;
  const own = systemOf(settings, ["nomad", "consul"], false) as Raft | undefined;
  const isAgent =
    own && keys.some((key) => /^(data_dir|server|client|bootstrap_expect|retry_join)$/.test(key));
  const [, message] = KEYS.find(([pattern]) => keys.some((key) => pattern.test(key))) ?? [];
  if (message && !isAgent) throw new NotOurs(message);
  if (keys.length > 0 && keys.every((key) => /^(services?|checks?|watches)$/.test(key)))
    throw new NotOurs("defines services or checks, and has no settings of an agent");
  if (own) return own;
  const named = /.*(consul|nomad)/.exec(file.toLowerCase())?.[1] as Raft | undefined;
  const loose = systemOf(settings, ["nomad", "consul"], true) as Raft | undefined;
  const server = entries(settings).find(([key]) => key.toLowerCase() === "server")?.[1];
  // Keys that both agents have are told apart by the file's name. Only Consul's `server` is a switch.
  const tied =
    server !== undefined && typeof server !== "object"
      ? "consul"
      : loose === "nomad"
        ? loose
        : (named ?? loose);
  const difference = strange("consul") - strange("nomad");
  const system = difference === 0 ? tied : difference < 0 ? "consul" : "nomad";
  if (!system || keys.length === 0) return undefined;
  // Many programs have a `server`, which is an address.
  const isAddress = typeof server !== "object" && !/^(true|false)$/i.test(String(server));
  if (keys.join() === "server" && isAddress && !(named && /\.(hcl|json)$/.test(file))) return undefined;
  if (loose) return typeof server === "boolean" || strange(system) * 2 < keys.length ? system : undefined;
  const telling = keys.some((key) =>
    /^(enable_\w+_checks|encrypt_verify_\w+|disable_remote_exec|dns_config|acl_\w+)$/.test(key),
  );
  return (named === system || telling) && strange(system) === 0 ? system : undefined;
}
