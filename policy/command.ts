/** `pulumi-quorum check`. */
import { parseArgs } from "node:util";
import { readAgentConfig } from "../components/rules/agent-config";
import { normalizeVersion } from "../components/rules/version";
import { check, exitCode } from "./check";
import { type PolicyConfig, readPolicyConfig } from "./config";
import { explain, readBytes } from "./files";
import { FORMATS, printable } from "./formats";
import { KINDS } from "./read/file";

const USAGE = `Usage: pulumi-quorum check [options] FILE...

Checks Consul and Nomad agent configuration, Consul Helm values, Kubernetes manifests,
EC2 user data, elasticsearch.yml and opensearch.yml. It runs nothing that it reads.
The agent files in a directory are merged as the agent merges them. "-" is standard input.

  --kind KIND              ${KINDS.join(", ")} (default: told from the content)
  --format FORMAT          ${[...FORMATS.keys()].join(", ")} (default: text)
  --config FILE            levels and suppressions, as for pulumi --policy-pack-config
  --agent-version VERSION  the release to assume where a file names none, such as 1.21.4+ent
  --help

Exit status: 0 clean, 1 a mandatory violation, 2 a file that cannot be read or recognised.
`;

class UsageError extends Error {}

function oneOf<Choice extends string>(option: string, given: string, choices: readonly Choice[]): Choice {
  const choice = choices.find((each) => each === given.toLowerCase());
  if (!choice) throw new UsageError(`--${option} is "${given}"; use one of ${choices.join(", ")}`);
  return choice;
}

async function readConfig(file: string): Promise<PolicyConfig> {
  try {
    const { text, format } = readAgentConfig(String(await readBytes(file)));
    return readPolicyConfig(format === "json" ? JSON.parse(text) : text);
  } catch (error) {
    throw new UsageError(`--config ${file} ${explain(error)}`);
  }
}

async function main(): Promise<number> {
  const text = { type: "string" } as const;
  const { values, positionals } = parseArgs({
    allowPositionals: true,
    options: {
      kind: text,
      format: text,
      config: text,
      "agent-version": text,
      help: { type: "boolean", short: "h" },
    },
  });
  if (values.help) {
    process.stdout.write(USAGE);
    return 0;
  }
  const [command, ...paths] = positionals;
  if (command !== "check" || paths.length === 0)
    throw new UsageError(`name the command and at least one file\n\n${USAGE}`);
  const format = FORMATS.get(oneOf("format", values.format ?? "text", [...FORMATS.keys()]));
  const version = values["agent-version"];
  const agentVersion = version && normalizeVersion(version);
  if (version !== undefined && !agentVersion)
    throw new UsageError(`--agent-version is "${version}"; give one exact release, such as 1.21.4`);
  const kind = values.kind === undefined ? undefined : oneOf("kind", values.kind, KINDS);
  const report = await check(paths, {
    kind,
    agentVersion,
    config: values.config === undefined ? undefined : await readConfig(values.config),
  });
  for (const { file, message } of report.errors) console.error(printable(`${file} ${message}`));
  process.stdout.write(format?.(report) ?? "");
  return exitCode(report);
}

// A reader that has seen enough, such as `head`, must not turn the verdict into a crash.
process.stdout.on("error", (error: NodeJS.ErrnoException) => {
  if (error.code !== "EPIPE") throw error;
});

main().then(
  (code) => (process.exitCode = code),
  (error: NodeJS.ErrnoException) => {
    const expected = error instanceof UsageError || error.code?.startsWith("ERR_PARSE_ARGS");
    console.error(`pulumi-quorum: ${expected ? error.message : error.stack}`);
    process.exitCode = 2;
  },
);
