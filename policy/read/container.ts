/** Finds the agent that a container runs, from its command, its environment and what is mounted in it. */
import { posix } from "node:path";
import { dig, entries, isUnknown, items, scalar, UNKNOWN } from "../model/fact";
import type { Agent, Gap } from "../model/subjects";
import { launchedAgent } from "./agent";
import { buildOfImage, type Program, programOf } from "./builds";
import { isWithin, Machine } from "./machine";
import { environment, expandReferences, type Pod, words } from "./pod";
import { STARTS_AGENT } from "./recognize";
import { searchNode } from "./search-node";
import { Shell } from "./shell";
import { mountPath, mountVolumes, runInitContainers, volumeOf } from "./volumes";

/** Arguments and variables that only the real program has, for an image with a name of its own. */
const RAFT_FLAGS = /^agent .*-(server|bootstrap|bootstrap-expect|retry-join|config-dir|data-dir)(?![\w-])/;
const SEARCH_VARIABLES = /^(discovery\.(seed_|type)|cluster\.initial_)/;

function programInside(container: unknown, line: string): Program | undefined {
  const names = ["image", "name"].map((key) => posix.basename(scalar(dig(container, key)))).join(" ");
  const searches = items(dig(container, "env")).some((each) =>
    SEARCH_VARIABLES.test(scalar(dig(each, "name"))),
  );
  if (searches) return /elasticsearch|opensearch/.exec(names)?.[0] as Program | undefined;
  return RAFT_FLAGS.test(line) ? (/consul|nomad/.exec(names)?.[0] as Program | undefined) : undefined;
}

/** Whether its command is a script from a ConfigMap, and that starts an agent. */
function runsAgentScript(pod: Pod, container: unknown, argv: string[]): boolean {
  if (!argv.some((word) => /\.sh\b/.test(word))) return false;
  return items(dig(container, "volumeMounts")).some((mount) => {
    const name = dig(volumeOf(pod, mount), "configMap.name");
    const holder = name === undefined ? undefined : pod.inventory.find(pod.resource, "ConfigMap", name);
    return entries(holder?.props.data).some(([, text]) => STARTS_AGENT.test(scalar(text)));
  });
}

export async function readContainer(pod: Pod, container: unknown): Promise<(Agent | Gap)[]> {
  const { resource } = pod;
  const image = { name: "image", owner: resource, value: scalar(dig(container, "image")) };
  const [command, args] = [words(container, "command"), words(container, "args")];
  const line = [...command, ...args].join(" ");
  const official = programOf(image.value);
  const program = official ?? programInside(container, line);
  if (!program && !STARTS_AGENT.test(line) && !runsAgentScript(pod, container, [...command, ...args]))
    return [];
  const source = `container ${scalar(dig(container, "name"))}`;
  const env = environment(pod, container);
  const machine = new Machine(resource);
  mountVolumes(pod, container, machine);
  await runInitContainers(pod, container, machine);
  const argv = [...command, ...args].map((word) => expandReferences(word, env));
  const build = buildOfImage(image);
  if (program && !official) machine.gaps.push("the image may have settings of its own");
  const mounts = items(dig(container, "volumeMounts")).map(mountPath);
  // Bitnami's images write their configuration from variables of their own.
  const foreign = /bitnami/.test(image.value)
    ? "the image writes its own configuration when it starts"
    : undefined;

  if (program === "elasticsearch" || program === "opensearch") {
    const home = `/usr/share/${program}`;
    if (posix.basename(command[0] ?? "").startsWith(`${program}-`) && !line.includes("entrypoint")) return [];
    if (command.length > 0 && !new RegExp(`entrypoint|\\b${program}(\\s|$)`).test(line)) {
      return [{ kind: "gap", resource, cause: `${source} starts with a command that is not shown` }];
    }
    const directory =
      env.values.get(program === "opensearch" ? "OPENSEARCH_PATH_CONF" : "ES_PATH_CONF") ?? `${home}/config`;
    const file = machine.files.get(`${directory}/${program}.yml`) ?? machine.files.get(directory);
    const node = searchNode(
      resource,
      { ...build, product: program },
      file,
      env,
      argv.flatMap((word) => word.split(/\s+/)),
      source,
    );
    const { settings } = node;
    settings.hidden.push(...machine.gaps, ...(foreign ? [foreign] : []));
    if (line.includes(` -- ${program} `)) settings.hidden.push("a wrapper script prepares its start");
    // A volume at the usual place shows where the data goes, even where some settings are hidden.
    const data = {
      ...settings.get("path.data", `${home}/data`),
      ...(mounts.includes(`${home}/data`) && { value: `${home}/data` }),
    };
    if (!settings.find("path.data")) settings.set("path.data", data);
    return [node];
  }

  if (foreign) return [{ kind: "gap", resource, cause: foreign }];
  const shell = await Shell.open(machine, env, source);
  if (command.length > 0) shell.command(argv);
  else if (argv.length === 0 && program === "consul")
    shell.command(["docker-entrypoint.sh", program, "agent", "-dev"]);
  else
    shell.command(
      argv[0] === "agent"
        ? ["docker-entrypoint.sh", String(program), ...argv]
        : ["docker-entrypoint.sh", ...argv],
    );
  if (machine.launches.length === 0) {
    const unseen = argv.some(isUnknown) ? argv.length === 1 : argv.at(-1)?.endsWith(".sh");
    return unseen
      ? [{ kind: "gap", resource, cause: `${source} starts with a command that is not shown` }]
      : [];
  }

  const unseen = (path: string): string | undefined => {
    const above = [...machine.files].find(([directory, file]) => file.hidden && isWithin(path, directory));
    if (above) return above[1].hidden;
    const empty = mounts.some((mount) => isWithin(path, mount)) || (official && path === "/consul/config");
    return empty ? undefined : `${path} comes with the image`;
  };
  return machine.launches.map((launch) =>
    launchedAgent(
      machine,
      launch,
      launch.program === program ? build : buildOfImage({ ...image, value: UNKNOWN }),
      unseen,
    ),
  );
}
