/** Reading this machine. Only "no such file" is an answer: any other failure means that we could not look. */
import { readdirSync, readFileSync, statSync } from "node:fs";
import { BlindError, messageOf } from "../../../model/errors";

/** This process or machine has run out of something, which says nothing about a port or a member. */
const SHORTAGES = new Set(["EMFILE", "ENFILE", "ENOMEM", "ENOBUFS", "EADDRNOTAVAIL"]);

export function codeOf(error: unknown): string {
  return (error as NodeJS.ErrnoException | undefined)?.code ?? "";
}

export function blind(what: string, error: unknown): BlindError {
  const lasting = ["EACCES", "EPERM", "EISDIR", "ENOTDIR", "ELOOP"].includes(codeOf(error));
  return new BlindError(`could not read ${what} (${messageOf(error)})`, { cause: error, lasting });
}

export function throwIfShortage(error: unknown): void {
  if (SHORTAGES.has(codeOf(error)))
    throw new BlindError(`this machine could not open a socket (${messageOf(error)})`, { cause: error });
}

function ifPresent<Value>(path: string, read: () => Value): Value | undefined {
  try {
    return read();
  } catch (error) {
    if (codeOf(error) === "ENOENT") return undefined;
    throw blind(path, error);
  }
}

export function isPresent(path: string): boolean {
  return ifPresent(path, () => statSync(path, { throwIfNoEntry: false })) !== undefined;
}

/** None if the folder is missing. */
export function entriesOf(folder: string): string[] {
  return ifPresent(folder, () => readdirSync(folder)) ?? [];
}

export function textOf(path: string): string | undefined {
  return ifPresent(path, () => readFileSync(path, "utf8"));
}

/** A file that is damaged counts as lost. */
export function jsonOf<Value>(path: string): Value | undefined {
  const text = textOf(path);
  try {
    return text === undefined ? undefined : JSON.parse(text);
  } catch {
    return undefined;
  }
}
