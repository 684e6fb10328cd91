/** Finds the agent that a container runs, from its command, its environment and what is mounted in it. */
import { posix } from "node:path";
import { dig, entries, isUnknown, items, scalar, UNKNOWN } from "../model/fact";
import type { Inventory } from "../model/inventory";
import type { Resource } from "../model/resource";
import type { Agent, Gap } from "../model/subjects";
import { launchedAgent, searchNode } from "./agent";
import { buildOfImage, programOf } from "./builds";
import { isWithin, Machine, type Variables } from "./machine";
import { Shell } from "./shell";
import { MAX_INPUT_BYTES, tooLarge } from "./text";

export interface Pod {
  resource: Resource;
  spec: unknown;
  inventory: Inventory;
}

export async function readContainer(pod: Pod, container: unknown): Promise<(Agent | Gap)[]> {
  const { resource } = pod;
  const image = { name: "image", owner: resource, value: scalar(dig(container, "image")) };
  const program = programOf(image.value);
  const [command, args] = [words(container, "command"), words(container, "args")];
  const line = [...command, ...args].join(" ");
  if (!program && !/\b(consul|nomad)["']? +agent\b/.test(line)) return [];
  const source = `container ${scalar(dig(container, "name"))}`;
  const env = environment(pod, container);
  const machine = new Machine(resource);
  mountVolumes(pod, container, machine);
  const argv = [...command, ...args].map((word) => expandReferences(word, env));
  const build = buildOfImage(image);
  const mounts = items(dig(container, "volumeMounts")).map(mountPath);
  // Bitnami's images write their configuration from variables of their own.
  const foreign = /bitnami/.test(image.value)
    ? "the image writes its own configuration when it starts"
    : undefined;

  if (program === "elasticsearch" || program === "opensearch") {
    const home = `/usr/share/${program}`;
    if (command.length > 0 && !new RegExp(`entrypoint|\\b${program}(\\s|$)`).test(line)) {
      return [{ kind: "gap", resource, cause: `${source} starts with a command that is not shown` }];
    }
    const directory =
      env.values.get(program === "opensearch" ? "OPENSEARCH_PATH_CONF" : "ES_PATH_CONF") ?? `${home}/config`;
    const file = machine.files.get(`${directory}/${program}.yml`) ?? machine.files.get(directory);
    const node = searchNode(
      resource,
      build,
      file,
      env,
      argv.flatMap((word) => word.split(/\s+/)),
      source,
    );
    const { settings } = node;
    if (foreign) settings.hidden.push(foreign);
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
    const empty = mounts.some((mount) => isWithin(path, mount)) || (program && path === "/consul/config");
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

export function mountPath(mount: unknown): string {
  return posix.resolve("/", scalar(dig(mount, "mountPath")));
}

function words(container: unknown, key: string): string[] {
  return items(dig(container, key)).map(scalar);
}

/** Fills in `$(NAME)`. As in Kubernetes, `$$` is a dollar sign and a name that is not defined stays as it is. */
function expandReferences(text: string, env: Variables): string {
  let length = text.length;
  return text.replace(/\$\$|\$\(([\w.-]+)\)/g, (reference, name?: string) => {
    if (!name) return "$";
    const value = env.values.get(name) ?? (env.hidden && /^[A-Z]/.test(name) ? UNKNOWN : reference);
    if ((length += value.length) > MAX_INPUT_BYTES) throw tooLarge();
    return value;
  });
}

interface Contents {
  label: string;
  holder?: Resource;
  /** Missing where the object, or its data, is not known. */
  data?: Map<string, string>;
}

function contents(pod: Pod, kind: "ConfigMap" | "Secret", name: unknown): Contents {
  const holder = pod.inventory.named(pod.resource, kind, name);
  return holder
    ? contentsOf(holder, kind)
    : { label: isUnknown(name) ? `a ${kind}` : `${kind} ${scalar(name)}` };
}

export function contentsOf(holder: Resource, kind: "ConfigMap" | "Secret"): Contents {
  const label = `${kind} ${holder.name.replace(/^\w+\//, "")}`;
  const [plain, encoded] = (kind === "Secret" ? ["stringData", "data"] : ["data", "binaryData"]).map((key) =>
    dig(holder.props, key),
  );
  if (isUnknown(plain) || isUnknown(encoded)) return { label, holder };
  const decode = (text: string): string =>
    isUnknown(text) ? UNKNOWN : Buffer.from(text, "base64").toString();
  const data = new Map([
    ...entries(encoded).map(([key, value]): [string, string] => [key, decode(scalar(value))]),
    ...entries(plain).map(([key, value]): [string, string] => [key, scalar(value).replaceAll("\r\n", "\n")]),
  ]);
  return { label, holder, data };
}

function environment(pod: Pod, container: unknown): Variables {
  const env: Variables = { values: new Map([["HOSTNAME", POD_NAME]]) };
  for (const from of items(dig(container, "envFrom"))) {
    const secret = dig(from, "secretRef.name");
    const { label, data } = secret
      ? contents(pod, "Secret", secret)
      : contents(pod, "ConfigMap", dig(from, "configMapRef.name"));
    if (!data) env.hidden = `the variables in ${label} are not shown`;
    for (const [key, value] of data ?? []) env.values.set(scalar(dig(from, "prefix")) + key, value);
  }
  for (const variable of items(dig(container, "env"))) {
    const name = scalar(dig(variable, "name"));
    const from = dig(variable, "valueFrom");
    if (isUnknown(name)) env.hidden = "the container's environment is not known yet";
    else
      env.values.set(
        name,
        from ? referenced(pod, from) : expandReferences(scalar(dig(variable, "value")), env),
      );
  }
  return env;
}

/** A pod's own name, as far as the template tells it. */
export const POD_NAME = `pod-${UNKNOWN}`;

function referenced(pod: Pod, from: unknown): string {
  if (dig(from, "fieldRef.fieldPath") === "metadata.name") return POD_NAME;
  const secret = dig(from, "secretKeyRef");
  const reference = secret ?? dig(from, "configMapKeyRef");
  if (!reference) return UNKNOWN;
  const { data } = contents(pod, secret ? "Secret" : "ConfigMap", dig(reference, "name"));
  return data?.get(scalar(dig(reference, "key"))) ?? UNKNOWN;
}

export function volumeOf({ spec }: Pod, mount: unknown): unknown {
  const volumes = items(dig(spec, "volumes"));
  return volumes.find((volume) => dig(volume, "name") === dig(mount, "name")) ?? volumes.find(isUnknown);
}

function mountVolumes(pod: Pod, container: unknown, machine: Machine): void {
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
