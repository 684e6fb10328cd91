/** The log of a process, and that of its last run. */
import { open, rename } from "node:fs/promises";
import { join } from "node:path";
import { isPresent } from "./disk";

const TAIL_BYTES = 8192;
const TAIL_LINES = 25;

/** Gives the path of an empty log. */
export async function startLog(folder: string, name: string): Promise<string> {
  const path = join(folder, `${name}.log`);
  if (isPresent(path)) await rename(path, join(folder, `${name}.previous.log`));
  return path;
}

export async function logTail(folder: string, name: string): Promise<string> {
  const path = join(folder, `${name}.log`);
  const file = await open(path);
  try {
    const position = Math.max(0, (await file.stat()).size - TAIL_BYTES);
    const { buffer, bytesRead } = await file.read({ buffer: Buffer.alloc(TAIL_BYTES), position });
    const lines = buffer.toString("utf8", 0, bytesRead).trimEnd().split("\n").slice(-TAIL_LINES);
    return [...lines, `(all of it is in ${path})`].join("\n");
  } finally {
    await file.close();
  }
}
