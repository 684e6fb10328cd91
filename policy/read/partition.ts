/** Finds the admin partition that a Consul agent asks for. */
import { DEFAULT_PARTITION } from "../../components/model/partition";
import { asFlag, isSet } from "../model/fact";
import { isServer, joinAddresses } from "../model/roles";
import type { Agent, Partition } from "../model/subjects";

export function partitionOf(agent: Agent): Partition[] {
  const { settings, env, resource, version, enterprise } = agent;
  const name = agent.kind === "consul" ? settings.find("partition") : undefined;
  if (!name || name.value === "" || name.value === DEFAULT_PARTITION) return [];
  const licensed = (): boolean => {
    // A client with a token of its own fetches the licence from the servers that it joins.
    const fetches = settings.find("acl.tokens.agent") && joinAddresses(agent).length > 0;
    if (fetches && !isServer(agent)) return true;
    const sources = [settings.get("license_path"), env("CONSUL_LICENSE"), env("CONSUL_LICENSE_PATH")];
    if (sources.some((fact) => !fact.absent && fact.value !== "")) return true;
    return sources.some(isSet) || asFlag(settings.get("auto_config.enabled", false));
  };
  return [
    { kind: "partition", resource, name, version, enterprise, licensed, server: () => isServer(agent) },
  ];
}
