/** Who the members are, and each one's stable address: the cluster IP of a Service that selects its pod alone. */
import { randomBytes } from "node:crypto";
import { memberName, ordinalOf, rosterKey, servicePorts } from "../layout";
import type { Api } from "./api";

export interface Entry {
  address: string;
  /** Names the data that the member runs on. A pod that finds other data sets it aside; empty, it keeps any. */
  incarnation: string;
}

/** Entries by ordinal. */
export type Roster = Map<number, Entry>;

export function newIncarnation(): string {
  return randomBytes(4).toString("hex");
}

export async function readRoster(api: Api): Promise<Roster> {
  const { name, key } = rosterKey(api.location.name);
  const roster: Roster = new Map();
  for (const line of (await api.get("ConfigMap", name))?.data?.[key]?.split("\n") ?? []) {
    const [member = "", address, incarnation = ""] = line.trim().split(/\s+/);
    const ordinal = ordinalOf(api.location.name, member);
    if (ordinal !== undefined && address) roster.set(ordinal, { address, incarnation });
  }
  return roster;
}

async function writeRoster(api: Api, roster: Roster): Promise<void> {
  const { name, key } = rosterKey(api.location.name);
  const lines = [...roster]
    .toSorted(([a], [b]) => a - b)
    .map(
      ([ordinal, entry]) =>
        `${memberName(api.location.name, ordinal)} ${entry.address} ${entry.incarnation}\n`,
    );
  await api.apply("ConfigMap", name, { data: { [key]: lines.join("") } });
}

/** Gives a member its Service and its entry. It keeps the address, and unless one is given the incarnation, that it has. */
export async function enrol(
  api: Api,
  ordinal: number,
  labels: Record<string, string>,
  incarnation?: string,
): Promise<void> {
  const name = memberName(api.location.name, ordinal);
  const [roster, existing] = await Promise.all([readRoster(api), api.get("Service", name)]);
  const entry = roster.get(ordinal);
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
  roster.set(ordinal, {
    address: service.spec?.clusterIP ?? "",
    incarnation: incarnation ?? entry?.incarnation ?? "",
  });
  await writeRoster(api, roster);
}

/** The entry goes last, so that a removal that was cut short still shows. */
export async function strike(api: Api, ordinal: number): Promise<void> {
  await api.remove("Service", memberName(api.location.name, ordinal));
  const roster = await readRoster(api);
  roster.delete(ordinal);
  await writeRoster(api, roster);
}
