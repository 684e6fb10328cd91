// Runs one Pulumi operation on an inline program. The request comes as JSON on standard input.
const { readFileSync } = require("node:fs");

const { operation, stackName, workDir, program, args, options } = JSON.parse(readFileSync(0, "utf8"));
// The program and the Automation API must share one copy of the SDK.
const { LocalWorkspace } = require(
  require.resolve("@pulumi/pulumi/automation", { paths: [workDir, __dirname] }),
);

const loadMs = performance.now();

async function main() {
  const inline = { stackName, projectName: "test", program: async () => require(program)(args) };
  // Older engines refresh and destroy only a stack that was opened without its program.
  const stack = ["up", "preview"].includes(operation)
    ? await LocalWorkspace.createOrSelectStack(inline, { workDir })
    : await LocalWorkspace.selectStack({ stackName, workDir });
  // Each further call of the CLI derives the passphrase key again, so those that no test reads are left out.
  stack.info = async () => undefined;
  let endedAt;
  stack.outputs = async () => {
    endedAt = performance.now();
    const output = await stack.runPulumiCmd(["stack", "output", "--json", "--show-secrets"]);
    return JSON.parse(output.stdout);
  };
  let changes;
  const seen = new Set();
  const onEvent = ({ sequence, summaryEvent, diagnosticEvent }) => {
    changes ??= summaryEvent?.resourceChanges;
    if (!diagnosticEvent?.message.startsWith("plan: ")) return;
    // The SDK reads the end of the event log once more as it stops, perhaps while a poll is still reading it.
    const key = JSON.stringify([sequence, diagnosticEvent]);
    if (!seen.has(key)) process.send({ planned: diagnosticEvent.message });
    seen.add(key);
  };
  const onOutput = (text) => process.stdout.write(text);
  const startedAt = performance.now();
  const result = await stack[operation]({
    onOutput,
    onEvent,
    suppressProgress: true,
    color: "never",
    ...options,
  });
  return { outputs: result.outputs ?? {}, changes, elapsedMs: loadMs + endedAt - startedAt };
}

main().then(
  (result) => process.send(result, () => process.exit(0)),
  (error) =>
    process.stderr.write(`\n${error.commandResult?.stderr ?? error.message}\n`, () => process.exit(1)),
);
