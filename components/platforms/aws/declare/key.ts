/** The key for the parameters and the snapshots. The account's default key would let most of the account read them. */
import * as aws from "@pulumi/aws";
import type * as pulumi from "@pulumi/pulumi";
import { child, type Scope } from "./scope";

export interface Encryption {
  keyArn: pulumi.Output<string | undefined>;
  /** Absent with the user's own. */
  nodes: { key?: aws.kms.Key };
}

/** One that `outlives` the component is deleted with the last thing that it protects. */
export function declareKey(scope: Scope, outlives: boolean): Encryption {
  const { cluster, settings, group, tags } = scope;
  if (settings.has.kmsKeyArn) return { keyArn: settings.kmsKeyArn, nodes: {} };
  const args = { description: group, enableKeyRotation: true, tags };
  const key = child(scope, "key", aws.kms.Key, `${cluster.name}-key`, args, { retainOnDelete: outlives });
  return { keyArn: key.arn, nodes: { key } };
}
