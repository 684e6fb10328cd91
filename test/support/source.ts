/** The working tree as someone else would get it. */
import { cpSync, existsSync } from "node:fs";
import { join } from "node:path";
import { Shell } from "./shell";
import { ROOT } from "./stack";

/** Makes `directory` a git repository whose one commit holds the working tree, uncommitted changes included. */
export async function commitWorkingTree(directory: string) {
  const { stdout } = await new Shell(ROOT).run("git ls-files -z --cached --others --exclude-standard");
  for (const file of stdout.split("\0").filter((name) => name && existsSync(join(ROOT, name))))
    cpSync(join(ROOT, file), join(directory, file));
  await commitAll(directory);
}

export async function commitAll(directory: string) {
  await new Shell(directory).run(
    "git init -q && git add -A && git -c user.name=test -c user.email=test@example.com commit -qm source",
  );
}
