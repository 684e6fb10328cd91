/** The settings in effect for one agent, whatever files, flags and variables they came from. */
import { isObject, LimitError } from "../../components/model/agent-config";
import { type Fact, ifKnown, asFlag, isExpression, isPlaceholder, isUnknown, items, UNKNOWN } from "./fact";
import type { Resource } from "./resource";

export type System = "consul" | "nomad" | "search";

/** Where a layer of settings is written. */
export type Origin = Pick<Fact, "owner" | "source" | "conditional">;

/** Consul's old keys, which still load, and the keys that they set. */
export const CONSUL_RENAMED: Record<string, string> = {
  ca_file: "tls.defaults.ca_file",
  ca_path: "tls.defaults.ca_path",
  cert_file: "tls.defaults.cert_file",
  key_file: "tls.defaults.key_file",
  tls_cipher_suites: "tls.defaults.tls_cipher_suites",
  tls_min_version: "tls.defaults.tls_min_version",
  verify_incoming: "tls.defaults.verify_incoming",
  verify_incoming_https: "tls.https.verify_incoming",
  verify_incoming_rpc: "tls.internal_rpc.verify_incoming",
  verify_outgoing: "tls.defaults.verify_outgoing",
  verify_server_hostname: "tls.internal_rpc.verify_server_hostname",
  ui: "ui_config.enabled",
  "acl.tokens.master": "acl.tokens.initial_management",
  "acl.tokens.agent_master": "acl.tokens.agent_recovery",
  acl_master_token: "acl.tokens.initial_management",
  acl_agent_master_token: "acl.tokens.agent_recovery",
  acl_agent_token: "acl.tokens.agent",
  acl_token: "acl.tokens.default",
  acl_replication_token: "acl.tokens.replication",
  acl_datacenter: "primary_datacenter",
  acl_default_policy: "acl.default_policy",
  acl_down_policy: "acl.down_policy",
};

/** The blocks of which Nomad takes one for each cluster that it talks to, told apart by `name`. */
const NAMED_BLOCKS = /^(consul|vault)$/i;
const MAX_KEY_LENGTH = 1000;

export class Settings {
  /** Why some of the settings cannot be seen. While there is a reason, an absent key proves nothing. */
  readonly hidden: string[] = [];
  /** Every key as it was written, old spellings included. */
  readonly written = new Map<string, Fact>();
  /** The resources and files that it was read from. */
  readonly owners = new Set<Resource>();
  /** Which of the resource's agents this is, for the settings that nothing sets. */
  source?: string;
  private readonly effective = new Map<string, Fact>();
  /** The blocks that hold a setting with an unknown name, each with the reason. */
  private readonly open = new Map<string, string>();
  /** The keys of Nomad's blocks for other clusters than the default, by the key that they would have there. */
  private readonly others = new Map<string, Map<string, Fact>>();

  constructor(
    readonly system: System,
    private readonly owner: Resource,
  ) {}

  /** Lays nested or dotted settings over the earlier ones. */
  load(settings: unknown, origin: Origin): void {
    this.owners.add(origin.owner);
    const layer = new Map(flatten(this.system === "nomad" ? this.setAside(settings, origin) : settings, ""));
    for (const [path, value] of layer) {
      if (path.includes(UNKNOWN)) {
        const cause = `${origin.source ?? "the text"} is not known in full yet`;
        const block = path.slice(0, path.lastIndexOf(".", path.indexOf(UNKNOWN)) + 1);
        if (block) this.open.set(block, cause);
        else this.hidden.push(cause);
        continue;
      }
      const expression = isPlaceholder(value) || isExpression(value) ? String(value) : undefined;
      const fact = { ...origin, name: path, value: withoutPlaceholders(path, value), expression };
      this.written.set(path, fact);
      this.set(path, fact);
      if (this.system !== "consul") continue;
      if (Object.hasOwn(CONSUL_RENAMED, path)) {
        const current = String(CONSUL_RENAMED[path]);
        if (!layer.has(current)) this.set(current, fact);
      }
      if (path === "acl_datacenter" && !layer.has("acl.enabled")) {
        this.set("acl.enabled", { ...fact, value: true });
      }
    }
  }

