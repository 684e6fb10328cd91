/** Who the members are, and each one's stable address: the cluster IP of a Service that selects its pod alone. */
import { randomBytes } from "node:crypto";
import { FatalError, messageOf } from "../../../model/errors";
import { memberListKey, memberName, ordinalOf, outsideListKey, servicePorts } from "../layout";
import type { Api } from "./api";
import { hasStatus } from "./failures";
import { balancerName, memberSelection, provideBalancer } from "./outside";

export interface Entry {
  address: string;
  /** Names the data that the member runs on. A pod that finds other data sets it aside; empty, it keeps any. */
  incarnation: string;
  /** The address of its load balancer, if it has one. */
  outside?: string;
}

/** Entries by ordinal. */
export type MemberList = Map<number, Entry>;

export function newIncarnation(): string {
  return randomBytes(4).toString("hex");
}

export async function readMemberList(api: Api): Promise<MemberList> {
  const { name: cluster } = api.location;
  const { data } = (await api.get("ConfigMap", memberListKey(cluster).name)) ?? {};
  const rows = (key: string): string[][] =>
    (data?.[key] ?? "").split("\n").map((line) => line.trim().split(/\s+/));
  const memberList: MemberList = new Map();
  for (const [member = "", address, incarnation = ""] of rows(memberListKey(cluster).key)) {
    const ordinal = ordinalOf(cluster, member);
    const [, outside] = rows(outsideListKey(cluster).key).find(([name]) => name === member) ?? [];
    if (ordinal !== undefined && address) memberList.set(ordinal, { address, incarnation, outside });
  }
  return memberList;
}

/** The outside addresses have a key of their own, since a pod of an earlier release reads the rest of a line as one word. */
async function writeMemberList(api: Api, memberList: MemberList): Promise<void> {
  const { name: cluster } = api.location;
  const lines = (rest: (entry: Entry) => string | undefined): string =>
    [...memberList]
      .toSorted(([a], [b]) => a - b)
      .map(([ordinal, entry]) => (rest(entry) ? `${memberName(cluster, ordinal)} ${rest(entry)}\n` : ""))
      .join("");
  await api.apply("ConfigMap", memberListKey(cluster).name, {
    data: {
      [memberListKey(cluster).key]: lines(({ address, incarnation }) => `${address} ${incarnation}`),
      [outsideListKey(cluster).key]: lines(({ outside }) => outside),
    },
  });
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
  const spec = {
    ...memberSelection(name),
    clusterIP: existing?.spec?.clusterIP ?? entry?.address,
    ports: servicePorts(api.location.ports),
  };
  const service = await api.apply("Service", name, { metadata: { labels }, spec }).catch((error) => {
    if (!hasStatus(error, 422) || !messageOf(error).includes("ipFamilies")) throw error;
    throw new FatalError(
      `${api.where} has no IPv4 Services, which members need for their addresses; use a dual-stack or IPv4 cluster`,
    );
  });
  memberList.set(ordinal, {
    address: service.spec?.clusterIP ?? "",
    incarnation: incarnation ?? entry?.incarnation ?? "",
    outside: (await provideBalancer(api, name, labels, entry?.outside)) ?? entry?.outside,
  });
  await writeMemberList(api, memberList);
}

/** Once no member advertises them, the load balancers that the user has turned off go. */
export async function dropBalancers(api: Api, memberList: MemberList): Promise<void> {
  const held = [...memberList].filter(([, { outside }]) => outside !== undefined);
  if (api.location.memberLoadBalancer || held.length === 0) return;
  for (const [ordinal, entry] of held) {
    await api.remove("Service", balancerName(memberName(api.location.name, ordinal)));
    memberList.set(ordinal, { ...entry, outside: undefined });
  }
  await writeMemberList(api, memberList);
}

export async function dropServices(api: Api, ordinal: number): Promise<void> {
  const name = memberName(api.location.name, ordinal);
  await Promise.all([api.remove("Service", name), api.remove("Service", balancerName(name))]);
}

/** The entry goes last, so that a removal that was cut short still shows. */
export async function unregister(api: Api, ordinal: number): Promise<void> {
  await dropServices(api, ordinal);
  const memberList = await readMemberList(api);
  memberList.delete(ordinal);
  await writeMemberList(api, memberList);
}
