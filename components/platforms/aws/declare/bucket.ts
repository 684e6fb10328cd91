/** The bucket for a cluster's snapshots. It outlives `destroy`, private and encrypted, unless it is empty. */
import * as aws from "@pulumi/aws";
import * as pulumi from "@pulumi/pulumi";
import { child, type Scope } from "./scope";

const PUBLIC_ACCESS_BLOCKS = {
  blockPublicAcls: true,
  blockPublicPolicy: true,
  ignorePublicAcls: true,
  restrictPublicBuckets: true,
};

export function declareBucket(
  unretained: Scope,
): Record<string, pulumi.Resource> & { snapshotBucket: aws.s3.Bucket } {
  const scope = { ...unretained, opts: { ...unretained.opts, retainOnDelete: true } };
  const { cluster, settings, group, tags } = scope;
  const name = `${cluster.name}-snapshots`;
  const snapshotBucket = child(scope, "snapshotBucket", aws.s3.Bucket, name, { bucket: group, tags });
  const bucket = snapshotBucket.id;
  const rules = settings.kmsKeyArn.apply((kmsMasterKeyId) => [
    {
      applyServerSideEncryptionByDefault: {
        sseAlgorithm: kmsMasterKeyId ? "aws:kms" : "AES256",
        kmsMasterKeyId,
      },
      bucketKeyEnabled: kmsMasterKeyId ? true : undefined,
    },
  ]);
  const { BucketPublicAccessBlock: Block, BucketServerSideEncryptionConfiguration: Encryption } = aws.s3;
  return {
    snapshotBucket,
    snapshotAccessBlock: child(scope, "snapshotAccessBlock", Block, name, {
      bucket,
      ...PUBLIC_ACCESS_BLOCKS,
    }),
    snapshotEncryption: child(scope, "snapshotEncryption", Encryption, name, { bucket, rules }),
  };
}
