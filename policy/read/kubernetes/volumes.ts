/** Puts the files of a pod's volumes in the model of a container. */
import { posix } from "node:path";
import { dig, isUnknown, items, scalar } from "../../model/fact";
import { isWithin, Machine } from "../machine";
import { contents, environment, expandReferences, type Pod, words } from "./pod";
import { Shell } from "../script/shell";

export function mountPath(mount: unknown): string {
  return posix.resolve("/", scalar(dig(mount, "mountPath")));
}

export function volumeOf({ spec }: Pod, mount: unknown): unknown {
  const volumes = items(dig(spec, "volumes"));
  return volumes.find((volume) => dig(volume, "name") === dig(mount, "name")) ?? volumes.find(isUnknown);
}

export function mountVolumes(pod: Pod, container: unknown, machine: Machine): void {
  for (const mount of items(dig(container, "volumeMounts"))) {
    if (isUnknown(dig(mount, "mountPath"))) machine.gaps.push("the container's mounts are not known yet");
    const path = mountPath(mount);
    const volume = volumeOf(pod, mount);
    const sources = [volume, ...items(dig(volume, "projected.sources"))];
    const objects = sources.flatMap((source) =>
      (["ConfigMap", "Secret"] as const).flatMap((kind) => {
        const reference = dig(source, kind === "Secret" ? "secret" : "configMap");
        return reference
          ? [{ reference, ...contents(pod, kind, dig(reference, "secretName") ?? dig(reference, "name")) }]
          : [];
      }),
    );
    if (objects.length === 0 && (dig(volume, "emptyDir") === undefined || isFilled(pod, container, mount))) {
      machine.obscure(path, `the contents of volume ${scalar(dig(mount, "name"))} are not shown`);
    }
    const subPath = scalar(dig(mount, "subPath"));
    for (const { reference, label, holder, data } of objects) {
      if (!holder || !data) {
        machine.obscure(
          path,
          `the contents of ${label} are not shown`,
          !holder && !pod.inventory.complete && label.includes("ConfigMap"),
        );
        continue;
      }
      const chosen = items(dig(reference, "items")).map((item) => [
        scalar(dig(item, "key")),
        scalar(dig(item, "path")),
      ]);
      for (const [key = "", name = key] of chosen.length > 0
        ? chosen
        : [...data.keys()].map((all) => [all])) {
        if (subPath && !isWithin(name, subPath)) continue;
        machine.files.set(posix.resolve(path, `./${name.slice(subPath.length)}`), {
          owner: holder,
          source: key,
          text: data.get(key) ?? "",
        });
      }
    }
  }
}

/** Whether another container may put settings in a shared volume. */
function isFilled({ spec }: Pod, container: unknown, mount: unknown): boolean {
  return [...items(dig(spec, "initContainers")), ...items(dig(spec, "containers"))].some(
    (other) =>
      other !== container &&
      items(dig(other, "volumeMounts")).some(
        (theirs) => dig(theirs, "name") === dig(mount, "name") && !dig(theirs, "readOnly"),
      ) &&
      // The Consul chart's own init container writes only the server's region.
      !words(other, "command").join(" ").includes("fetch-server-region"),
  );
}

/** Adds the files that init containers are seen to leave in shared volumes. There may be more. */
export async function runInitContainers(pod: Pod, container: unknown, machine: Machine): Promise<void> {
  for (const other of items(dig(pod.spec, "initContainers"))) {
    const shared = items(dig(other, "volumeMounts")).flatMap((theirs) =>
      items(dig(container, "volumeMounts"))
        .filter((ours) => dig(ours, "name") === dig(theirs, "name") && dig(volumeOf(pod, ours), "emptyDir"))
        .map((ours) => ({ ours, theirs })),
    );
    if (shared.length === 0) continue;
    const env = environment(pod, other);
    const theirMachine = new Machine(pod.resource);
    mountVolumes(pod, other, theirMachine);
    const shell = await Shell.open(theirMachine, env);
    shell.command(
      [...words(other, "command"), ...words(other, "args")].map((word) => expandReferences(word, env)),
    );
    for (const { ours, theirs } of shared) {
      const from = posix.join(mountPath(theirs), scalar(dig(ours, "subPath")));
      for (const [path, file] of theirMachine.files) {
        if (file.text && isWithin(path, from))
          machine.files.set(mountPath(ours) + path.slice(from.length), file);
      }
    }
  }
}
