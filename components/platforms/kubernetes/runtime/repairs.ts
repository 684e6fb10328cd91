/** What the rollout puts right without stopping a member. */
import type { Repair } from "../../../rollout/backend";
import { HOLD_ALL, memberName, type Template } from "../layout";
import type { Api } from "./api";
import { growth } from "./claims";
import type { Disks } from "./disks";
import type { Launcher } from "./launcher";
import { restingPartition, snapshot } from "./pods";

/** Without a template, as at preview, the repairs can be listed but not run. */
export async function repairs(
  api: Api,
  disks: Disks,
  launcher: () => Launcher,
  template?: Template,
): Promise<Repair[]> {
  const now = await snapshot(api);
  if (!now) return [];
  const services = await api.list("Service");
  const found: Repair[] = [];
  for (const ordinal of now.ordinals) {
    const name = memberName(api.location.name, ordinal);
    const address = services.find(({ metadata }) => metadata?.name === name)?.spec?.clusterIP;
    if (address !== undefined && address === now.memberList.get(ordinal)?.address) continue;
    found.push({
      description: `restore the stable address of ${name}`,
      run: () => launcher().prepare(ordinal, false),
    });
  }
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
  return [...found, ...(await disks.marking(now)), ...(await growth(api, now.ordinals.length))];
}
