// Runs one Pulumi operation on an inline program. The request comes as JSON on standard input.
const { readFileSync } = require("node:fs");
const { LocalWorkspace } = require("@pulumi/pulumi/automation");

async function main() {
  const { operation, stackName, workDir, program, args, options } = JSON.parse(readFileSync(0, "utf8"));
  const inline = { stackName, projectName: "test", program: async () => require(program)(args) };
  // Older engines refresh and destroy only a stack that was opened without its program.
  const stack = ["up", "preview"].includes(operation)
    ? await LocalWorkspace.createOrSelectStack(inline, { workDir })
    : await LocalWorkspace.selectStack({ stackName, workDir });
  const onOutput = (text) => process.stdout.write(text);
  const result = await stack[operation]({ onOutput, suppressProgress: true, ...options });
  const outputs = Object.entries(result?.outputs ?? {}).map(([key, { value }]) => [key, value]);
  return {
    outputs: Object.fromEntries(outputs),
    changes: result?.changeSummary ?? result?.summary?.resourceChanges,
  };
}

main().then(
  (result) => process.send(result, () => process.exit(0)),
  (error) =>
    process.stdout.write(`\n${error.commandResult?.stderr ?? error.message}\n`, () => process.exit(1)),
);
