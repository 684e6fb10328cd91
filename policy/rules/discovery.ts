/** Rules on how Elasticsearch and OpenSearch nodes find each other and found their cluster. */
import { quorumOf } from "../../components/model/servers";
import { asCount, asList, asText, ifKnown, isSet, mayEqual } from "../model/fact";
import { founderCount, founders, isPart, isSingleNode, isVoter, SEED_KEYS, voterCount } from "../model/roles";
import type { Agent } from "../model/subjects";
import { POD_NAME } from "../read/kubernetes/pod";
import { usesZen } from "./releases";
import { on, problem, type Rule } from "./rule";

const OWN_HOST = /^(localhost|127\.0\.0\.1|::1)$/;
const ZEN_HOSTS = "discovery.zen.ping.unicast.hosts";
const ZEN_QUORUM = "discovery.zen.minimum_master_nodes";
const ADDRESS = /^[\d.]+(:\d+)?$|:.*:/;

/** The founder list of a node that reads it. */
function founderNames(agent: Agent): string[] {
  const names = asList(founders(agent));
  return names.length > 0 && !isSingleNode(agent) && isVoter(agent) ? names : [];
}

function isOwnName({ settings, group }: Agent, name: string): boolean {
  const own = settings.find("node.name");
  if (own && own.value !== POD_NAME) return own.value === name;
  const prefix = group?.podPrefix;
  return prefix !== undefined && name.startsWith(prefix) && /^\d+$/.test(name.slice(prefix.length));
}

/** Without a group to count, the hosts that a node pings stand for the masters, as the makers advise. */
function masterCount(agent: Agent): number {
  const counted = ifKnown(() => isVoter(agent)) ? voterCount(agent) : undefined;
  return counted ?? new Set(asList(agent.settings.get(ZEN_HOSTS, []))).size;
}

export const searchFounders: Rule = {
  name: "search-founders",
  level: "mandatory",
  summary:
    "A search cluster's founder list names its master-eligible nodes exactly, each once, and no others.",
  reason:
    "The list holds identities, and a majority of it founds a cluster. A list of one lets that node found a second cluster after its disk is replaced. Names that match no node leave the cluster unformed.",
  fix: "List the `node.name` of every founding master, the same on each, and remove the list once the cluster has formed.",
  checks: [
    on("search", (agent) => {
      const names = founderNames(agent);
      if (new Set(names).size < names.length) {
        return problem(
          founders(agent),
          "names a node twice, so the node refuses to start; name each master once",
        );
      }
      return (
        names.length === 1 &&
        problem(
          founders(agent),
          "names 1 node, which founds a cluster alone whenever it starts blank; name 3 or 5 masters",
        )
      );
    }),
    on("search", (agent) => {
      const list = founders(agent);
      if (list.absent || ifKnown(() => isVoter(agent)) !== false) return undefined;
      return (
        asList(list).some((name) => isOwnName(agent, name)) &&
        problem(
          list,
          "names this node, whose roles do not let it be elected, so the founders may never reach their majority; list only master-eligible nodes",
        )
      );
    }),
    on("search", (agent) => {
      const { settings, group } = agent;
      const names = founderNames(agent);
      const own = settings.find("node.name");
      if (names.length === 0 || names.some((name) => ADDRESS.test(name))) return undefined;
      if (own && own.value !== POD_NAME) {
        const name = ifKnown(() => asText(own));
        if (name && group?.templated && asCount(group.size) > 1) {
          return problem(
            own,
            "is the same for every copy, so the founder list cannot tell them apart; use the name of the pod or host",
          );
        }
        return (
          !names.some((each) => mayEqual(own.value, each)) &&
          problem(
            founders(agent),
            "leaves out this master's own node.name, so it takes no part in founding; spell the names exactly alike, or remove the list from a node that only joins",
          )
        );
      }
      if (!group?.podPrefix) return undefined;
      const { podPrefix } = group;
      const size = asCount(group.size);
      const ordinals = names
        .filter((name) => name.startsWith(podPrefix))
        .map((name) => name.slice(podPrefix.length));
      const matched = ordinals.filter((ordinal) => /^\d+$/.test(ordinal) && Number(ordinal) < size).length;
      // Other names may be the pods of another group.
      const wrong =
        matched < ordinals.length || matched === 0 || (matched < names.length && !isPart(agent, group));
      return (
        size > 0 &&
        wrong &&
        problem(
          founders(agent),
          `names ${names.length} nodes, of which ${matched} are among the ${size} pods, so the cluster forms without its full set of voters or not at all; list the pods' exact names`,
        )
      );
    }),
  ],
};

