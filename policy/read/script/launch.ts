/** Tells the command lines that start a Consul or Nomad agent. */
import { OFFICIAL_CONSUL, programOf } from "../builds";
import { dockerRun } from "./docker";
import type { Runner } from "./runner";

/** Records the start of an agent, if that is what this command line is. */
export function launch(shell: Runner, line: string[]): boolean {
  const container = dockerRun(line, shell.cwd);
  // Given no command, HashiCorp's Consul image runs a development server.
  const bare =
    container?.args.length === 0 && OFFICIAL_CONSUL.test(container.image) && !line.includes("--entrypoint");
  const argv = bare ? [...line, "agent", "-dev"] : line;
  const start = argv.indexOf("agent");
  const program = programOf(argv[start - 1] ?? "");
  if (program !== "consul" && program !== "nomad") return false;
  // Each launch reads its whole configuration, so a script may have about a hundred.
  shell.spend(0, 20_000);
  const { machine, source, conditional } = shell;
  machine.launches.push({
    program,
    env: { ...shell.env, values: new Map(shell.env.values) },
    ...container,
    args: argv.slice(start + 1),
    entrypoint:
      Boolean(container) || argv.slice(0, start).some((arg) => arg.endsWith("docker-entrypoint.sh")),
    implied: bare,
    owner: machine.owner,
    source,
    conditional,
  });
  return true;
}
