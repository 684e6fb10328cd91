/** Reads the containers that a boot script starts with `docker run` or Compose. */
import { posix } from "node:path";
import { isObject } from "../../../components/model/agent-config";
import { dig, entries, items, scalar, UNKNOWN } from "../../model/fact";
import { programOf } from "../builds";
import { isWithin, splitAssignment, type Variables } from "../machine";
import type { Runner } from "./runner";
import { orUnparsed } from "../text";
import { readYaml } from "../yaml";

export interface Container {
  image: string;
  args: string[];
  env: Variables;
  /** Its paths, and the paths of the machine that they are bound to. */
  binds: [string, string][];
}

/** The options that take no value. */
const SWITCH =
  /^-[ditP]+$|^--(rm|detach|init|privileged|tty|interactive|read-only|replace|publish-all|no-healthcheck|oom-kill-disable)$/;
const COMPOSE_FILES = ["compose.yaml", "compose.yml", "docker-compose.yaml", "docker-compose.yml"];

export function dockerRun(argv: string[], cwd: string): Container | undefined {
  if (!/^(docker|podman|nerdctl)$/.test(posix.basename(argv[0] ?? "")) || !argv.includes("run"))
    return undefined;
  const env: Variables = { values: new Map() };
  const binds: Container["binds"] = [];
  let index = argv.indexOf("run") + 1;
  for (; argv[index]?.startsWith("-") || argv[index] === UNKNOWN; index++) {
    const word = String(argv[index]);
    const [name, value] =
      word.includes("=") || word === UNKNOWN || SWITCH.test(word)
        ? splitAssignment(word)
        : [word, argv[++index] ?? ""];
    if (name === "-e" || name === "--env") env.values.set(...splitAssignment(value));
    if (name === "--env-file" || name === UNKNOWN)
      env.hidden = "some of the container's variables are not shown";
    if (name === "-v" || name === "--volume") {
      const [outside = "", inside = ""] = value.split(":");
      binds.push([posix.resolve("/", inside), posix.resolve(cwd, outside)]);
    }
  }
  return { image: argv[index] ?? "", args: argv.slice(index + 1), env, binds };
}

/** Where a container's path lies on the machine, if it is bound. */
export function boundPath(binds: Container["binds"], path: string): string | undefined {
  const [inside, outside] = binds.find(([directory]) => isWithin(path, directory)) ?? [];
  return inside && outside && outside + path.slice(inside.length);
}

/** Follows `up` as one `docker run` for each service. */
export function compose(shell: Runner, args: string[]): string {
  const { files, gaps } = shell.machine;
  const named = args.find((_, index) => /^(-f|--file)$/.test(args[index - 1] ?? ""));
  const path = (named ? [named] : COMPOSE_FILES)
    .map((name) => shell.path(name))
    .find((each) => files.has(each));
  if (!args.includes("up") || !path) return `${UNKNOWN}\n`;
  const text = files.get(path)?.text ?? "";
  shell.spend(text.length, text.length);
  const project = orUnparsed(
    () => readYaml(text),
    (message) => void gaps.push(`${path} ${message}`),
  );
  for (const [, service] of entries(dig(project, "services"))) {
    const [image, environment, command] = ["image", "environment", "command"].map((key) => dig(service, key));
    if (!programOf(scalar(image))) continue;
    const variables = isObject(environment)
      ? entries(environment).map(([name, value]) => `${name}=${scalar(value ?? UNKNOWN)}`)
      : items(environment).map(scalar);
    const volumes = items(dig(service, "volumes")).map((volume) =>
      isObject(volume) ? `${scalar(volume.source)}:${scalar(volume.target)}` : scalar(volume),
    );
    const argv = [
      "docker",
      "run",
      ...variables.flatMap((variable) => ["-e", variable]),
      ...volumes.map(
        (volume) => `--volume=${volume.startsWith("/") ? volume : `${posix.dirname(path)}/${volume}`}`,
      ),
      ...items(dig(service, "env_file")).map(() => `--env-file=${UNKNOWN}`),
      scalar(image),
    ];
    if (Array.isArray(command)) shell.command([...argv, ...command.map(scalar)]);
    else shell.script(`"$@" ${scalar(command).replaceAll("\n", " ")}`, argv);
  }
  return `${UNKNOWN}\n`;
}
