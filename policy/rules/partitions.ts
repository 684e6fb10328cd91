/** Rules on Consul's admin partitions. */
import {
  DEFAULT_PARTITION,
  partitionMismatch,
  type PartitionProblem,
  partitionProblems,
  type PartitionUse,
  quoteName,
} from "../../components/model/partition";
import { consulVersions } from "../../components/systems/consul/versions";
import { nomadVersions } from "../../components/systems/nomad/versions";
import { asText, isSet, NotChecked } from "../model/fact";
import type { Partition } from "../model/subjects";
import { predates } from "./releases";
import { type Check, on, problem, type Rule } from "./rule";

/** Asks the components' own validation about one aspect of a partition. */
function refusal(
  kind: PartitionProblem["kind"],
  aspect: (partition: Partition) => Partial<PartitionUse>,
): Check {
  return on("partition", (partition) => {
    const { name, enabledBy } = partition;
    // Some faults lie in turning partitions on at all, whatever the name.
    const fact = enabledBy && kind !== "name" && kind !== "server" ? enabledBy : name;
    return partitionProblems(consulVersions, {
      name: fact === name ? asText(name) : DEFAULT_PARTITION,
      ...aspect(partition),
    })
      .filter((found) => found.kind === kind)
      .map(({ text }) =>
        problem(fact, fact === name ? text : text.replace(quoteName(DEFAULT_PARTITION), "true")),
      );
  });
}

export const partitionName: Rule = {
  name: "partition-name",
  level: "mandatory",
  summary: "An admin partition's name is a DNS label that starts with a lowercase letter.",
  reason: "Consul rejects any other name.",
  fix: "Use at most 63 lowercase letters, digits and hyphens.",
  checks: [refusal("name", () => ({}))],
};

export const partitionSupport: Rule = {
  name: "partition-support",
  level: "mandatory",
  summary: "Admin partitions are used only on Consul Enterprise 1.11 or later.",
  reason: "Other builds have no partitions, so the agent fails to start or lands among everyone else.",
  fix: "Run Consul Enterprise 1.11 or later, or use no partition.",
  checks: [
    refusal("edition", ({ enterprise, version }) => {
      if (enterprise === undefined && version)
        throw new NotChecked("nothing tells whether this Consul is Enterprise");
      return { enterprise };
    }),
    refusal("version", ({ version }) => ({ version: version && asText(version) })),
  ],
};

export const partitionLicense: Rule = {
  name: "partition-license",
  level: "mandatory",
  summary: "An agent in an admin partition has a licence.",
  reason:
    "Consul Enterprise does not start without one. A client with an agent token and `retry_join` fetches it from its servers, and passes.",
  fix: "Set `license_path`, `CONSUL_LICENSE` or `CONSUL_LICENSE_PATH`. In Helm values, set `global.enterpriseLicense`.",
  checks: [refusal("license", ({ enterprise, licensed }) => ({ enterprise, licensed: licensed() }))],
};

export const partitionOnServer: Rule = {
  name: "partition-on-server",
  level: "mandatory",
  summary: "Servers are in the default admin partition.",
  reason: "`partition` is a setting of client agents. A server refuses any other than `default`.",
  fix: "Set the partition on clients only. In Helm values, a named partition needs `server.enabled: false` and `externalServers`.",
  checks: [refusal("server", ({ server }) => ({ server: server() }))],
};

export const partitionMismatchRule: Rule = {
  name: "partition-mismatch",
  level: "mandatory",
  summary: "Nomad asks for the admin partition that its Consul agent is in.",
  reason:
    'A Consul agent belongs to one partition, and answers a request for another with `request targets partition "default" which does not match agent partition "staging"`.',
  fix: "Set `CONSUL_PARTITION` to the agent's partition. From Nomad 1.7.3 it may be left out.",
  checks: [
    on("nomad", (nomad) => {
      if (!nomad.consul) return undefined;
      const requested = nomad.env("CONSUL_PARTITION");
      const partition = (): string => asText(nomad.consul?.settings.get("partition", "") ?? requested);
      if (isSet(requested)) {
        const words = partitionMismatch(asText(requested), partition());
        return words ? problem(requested, words) : undefined;
      }
      const words = partitionMismatch("", partition());
      if (words && !nomad.version)
        throw new NotChecked("nothing names the Nomad version, and those before 1.7.3 need CONSUL_PARTITION");
      return words && predates(nomad, nomadVersions, "consulPartitions")
        ? problem(requested, words)
        : undefined;
    }),
  ],
};