  /** Takes out the `consul` and `vault` blocks that have a name of their own, which do not merge with the rest. */
  private setAside(settings: unknown, origin: Origin): unknown {
    if (!isObject(settings)) return settings;
    const isDefault = (key: string, block: unknown): boolean => {
      const keys = new Map(flatten(block, key.toLowerCase()));
      const name = String(keys.get(`${key.toLowerCase()}.name`) ?? "default");
      if (name === "default") return true;
      const source = [`the block ${/^[\w-]{1,30}$/.test(name) ? name : "with a name"}`, origin.source];
      for (const [path, value] of keys) {
        const fact = { ...origin, source: source.filter(Boolean).join(" of "), name: path, value };
        this.written.set(path, fact);
        this.others.set(path, (this.others.get(path) ?? new Map<string, Fact>()).set(name, fact));
      }
      return false;
    };
    return Object.entries(settings).map(([key, value]) => ({
      [key]:
        NAMED_BLOCKS.test(key) && !isUnknown(value)
          ? [{}, ...items(value).filter((block) => isDefault(key, block))]
          : value,
    }));
  }

  set(path: string, fact: Fact): void {
    const earlier = this.effective.get(path);
    // Nomad merges by "the later value, unless it is zero", so a later file cannot turn a setting off.
    // The switches of its `consul` and `vault` blocks are the exception.
    const sticks = this.system === "nomad" && !/^(consul|vault)\./.test(path);
    if (sticks && earlier && ifKnown(() => asFlag(fact)) === false) return;
    // Consul joins lists.
    const joined = this.system === "consul" && Array.isArray(earlier?.value) && Array.isArray(fact.value);
    this.effective.set(path, joined ? { ...fact, value: [earlier?.value, fact.value].flat() } : fact);
  }

  /** Forgets what is known so far, because a layer that is still to come may override any of it. */
  reset(cause: string): void {
    this.effective.clear();
    this.written.clear();
    this.others.clear();
    this.hidden.push(cause);
  }

  /** The first of these keys that something sets. */
  find(...paths: string[]): Fact | undefined {
    for (const path of paths) {
      const fact = this.effective.get(path);
      if (fact) return fact;
      for (let end = path.indexOf("."); end > 0; end = path.indexOf(".", end + 1)) {
        const block = this.effective.get(path.slice(0, end));
        if (block && isUnknown(block.value)) return block;
      }
    }
    return undefined;
  }

  /** The first of these keys that something sets, or else the default. */
  get(paths: string | string[], fallback?: unknown): Fact {
    const names = [paths].flat();
    const cause =
      this.hidden[0] ?? [...this.open].find(([block]) => names.some((name) => name.startsWith(block)))?.[1];
    const value = cause ? UNKNOWN : fallback;
    return (
      this.find(...names) ?? {
        name: String(names[0]),
        owner: this.owner,
        source: this.source,
        absent: true,
        value,
        cause,
      }
    );
  }

  /** A key of Nomad's `consul` or `vault` blocks: the default block's value, and that of each other block that sets it. */
  each(path: string, fallback?: unknown): Fact[] {
    return [this.get(path, fallback), ...(this.others.get(path)?.values() ?? [])];
  }

  /** Whether any written key matches. */
  mentions(pattern: RegExp): boolean {
    return [...this.written.keys()].some((path) => pattern.test(path));
  }
}

function withoutPlaceholders(path: string, value: unknown): unknown {
  // One word in capitals is more likely a partition's name, spelt wrongly.
  if (path === "partition" && /^[A-Z\d]+$/.test(String(value))) return value;
  if (Array.isArray(value)) return value.map((item) => (isPlaceholder(item) ? UNKNOWN : item));
  return isPlaceholder(value) ? UNKNOWN : value;
}

/** Repeated blocks merge, and keys match in any letter case. */
export function* flatten(value: unknown, path: string): Generator<[string, unknown]> {
  if (path.length > MAX_KEY_LENGTH)
    throw new LimitError(`has a key of more than ${MAX_KEY_LENGTH} characters; shorten it`);
  if (isObject(value)) {
    for (const [key, item] of Object.entries(value)) {
      yield* flatten(item, (path && `${path}.`) + key.toLowerCase());
    }
  } else if (Array.isArray(value) && value.some(isObject)) {
    for (const block of value) yield* flatten(block, path);
  } else if (value !== null && value !== undefined) {
    yield [path, value];
  }
}
