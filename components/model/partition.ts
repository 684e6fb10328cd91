/** What stops an agent from living in a Consul admin partition. */
import { supports, type VersionTable } from "./version";

export const DEFAULT_PARTITION = "default";

/** An agent's place in an admin partition. A field that is left out is not judged. */
export interface PartitionUse {
  name: string;
  /** The agent's Consul version. */
  version?: string;
  enterprise?: boolean;
  licensed?: boolean;
  server?: boolean;
}

export interface PartitionProblem {
  kind: "name" | "edition" | "version" | "license" | "server";
  /** The words that follow the setting's name. */
  text: string;
}

export function partitionProblems(
  consul: VersionTable<"adminPartitions">,
  { name, version, enterprise, licensed, server }: PartitionUse,
): PartitionProblem[] {
  const problems: PartitionProblem[] = [];
  const add = (kind: PartitionProblem["kind"], text: string): void =>
    void problems.push({ kind, text: `is ${quoteName(name)}, ${text}` });
  if (!/^[a-z]([a-z0-9-]{0,61}[a-z0-9])?$/.test(name)) {
    add(
      "name",
      "which Consul rejects as an admin partition's name; use at most 63 lowercase letters, digits and " +
        "hyphens, with a letter first and no hyphen last",
    );
  }
  if (enterprise === false) {
    add("edition", "but Community Consul has no admin partitions; run Consul Enterprise, or use none");
  }
  if (version !== undefined && !supports(consul, version, "adminPartitions")) {
    add("version", `but this Consul predates admin partitions; use ${consul.since.adminPartitions} or later`);
  }
  if (licensed === false && enterprise !== false) {
    add("license", "but Consul Enterprise has no licence here and will not start; give it one");
  }
  if (server && name !== DEFAULT_PARTITION) {
    add("server", `but servers always live in "${DEFAULT_PARTITION}"; set it on client agents only`);
  }
  return problems;
}

/**
 * What is wrong with a `CONSUL_PARTITION` beside an agent in this partition, as the words that follow the
 * variable's name. An empty name means the default partition.
 */
export function partitionMismatch(requested: string, agent: string): string | undefined {
  const [asked, actual] = [requested || DEFAULT_PARTITION, agent || DEFAULT_PARTITION];
  if (asked === actual) return undefined;
  return (
    `is ${quoteName(asked)}, but the Consul agent is in ${quoteName(actual)} and rejects requests for any ` +
    `other admin partition; set it to ${quoteName(actual)}`
  );
}

/** Text as long as a token or a key may be one that was pasted into the wrong place, so it is not shown. */
export function quoteName(name: string): string {
  return /^[\p{L}\p{N}_ ./-]{0,30}$/u.test(name) ? `"${name}"` : `a text of ${name.length} characters`;
}
