/** The bucket for a cluster's snapshots. It outlives `destroy`, private and encrypted, unless it is empty. */
import * as aws from "@pulumi/aws";
import type * as pulumi from "@pulumi/pulumi";
import { child, type Scope } from "./scope";

const PUBLIC_ACCESS_BLOCKS = {
  blockPublicAcls: true,
  blockPublicPolicy: true,
  ignorePublicAcls: true,
  restrictPublicBuckets: true,
};

/** How long a snapshot can still be had after it was deleted or overwritten. */
const UNDO_DAYS = 30;

export function declareBucket(
  unretained: Scope,
  keyArn: pulumi.Output<string | undefined>,
): Record<string, pulumi.Resource> {
  const scope = { ...unretained, opts: { ...unretained.opts, retainOnDelete: true } };
  const { cluster, group, tags } = scope;
  const name = `${cluster.name}-snapshots`;
  const snapshotBucket = child(scope, "snapshotBucket", aws.s3.Bucket, name, { bucket: group, tags });
  const bucket = snapshotBucket.id;
  const rules = keyArn.apply((kmsMasterKeyId) => [
    {
      applyServerSideEncryptionByDefault: {
        sseAlgorithm: kmsMasterKeyId ? "aws:kms" : "AES256",
        kmsMasterKeyId,
      },
      bucketKeyEnabled: kmsMasterKeyId ? true : undefined,
    },
  ]);
  const { BucketPublicAccessBlock: Block, BucketServerSideEncryptionConfiguration: Encryption } = aws.s3;
  const snapshotVersioning = child(scope, "snapshotVersioning", aws.s3.BucketVersioning, name, {
    bucket,
    versioningConfiguration: { status: "Enabled" },
  });
  const expiry = {
    id: "deleted-snapshots",
    status: "Enabled",
    filter: {},
    noncurrentVersionExpiration: { noncurrentDays: UNDO_DAYS },
    expiration: { expiredObjectDeleteMarker: true },
    abortIncompleteMultipartUpload: { daysAfterInitiation: 1 },
  };
  return {
    snapshotBucket,
    snapshotVersioning,
    snapshotLifecycle: child(scope, "snapshotLifecycle", aws.s3.BucketLifecycleConfiguration, name, {
      bucket: snapshotVersioning.bucket,
      rules: [expiry],
    }),
    snapshotAccessBlock: child(scope, "snapshotAccessBlock", Block, name, {
      bucket,
      ...PUBLIC_ACCESS_BLOCKS,
    }),
    snapshotEncryption: child(scope, "snapshotEncryption", Encryption, name, { bucket, rules }),
  };
}
