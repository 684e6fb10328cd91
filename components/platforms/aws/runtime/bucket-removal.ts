/** The end of a cluster's own bucket, and of the key that it made for it. */
import { outputFor } from "../../../rollout/output";
import { CLUSTER_TAG, type Location, snapshotFolder } from "../layout";
import { type Clients, tolerate } from "./clients";

/** S3 itself refuses to delete a bucket that holds anything. A key that is not the cluster's own stays in any case. */
export async function dropIfEmpty({ s3, kms }: Clients, place: Location): Promise<void> {
  const { bucket: Bucket, url } = snapshotFolder(place);
  const encryption = await s3
    .getBucketEncryption({ Bucket })
    .catch(tolerate("NoSuchBucket", "ServerSideEncryptionConfigurationNotFoundError"));
  const [rule] = encryption?.ServerSideEncryptionConfiguration?.Rules ?? [];
  const KeyId = rule?.ApplyServerSideEncryptionByDefault?.KMSMasterKeyID;
  const { Tags = [] } =
    (KeyId &&
      (await kms
        .listResourceTags({ KeyId })
        .catch(tolerate("AccessDeniedException", "NotFoundException")))) ||
    {};
  const own = Tags.some(({ TagKey, TagValue }) => TagKey === CLUSTER_TAG && TagValue === place.group);
  try {
    await s3.deleteBucket({ Bucket });
  } catch (error) {
    if (Object(error).name !== "BucketNotEmpty") return tolerate("NoSuchBucket")(error as Error);
    return outputFor(place.label).note(
      `the snapshots stay in ${url}${own ? `, and so does their key, ${KeyId}` : ""}`,
    );
  }
  if (own)
    await kms
      .scheduleKeyDeletion({ KeyId, PendingWindowInDays: 30 })
      .catch(tolerate("KMSInvalidStateException"));
}