export const searchDiscovery: Rule = {
  name: "search-discovery",
  level: "mandatory",
  summary:
    "Search nodes have seed hosts or a seed provider, and `single-node` discovery is not mixed with a cluster.",
  reason:
    "A node with no discovery settings founds its own cluster after three seconds, and clusters never merge. With `single-node`, each copy is its own cluster, and a founder list stops the node from starting. Before Elasticsearch 7, `minimum_master_nodes` below a majority of the masters lets two be elected; where only a file is shown, its unicast hosts count as the masters.",
  fix: "Set `discovery.seed_hosts` or `discovery.seed_providers`, and remove `discovery.type`. Before Elasticsearch 7, set `discovery.zen.minimum_master_nodes` to a majority.",
  checks: [
    on("search", (agent) => {
      const type = agent.settings.get("discovery.type");
      return (
        isSingleNode(agent) &&
        isSet(founders(agent)) &&
        problem(
          type,
          `is single-node beside ${founders(agent).name}, so the node refuses to start; remove discovery.type`,
        )
      );
    }),
    on("search", (agent) => {
      const copies = isSingleNode(agent) && agent.group ? asCount(agent.group.size) : 1;
      return (
        copies > 1 &&
        problem(
          agent.settings.get("discovery.type"),
          `is single-node on ${copies} copies, so each is a cluster of its own; remove it, and set ${usesZen(agent) ? ZEN_HOSTS : "discovery.seed_hosts"}`,
        )
      );
    }),
    on("search", (agent) => {
      const zen = usesZen(agent);
      const seeds = agent.settings.get(zen ? [ZEN_HOSTS, ...SEED_KEYS] : SEED_KEYS);
      if (isSingleNode(agent) || isSet(seeds)) return undefined;
      const harm =
        isSet(founders(agent)) || !isVoter(agent)
          ? "the node finds no peer beyond its own host"
          : "the node founds a cluster of its own";
      return problem(
        seeds,
        `is not set, so ${harm}; list the masters there, or set ${zen ? "discovery.zen.hosts_provider" : "discovery.seed_providers"}`,
      );
    }),
    on("search", (agent) => {
      const { settings } = agent;
      const seeds = settings.find("discovery.seed_hosts");
      if (!seeds || isSingleNode(agent) || !asList(seeds).every((host) => OWN_HOST.test(host)))
        return undefined;
      const provided = asList(settings.get("discovery.seed_providers", []));
      return (
        provided.every((provider) => provider === "settings") &&
        founderCount(agent) > 1 &&
        problem(
          seeds,
          "names no other host, so the node finds none of the other founders; list the masters there",
        )
      );
    }),
    on("search", (agent) => {
      if (!usesZen(agent) || isSingleNode(agent)) return undefined;
      const least = agent.settings.get(ZEN_QUORUM, 1);
      // Only a master has use for it, so it shows one where the roles may be set elsewhere.
      const stated = agent.settings.find(ZEN_QUORUM) && !agent.settings.find("node.master", "node.roles");
      if (!stated && !isVoter(agent)) return undefined;
      const quorum = quorumOf(masterCount(agent) || 1);
      return (
        asCount(least) < quorum &&
        problem(least, `is ${asCount(least)}, so a minority can elect a second master; set it to ${quorum}`)
      );
    }),
  ],
};
