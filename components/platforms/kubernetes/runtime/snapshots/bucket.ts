/** The container that copies snapshots to and from a bucket. It never deletes one there. */
import { quote } from "shlex";
import { type Bucket, BUCKET_SCHEME } from "../../layout";
import type { PodSpec } from "../helper-pods";

export const BUCKET_CONTAINER = "bucket";

const IMAGE = "docker.io/rclone/rclone:1.73.3";

/** rclone's name for a place that starts with `s3://`. */
export function remote(place: string): string {
  return `bucket:${place.slice(BUCKET_SCHEME.length)}`;
}

/** Names that start with a dot are work in progress. The keys go first, so that a snapshot that is listed is complete. */
export function copyScript(folder: string, location: string): string {
  const copy = `rclone copy ${quote(folder)} ${quote(remote(location))} --max-depth 1 --size-only`;
  return `${copy} --include '[^.]*.tar' && ${copy} --include '[^.]*.snap'`;
}

export function bucketContainer(
  { region = "us-east-1", endpoint, credentialsSecret, image = IMAGE }: Bucket,
  { securityContext, volumeMounts = [] }: PodSpec["containers"][number],
  command: string[],
): PodSpec["containers"][number] {
  const settings = {
    TYPE: "s3",
    PROVIDER: endpoint ? "Other" : "AWS",
    ENV_AUTH: "true",
    REGION: region,
    ENDPOINT: endpoint ?? "",
    // It would try to create the bucket.
    NO_CHECK_BUCKET: "true",
  };
  return {
    name: BUCKET_CONTAINER,
    image,
    command,
    securityContext,
    resources: { requests: { cpu: "50m", memory: "64Mi" } },
    env: [
      ...Object.entries(settings).map(([key, value]) => ({ name: `RCLONE_CONFIG_BUCKET_${key}`, value })),
      { name: "RCLONE_CONFIG", value: "/dev/null" },
      { name: "HOME", value: "/tmp" },
      // Keys that are missing from the Secret must not be made up for by the node's own role.
      ...(credentialsSecret ? [{ name: "AWS_EC2_METADATA_DISABLED", value: "true" }] : []),
    ],
    envFrom: credentialsSecret ? [{ secretRef: { name: credentialsSecret } }] : undefined,
    volumeMounts: volumeMounts.filter(({ name }) => name === "store" || name === "tmp"),
  };
}
