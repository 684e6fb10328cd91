import * as pulumi from "@pulumi/pulumi";
import type { System } from "../../arguments/system";
import type { Site } from "../../declare/platform";
import { valuesAt } from "../../model/agent-config";
import { digest } from "../../model/digest";
import type { ClusterFacts } from "../connection";
import type { ClusterSettings } from "./settings";

/** The settings that a cluster keeps for life, by the user's name for them. */
export function fixedSettings(
  system: System,
  { platform, values, tls, acl, gossipEncryption }: ClusterSettings,
  id: pulumi.Output<string>,
  facts: pulumi.Output<ClusterFacts>,
  site: Site,
): pulumi.Output<Record<string, string>> {
  const founding = pulumi.all([values.config, id]).apply(([config, salt]) =>
    system.bootstrapKeys.map((key) => {
      const found = valuesAt(config.settings, key);
      return [
        `${key} in config`,
        found.length > 0 ? `a value with the digest ${digest([salt, found])}` : "unset",
      ];
    }),
  );
  const storage = values.config.apply((config) =>
    Object.entries((!platform.replacesDisks && system.storageKeys) || {}).map(([key, unset]) => [
      `${key} in config`,
      String(valuesAt(config.settings, key).at(-1) || unset),
    ]),
  );
  return pulumi
    .all([facts, pulumi.unsecret(founding), pulumi.unsecret(storage), id, site.fixed])
    .apply(([{ fixed, primary }, keys, formats, clusterId, placed]): Record<string, string> => ({
      ...fixed,
      ...placed,
      primary: primary ? Object.values(primary.fixed).join() : "none",
      ...Object.fromEntries([...keys, ...formats]),
      "the cluster's identity": clusterId,
      platform: platform.kind,
      tls: String(tls),
      acl: String(acl),
      gossipEncryption: String(gossipEncryption),
    }));
}
