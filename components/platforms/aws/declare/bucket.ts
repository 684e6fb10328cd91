/** The bucket for a cluster's snapshots. It outlives `destroy`, private and encrypted, unless it is empty. */
import * as aws from "@pulumi/aws";
import { adjust, type Scope } from "./scope";

export interface SnapshotBucket {
  snapshotBucket: aws.s3.Bucket;
  snapshotAccessBlock: aws.s3.BucketPublicAccessBlock;
  snapshotEncryption: aws.s3.BucketServerSideEncryptionConfiguration;
}

const RETAINED = { retainOnDelete: true };

export function declareBucket(scope: Scope): SnapshotBucket {
  const { cluster, settings, group, tags } = scope;
  const name = `${cluster.name}-snapshots`;
  const snapshotBucket = new aws.s3.Bucket(
    name,
    ...adjust<aws.s3.BucketArgs>(scope, "snapshotBucket", { bucket: group, tags }, RETAINED),
  );
  const bucket = snapshotBucket.id;
  const closed = {
    blockPublicAcls: true,
    blockPublicPolicy: true,
    ignorePublicAcls: true,
    restrictPublicBuckets: true,
  };
  const snapshotAccessBlock = new aws.s3.BucketPublicAccessBlock(
    name,
    ...adjust<aws.s3.BucketPublicAccessBlockArgs>(
      scope,
      "snapshotAccessBlock",
      { bucket, ...closed },
      RETAINED,
    ),
  );
  const rules = settings.kmsKeyArn.apply((kmsMasterKeyId) => [
    kmsMasterKeyId
      ? {
          applyServerSideEncryptionByDefault: { sseAlgorithm: "aws:kms", kmsMasterKeyId },
          bucketKeyEnabled: true,
        }
      : { applyServerSideEncryptionByDefault: { sseAlgorithm: "AES256" } },
  ]);
  const snapshotEncryption = new aws.s3.BucketServerSideEncryptionConfiguration(
    name,
    ...adjust<aws.s3.BucketServerSideEncryptionConfigurationArgs>(
      scope,
      "snapshotEncryption",
      { bucket, rules },
      RETAINED,
    ),
  );
  return { snapshotBucket, snapshotAccessBlock, snapshotEncryption };
}
