/** The members' volumes. A claim template cannot change, so the rollout sizes each claim itself. */
import { NotYet, rethrowIfBlind } from "../../../model/errors";
import type { Repair } from "../../../rollout/backend";
import { DATA_CLAIM, memberName } from "../layout";
import { exceeds } from "../quantity";
import { type Api, type Objects, until } from "./api";
import { hasStatus, unlessConflict } from "./failures";
import { eventsOf } from "./holdups";

type Claim = Objects["PersistentVolumeClaim"];

export function claimName(member: string): string {
  return `${DATA_CLAIM}-${member}`;
}

/** Creates a member's claim before the controller would, at the size that is wanted now. */
export async function provide(api: Api, { metadata, spec }: Claim, member: string): Promise<void> {
  const name = claimName(member);
  await until(
    `the old ${name} to go`,
    async () => !(await api.get("PersistentVolumeClaim", name))?.metadata?.deletionTimestamp,
  );
  const { labels, annotations } = metadata ?? {};
  const body = { metadata: { labels, annotations }, spec };
  await unlessConflict(api.create("PersistentVolumeClaim", name, body));
}

/** Deletes a claim if the user asked for that, or if it never had a volume. */
export async function release(api: Api, name: string, deleteData: boolean): Promise<void> {
  const claim = await api.get("PersistentVolumeClaim", name);
  if (!claim || (claim.spec?.volumeName && !deleteData)) return;
  const preconditions = deleteData ? undefined : { resourceVersion: claim.metadata?.resourceVersion };
  await api.remove("PersistentVolumeClaim", name, preconditions);
}

function resized({ location }: Api): Claim {
  return { spec: { resources: { requests: { storage: location.storageSize } } } };
}

function requested(claim: Claim | undefined): string | undefined {
  return claim?.spec?.resources?.requests?.storage;
}

/** The claims that have a volume, of the first `count` members. */
async function boundClaims(api: Api, count: number): Promise<Claim[]> {
  const names = Array.from({ length: count }, (_, ordinal) =>
    claimName(memberName(api.location.name, ordinal)),
  );
  const claims = await api.list("PersistentVolumeClaim");
  return claims.filter(
    ({ metadata, status }) => names.includes(metadata?.name ?? "") && status?.phase === "Bound",
  );
}

/** Before a cluster has formed its class may change, but a volume that exists is never given up for that. */
export async function classProblems(api: Api, servers: number): Promise<string[]> {
  const { storageClass } = api.location;
  const other = (await boundClaims(api, servers)).find(({ spec }) => spec?.storageClassName !== storageClass);
  if (!other || storageClass === undefined) return [];
  return [
    `storageClass is "${storageClass}", but ${other.metadata?.name} already has a volume of ` +
      `"${other.spec?.storageClassName ?? ""}"; use that class, or create a new cluster`,
  ];
}

export async function sizeProblems(api: Api, servers: number): Promise<string[]> {
  const { storageSize } = api.location;
  const claims = await boundClaims(api, servers);
  // One claim that was grown by hand does not hold up the rest.
  if (claims.length > 0 && claims.every((claim) => exceeds(requested(claim), storageSize))) {
    const size = requested(claims[0]);
    return [
      `storageSize is ${storageSize}, but the volumes have ${size} and cannot shrink; use ${size} or more`,
    ];
  }
  for (const claim of claims.filter((candidate) => exceeds(storageSize, requested(candidate)))) {
    // A dry run has the API server judge the class, which needs no right to read storage classes.
    const refusal = await api
      .patch("PersistentVolumeClaim", claim.metadata?.name ?? "", resized(api), "All")
      .then(
        () => undefined,
        (error: Error) => {
          if (hasStatus(error, 403) && error.message.includes("resize")) return error;
          return rethrowIfBlind(error);
        },
      );
    if (!refusal) continue;
    return [
      `storageSize is ${storageSize}, but the storage class "${claim.spec?.storageClassName ?? ""}" does not let ` +
        `${claim.metadata?.name} grow; set allowVolumeExpansion on the class, or use ${requested(claim)}`,
    ];
  }
  return [];
}

/** The kubelet grows the file system by itself once the disk has grown. */
function hasGrown(claim: Claim | undefined, size: string): boolean {
  const { capacity, conditions } = claim?.status ?? {};
  const pending = conditions?.some(({ type }) => type === "FileSystemResizePending") ?? false;
  return !exceeds(size, capacity?.storage) || (pending && !exceeds(size, requested(claim)));
}

async function tooSmall(api: Api, members: number): Promise<Claim[]> {
  return (await boundClaims(api, members)).filter((claim) => !hasGrown(claim, api.location.storageSize));
}

/** Only asks for the new size, so that a disk that cannot grow holds up no other work. */
export async function growth(api: Api, members: number): Promise<Repair[]> {
  const { storageSize } = api.location;
  return (await tooSmall(api, members)).map((claim) => {
    const name = claim.metadata?.name ?? "";
    return {
      description: `grow ${name} to ${storageSize}`,
      async run() {
        if (exceeds(storageSize, requested(claim)))
          await api.patch("PersistentVolumeClaim", name, resized(api));
      },
    };
  });
}

export async function requireGrown(api: Api, members: number): Promise<void> {
  const [{ metadata } = {}] = await tooSmall(api, members);
  if (!metadata) return;
  const { type, message } = (await eventsOf(api, metadata.uid)).at(-1) ?? {};
  throw new NotYet(`${metadata.name} to grow${type === "Warning" ? ` (${message})` : ""}`);
}
