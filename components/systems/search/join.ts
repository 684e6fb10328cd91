/** What a node that something else runs needs, to join the cluster. */
import type { KeyPair } from "../../model/credentials";
import { digest } from "../../model/digest";
import { type Files, SECRET_FILES } from "../../model/files";
import type { Settings } from ".";
import { CA_ATTRIBUTE, type NodeSettings, securitySettings } from "./security";
import type { Product } from "./versions";

export interface SearchJoin {
  /** For `opensearch.yml` or `elasticsearch.yml`. Add the node's own name, addresses and roles. */
  settings: NodeSettings;
  /** The certificates and the key that `settings` names, for the node's configuration directory. */
  files: Files;
}

/** A cloud auto-join string becomes the settings of the `discovery-ec2` plugin. */
function discovery(seeds: string[]): NodeSettings {
  if (!seeds[0]?.startsWith("provider=aws ")) return { "discovery.seed_hosts": seeds };
  const { region, tag_key, tag_value } = Object.fromEntries(
    seeds[0].split(" ").map((pair) => pair.split("=")),
  );
  return {
    "discovery.seed_providers": "ec2",
    "discovery.ec2.endpoint": `ec2.${region}.amazonaws.com${region.startsWith("cn-") ? ".cn" : ""}`,
    [`discovery.ec2.tag.${tag_key}`]: tag_value,
  };
}

export function describeJoin(
  product: Product,
  { clusterName, tls }: Settings,
  seeds: string[],
  { present, all }: Record<"present" | "all", string>,
  node: KeyPair | undefined,
): SearchJoin {
  return {
    settings: {
      "cluster.name": clusterName,
      ...discovery(seeds),
      ...securitySettings(product, tls),
      ...(tls && { [`node.attr.${CA_ATTRIBUTE}`]: digest(present) }),
    },
    files: {
      ...(node && {
        [SECRET_FILES.ca]: all,
        [SECRET_FILES.certificate]: node.certificate,
        [SECRET_FILES.key]: node.privateKey,
      }),
    },
  };
}
