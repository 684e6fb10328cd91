/** Finds the agents that an instance's user data sets up. */
import { isUnknown } from "../../model/fact";
import type { Resource } from "../../model/resource";
import { Settings } from "../../model/settings";
import type { Agent, Subject } from "../../model/subjects";
import { launchedAgent } from "../agent";
import { buildInstalled, buildOfImage } from "../builds";
import { boot } from "./cloud-init";
import { lookUp } from "../layers";
import { isWithin, Machine } from "../machine";
import { MENTIONS_CLUSTER, STARTS_AGENT } from "../recognize";
import { searchNodes } from "./search-host";
import { startServices } from "./services";
import { Shell } from "./shell";

/** A script or program in the image, by whose name it sets up an agent. */
const HELPER =
  /run-(consul|nomad|elasticsearch)$|(consul|nomad|elasticsearch|opensearch)[^ ]{0,80}\.(ba)?sh$/;
const MAX_ALTERNATIVES = 4;

/** A script that sets up different agents on different machines yields each of them. */
export async function readUserData(resource: Resource, text: string): Promise<Subject[]> {
  const subjects: Subject[] = [];
  for (let choice = 0, choices = 1; choice < choices; choice++) {
    const machine = new Machine(resource);
    const shell = await Shell.open(machine, { values: new Map() }, undefined, choice);
    boot(shell, text);
    startServices(shell);
    choices = Math.min(Math.max(choices, shell.alternatives), MAX_ALTERNATIVES);
    const agents = agentsOn(machine, "comes with the image");
    const pieces = [
      ...machine.texts,
      ...machine.commands.map((argv) => ({ text: argv.join(" "), source: undefined })),
      { text, source: undefined },
    ];
    if (agents.length === 0 && !pieces.some((piece) => MENTIONS_CLUSTER.test(piece.text))) continue;
    const texts = pieces.map(({ text: value, source }) => ({
      value,
      source,
      name: "user data",
      owner: resource,
    }));
    subjects.push(...agents, ...installedOnly(machine, agents), {
      kind: "userData",
      resource,
      texts,
      agents,
    });
    const elsewhere = agents.length === 0 && machine.commands.some(startsService);
    const unfollowed = agents.length === 0 && machine.texts.some((file) => STARTS_AGENT.test(file.text));
    const gaps = [...machine.gaps];
    if (shell.alternatives > MAX_ALTERNATIVES)
      gaps.push(`only the first ${MAX_ALTERNATIVES} branches of a condition were judged`);
    if (unfollowed) gaps.push("it writes a command for an agent, and how that is started is not understood");
    else if (elsewhere) gaps.push("it starts an agent whose configuration is not in the user data");
    subjects.push(...gaps.map((cause): Subject => ({ kind: "gap", resource, cause })));
  }
  return subjects;
}

function startsService(argv: string[]): boolean {
  const starts =
    /(^|\/)(systemctl|service)$/.test(argv[0] ?? "") &&
    argv.some((arg) => /^(start|restart|enable)$/.test(arg));
  return starts
    ? argv.some((arg) => /^(consul|nomad|elasticsearch|opensearch)(\.service)?$/.test(arg))
    : argv.slice(0, 3).some((word) => HELPER.test(word));
}

/** `elsewhere` says where a configuration is that the machine does not show. */
export function agentsOn(machine: Machine, elsewhere: string): Agent[] {
  return [
    ...raftAgents(machine, elsewhere),
    ...searchNodes(machine).map((node) => withMounts(node, machine)),
  ];
}

/** A release that is installed and not seen to be configured can still be judged as a release. */
function installedOnly(machine: Machine, agents: Agent[]): Agent[] {
  const { owner: resource } = machine;
  return (["consul", "nomad", "elasticsearch", "opensearch"] as const).flatMap((program): Agent[] => {
    const product = program === "consul" || program === "nomad" ? undefined : program;
    const kind = program === "consul" || program === "nomad" ? program : "search";
    const build = agents.some((agent) => agent.kind === kind) ? undefined : buildInstalled(machine, program);
    const started = machine.commands.some((argv) => startsService(argv) && argv.join(" ").includes(program));
    if (!build || isUnknown(build.version?.value) || !started) return [];
    const settings = new Settings(kind, resource);
    settings.hidden.push(`the configuration of ${program} is not in the user data`);
    return [
      {
        ...build,
        product,
        kind,
        resource,
        settings,
        env: lookUp({ values: new Map() }, { owner: resource }),
      },
    ];
  });
}

function raftAgents(machine: Machine, elsewhere: string): Agent[] {
  const agents = machine.launches.map((launch) => {
    const { program, image, owner } = launch;
    const found = image ? undefined : buildInstalled(machine, program);
    const build = image ? buildOfImage({ name: "image", owner, value: image }) : found;
    const installed = build && !found?.elsewhere;
    // The host's directory may have been filled before, unless the script itself makes it.
    const isGiven = (path: string): boolean =>
      Boolean(launch.binds?.some(([, outside]) => isWithin(path, outside))) &&
      !machine.commands.some(
        ([name, ...args]) => name === "mkdir" && args.some((arg) => isWithin(arg, path)),
      );
    const agent = launchedAgent(machine, launch, build ?? {}, (path) =>
      installed && !isGiven(path) ? undefined : `${path} ${elsewhere}`,
    );
    // Both agents need a data directory. Without one, or their main file, the image holds more settings.
    const main = machine.files.get(`/etc/${program}.d/${program}.hcl`);
    if (!installed && !agent.settings.find("data_dir", "-dev") && (!main || main.appended)) {
      agent.settings.hidden.push(`the rest of ${program}'s configuration ${elsewhere}`);
    }
    return withMounts(agent, machine);
  });
  const consul = agents.find(({ kind }) => kind === "consul");
  return agents.map((agent) => (agent.kind === "nomad" ? { ...agent, consul } : agent));
}

/** Notes the directories that the script puts in memory or on the instance store. */
function withMounts(agent: Agent, { commands, files }: Machine): Agent {
  const listed = (files.get("/etc/fstab")?.text.split("\n") ?? []).filter((line) => !line.startsWith("#"));
  const volatile = [
    ...commands.filter(([name]) => name === "mount"),
    ...listed.map((line) => line.split(/\s+/)),
  ]
    .filter((argv) => argv.some((arg) => /^(tmpfs|ramfs)$|ephemeral\d|Instance_Storage/.test(arg)))
    .map((argv) => argv.findLast((arg) => arg.startsWith("/")) ?? "/dev");
  return { ...agent, volatile: (directory) => volatile.some((mount) => isWithin(directory, mount)) };
}
