/** Keeps keys, tokens and data out of version control. */
import { writeFile } from "node:fs/promises";
import { dirname, join } from "node:path";
import { entriesOf, isPresent } from "./disk";

export const IGNORE_FILE = ".gitignore";

const OURS = /-[0-9a-f]{8}(-snapshots)?$|^\.gitignore$/;

/** Has git ignore all of `directory`, or only this folder in it if the user keeps other things there. */
export async function keepFromGit(folder: string): Promise<void> {
  const dedicated = entriesOf(dirname(folder)).every((entry) => OURS.test(entry));
  const path = join(dedicated ? dirname(folder) : folder, IGNORE_FILE);
  if (!isPresent(path)) await writeFile(path, "*\n");
}
