/** `npm stop`: destroys the `local` stack. */
import { operate, withStack } from "./engine";
import { run, writeEnvFile } from "./workspace";

run(() =>
  withStack(async () => {
    if (!(await operate(["destroy", "--skip-preview"])))
      throw new Error("The stack was not destroyed; to go on, run: npm stop");
    await writeEnvFile({});
  }),
);
