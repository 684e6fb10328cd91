/** `npm stop`: destroys the `local` stack. */
import { LocalWorkspace } from "@pulumi/pulumi/automation";
import { prepare, ROOT, run, show, STACK, writeEnvFile } from "./workspace";

run(async () => {
  await prepare();
  // Opened without its program, which older engines cannot take for a destroy.
  const stack = await LocalWorkspace.createOrSelectStack({ stackName: STACK, workDir: ROOT });
  await stack.destroy({ onOutput: show, suppressOutputs: true, suppressProgress: true });
  await writeEnvFile({});
});
