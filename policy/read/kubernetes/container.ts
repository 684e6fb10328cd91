/** Finds the agent that a container runs, from its command, its environment and what is mounted in it. */
import { posix } from "node:path";
import { dig, entries, isUnknown, items, scalar, UNKNOWN } from "../../model/fact";
import type { Agent, Gap } from "../../model/subjects";
import { launchedAgent } from "../agent";
import { buildOfImage, type Program, programOf } from "../builds";
import { isWithin, Machine, type Variables } from "../machine";
import { environment, expandReferences, type Pod, words } from "./pod";
import { NAMES_SERVER, STARTS_AGENT } from "../recognize";
import { searchNode } from "../search-node";
import { Shell } from "../script/shell";
import { mountPath, mountVolumes, runInitContainers, volumeOf } from "./volumes";

/** Arguments and variables that only the real program has, for an image with a name of its own. */
const RAFT_FLAGS = /^agent .*-(server|bootstrap|bootstrap-expect|retry-join|config-dir|data-dir)(?![\w-])/;
const SEARCH_VARIABLES = /^(discovery\.(seed_|type)|cluster\.initial_)/;

/** A container as it starts, whether a pod or a Compose file declares it. */
export interface Started {
  image: string;
  /** What messages call it. */
  source: string;
  /** What replaces the image's entry point, if anything. */
  command: string[];
  args: string[];
  env: Variables;
  /** The paths at which volumes are mounted. */
  mounts: string[];
}

export function programInside(names: string[], variables: string[], line: string): Program | undefined {
  const name = names.map((each) => posix.basename(each)).join(" ");
  if (variables.some((variable) => SEARCH_VARIABLES.test(variable)))
    return /elasticsearch|opensearch/.exec(name)?.[0] as Program | undefined;
  return RAFT_FLAGS.test(line) ? (/consul|nomad/.exec(name)?.[0] as Program | undefined) : undefined;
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
  const [image = "", name = ""] = ["image", "name"].map((key) => scalar(dig(container, key)));
  const [command, args] = [words(container, "command"), words(container, "args")];
  const line = [...command, ...args].join(" ");
  const variables = items(dig(container, "env")).map((each) => scalar(dig(each, "name")));
  const program = programOf(image) ?? programInside([image, name], variables, line);
  if (!program && !STARTS_AGENT.test(line) && !runsAgentScript(pod, container, [...command, ...args])) {
    const named = isUnknown(image)
      ? /^(consul|nomad|elasticsearch|opensearch)$/.test(name)
      : NAMES_SERVER.test(posix.basename(image));
    const cause = `container ${name} runs an image ${isUnknown(image) ? "that is not known yet" : "whose start is not understood"}`;
    return named ? [{ kind: "gap", resource: pod.resource, cause }] : [];
  }
  const env = environment(pod, container);
  const machine = new Machine(pod.resource);
  mountVolumes(pod, container, machine);
  await runInitContainers(pod, container, machine);
  return agentsInside(machine, program, {
    image,
    source: `container ${name}`,
    command: command.map((word) => expandReferences(word, env)),
    args: args.map((word) => expandReferences(word, env)),
    env,
    mounts: items(dig(container, "volumeMounts")).map(mountPath),
  });
}

/** `machine` holds the files that are mounted in the container. */
export async function agentsInside(
  machine: Machine,
  program: Program | undefined,
  started: Started,
): Promise<(Agent | Gap)[]> {
  const { source, command, env, mounts } = started;
  const resource = machine.owner;
  const image = { name: "image", owner: resource, value: started.image };
  const official = programOf(image.value);
  const argv = [...command, ...started.args];
  const line = argv.join(" ");
  const build = buildOfImage(image);
  if (program && !official) machine.gaps.push("the image may have settings of its own");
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
    // Given a command of its own, the image's entry point runs that and no node.
    const starts = new RegExp(
      `^(-|eswrapper|${program}(\\s|$))|entrypoint|(bin/|exec |-- )${program}(?![\\w./-])`,
    );
    if (command.length === 0 && line !== "" && !starts.test(line)) {
      const unseen = isUnknown(argv[0]) || line.endsWith(".sh");
      return unseen
        ? [{ kind: "gap", resource, cause: `${source} starts with a command that is not shown` }]
        : [];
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
      { image: image.value, ...launch, implied: argv.length === 0 },
      launch.program === program ? build : buildOfImage({ ...image, value: UNKNOWN }),
      unseen,
    ),
  );
}
