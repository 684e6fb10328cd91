/** Tells the manifests that a kustomization uses as patches. Judged as whole objects, they would lack most settings. */
import { dirname, join, resolve } from "node:path";
import { explain, readTexts } from "../files";
import { dig, items, scalar } from "../model/fact";
import { MENTIONS_CLUSTER } from "../read/recognize";
import { readYaml } from "../read/yaml";

export function kustomizePatches(): (file: string, text: string) => "unread" | "foreign" | undefined {
  const known = new Map<string, Set<string>>();
  return (file, text) => {
    const isPatch = [resolve(dirname(file)), resolve(dirname(file), "..")].some((directory) => {
      const patches = known.get(directory) ?? patchesIn(directory);
      known.set(directory, patches);
      return patches.has(resolve(file));
    });
    if (!isPatch) return undefined;
    return MENTIONS_CLUSTER.test(text) ? "unread" : "foreign";
  };
}

function patchesIn(directory: string): Set<string> {
  const texts = ["kustomization.yaml", "kustomization.yml"].flatMap((name) =>
    readTexts(join(directory, name)),
  );
  const paths = texts.flatMap(([, text]) => {
    const value = valueOf(text);
    const patches = [...items(dig(value, "patches")), ...items(dig(value, "patchesStrategicMerge"))];
    return patches.map((patch) => scalar(dig(patch, "path") ?? patch));
  });
  return new Set(paths.map((path) => resolve(directory, path)));
}

/** A kustomization that cannot be read names no patches. */
function valueOf(text: string): unknown {
  try {
    return readYaml(text);
  } catch (error) {
    return void explain(error);
  }
}
