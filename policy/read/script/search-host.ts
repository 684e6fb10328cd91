/** Finds the search nodes that a boot script installs, or runs in containers. */
import { posix } from "node:path";
import type { Agent } from "../../model/subjects";
import { buildInstalled, buildOfImage } from "../builds";
import { boundPath, dockerRun } from "./docker";
import type { File, Machine } from "../machine";
import { productOf } from "../recognize";
import { searchNode } from "../search-node";

export function searchNodes(machine: Machine): Agent[] {
  const { owner, files, commands } = machine;
  const mounted = new Set<string | undefined>();
  const contained = commands.flatMap((argv) => {
    const container = dockerRun(argv, "/");
    if (!container) return [];
    const build = buildOfImage({ name: "image", owner, value: container.image });
    // With a command of its own, the container runs one of the image's tools.
    if (!build.product || /^(?!-E|eswrapper$)./.test(container.args[0] ?? "")) return [];
    const path = boundPath(container.binds, `/usr/share/${build.product}/config/${build.product}.yml`);
    mounted.add(path);
    const file = path ? (files.get(path) ?? { owner, text: "", hidden: `${path} is not shown` }) : undefined;
    return [searchNode(owner, build, file, container.env, container.args)];
  });
  const installed = (["elasticsearch", "opensearch"] as const).flatMap((product) => {
    const written = [...files]
      .filter(([path, file]) => !mounted.has(path) && configures(product, path, file))
      .map(([path, file]): File => {
        const start = file.appended ? `the start of ${path} comes with the package` : undefined;
        return { ...file, hidden: file.hidden ?? start };
      });
    const args =
      commands
        .findLast(
          ([name = ""]) =>
            name.endsWith(`bin/${product}`) || name.endsWith(`${product}/bin/systemd-entrypoint`),
        )
        ?.slice(1) ?? [];
    if (written.length === 0 && args.some((arg) => arg.startsWith("-E")))
      written.push({ owner, text: "", hidden: `${product}.yml comes with the package` });
    return written.map((file) =>
      searchNode(owner, { ...buildInstalled(machine, product), product }, file, { values: new Map() }, args),
    );
  });
  return [...contained, ...installed];
}

function configures(product: string, path: string, { text }: File): boolean {
  if (productOf("", path) !== product || !posix.basename(path).startsWith(product) || text === "")
    return false;
  // Beats and monitoring agents name a file after each program that they watch.
  return posix.dirname(path).includes(product) || /^(cluster|discovery|node)\b/m.test(text);
}
