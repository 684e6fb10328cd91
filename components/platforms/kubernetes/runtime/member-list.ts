/** Who the members are, and each one's stable address: the cluster IP of a Service that selects its pod alone. */
import { randomBytes } from "node:crypto";
import { memberListKey, memberName, ordinalOf, servicePorts } from "../layout";
import type { Api } from "./api";

export interface Entry {
  address: string;
  /** Names the data that the member runs on. A pod that finds other data sets it aside; empty, it keeps any. */
  incarnation: string;
}

/** Entries by ordinal. */
export type MemberList = Map<number, Entry>;

export function newIncarnation(): string {
  return randomBytes(4).toString("hex");
}

export async function readMemberList(api: Api): Promise<MemberList> {
  const { name, key } = memberListKey(api.location.name);
  const memberList: MemberList = new Map();
  for (const line of (await api.get("ConfigMap", name))?.data?.[key]?.split("\n") ?? []) {
    const [member = "", address, incarnation = ""] = line.trim().split(/\s+/);
    const ordinal = ordinalOf(api.location.name, member);
    if (ordinal !== undefined && address) memberList.set(ordinal, { address, incarnation });
  }
  return memberList;
}

async function writeMemberList(api: Api, memberList: MemberList): Promise<void> {
  const { name, key } = memberListKey(api.location.name);
  const lines = [...memberList]
    .toSorted(([a], [b]) => a - b)
    .map(
      ([ordinal, entry]) =>
        `${memberName(api.location.name, ordinal)} ${entry.address} ${entry.incarnation}\n`,
    );
  await api.apply("ConfigMap", name, { data: { [key]: lines.join("") } });
}

/** Gives a member its Service and its entry. It keeps the address, and unless one is given the incarnation, that it has. */
export async function register(
  api: Api,
  ordinal: number,
  labels: Record<string, string>,
  incarnation?: string,
): Promise<void> {
  const name = memberName(api.location.name, ordinal);
  const [memberList, existing] = await Promise.all([readMemberList(api), api.get("Service", name)]);
  const entry = memberList.get(ordinal);
  const service = await api.apply("Service", name, {
    metadata: { labels },
    spec: {
      clusterIP: existing?.spec?.clusterIP ?? entry?.address,
      ipFamilies: ["IPv4"],
      selector: { "statefulset.kubernetes.io/pod-name": name },
      // Members must reach each other to become ready.
      publishNotReadyAddresses: true,
      ports: servicePorts(api.location.ports),
    },
  });
  memberList.set(ordinal, {
    address: service.spec?.clusterIP ?? "",
    incarnation: incarnation ?? entry?.incarnation ?? "",
  });
  await writeMemberList(api, memberList);
}

/** The entry goes last, so that a removal that was cut short still shows. */
export async function unregister(api: Api, ordinal: number): Promise<void> {
  await api.remove("Service", memberName(api.location.name, ordinal));
  const memberList = await readMemberList(api);
  memberList.delete(ordinal);
  await writeMemberList(api, memberList);
}
