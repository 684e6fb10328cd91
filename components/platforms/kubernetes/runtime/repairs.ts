/** What the rollout puts right without stopping a member. */
import type { Repair } from "../../../rollout/backend";
import { HOLD_ALL, memberName, type Template } from "../layout";
import type { Api } from "./api";
import { growth } from "./claims";
import type { Disks } from "./disks";
import { hasWrongClass } from "./first-deploy";
import type { Launcher } from "./launcher";
import type { Leaving } from "./leaving";
import { balancerName, isCurrent } from "./outside";
import { isStuck, restingPartition, type Snapshot, snapshot } from "./pods";

export interface Workshop {
  api: Api;
  disks: Disks;
  leaving: Leaving;
  /** Without a template, as at preview, the repairs can be listed but not run. */
  launcher(): Launcher;
  template?: Template;
}

async function addresses({ api, launcher }: Workshop, now: Snapshot): Promise<Repair[]> {
  const services = new Map((await api.list("Service")).map((service) => [service.metadata?.name, service]));
  return now.ordinals.flatMap((ordinal) => {
    const name = memberName(api.location.name, ordinal);
    const { address, outside } = now.memberList.get(ordinal) ?? {};
    const run = (): Promise<void> => launcher().prepare(ordinal, false);
    if (address === undefined || address !== services.get(name)?.spec?.clusterIP)
      return [{ description: `restore the stable address of ${name}`, run }];
    return isCurrent(api, services.get(balancerName(name)), outside)
      ? []
      : [{ description: `set up the load balancer of ${name}`, run }];
  });
}

/** The kubelet waits up to five minutes between two tries, and the image may be there by now. */
function pulls({ api }: Workshop, now: Snapshot): Repair[] {
  return now.ordinals.flatMap((ordinal) => {
    const pod = now.pod(ordinal);
    const { name = "", uid } = pod?.metadata ?? {};
    const pulling = pod?.status?.containerStatuses?.some(
      (status) => /Pull/.test(status.state?.waiting?.reason ?? "") && isStuck(pod, status),
    );
    if (!pulling || pod?.status?.phase !== "Pending") return [];
    return [{ description: `try the image of ${name} again`, run: () => api.remove("Pod", name, { uid }) }];
  });
}

export async function repairs(workshop: Workshop, servers: number): Promise<Repair[]> {
  const { api, disks, leaving, launcher, template } = workshop;
  const now = await snapshot(api);
  if (!now) return [];
  if (await hasWrongClass(api, now))
    return [
      {
        description: "start over with the new storage class, since no claim has a volume",
        run: () => launcher().startOver(),
      },
    ];
  const found: Repair[] = [
    ...leaving.strays(now, servers).map((ordinal) => ({
      description: `send callers to ${memberName(api.location.name, ordinal)} again`,
      run: () => leaving.readmit(ordinal),
    })),
    ...(await addresses(workshop, now)),
  ];
  const inUse = now.pod(0)?.spec?.volumes?.some(({ secret }) => secret?.secretName === template?.secret);
  if (template && inUse && !(await launcher().filesAreStored())) {
    found.push({
      description: `bring the Secret ${template.secret} up to date`,
      run: () => launcher().storeFiles(),
    });
  }
  // Each write by Pulumi raises the partition, also one that leaves the template alone in the middle of a pause.
  const resting = restingPartition(now);
  if (resting !== now.partition) {
    found.push({
      description:
        resting === HOLD_ALL ? "raise the rollout partition" : `set the rollout partition to ${resting}`,
      run: async () => void (await launcher().change((latest) => ({ partition: restingPartition(latest) }))),
    });
  }
  return [
    ...found,
    ...pulls(workshop, now),
    ...(await disks.marking(now)),
    ...(await growth(api, now.ordinals.length)),
  ];
}
