/** A model of an instance or container as its agent starts. Nothing in it is real, and nothing runs. */
import { posix } from "node:path";
import { UNKNOWN } from "../model/fact";
import type { Resource } from "../model/resource";
import type { Origin } from "../model/settings";

/** Directories that are emptied at boot, or lie on the instance store. */
export const VOLATILE =
  /^\/(tmp|var\/tmp|run|var\/run|dev\/shm|(mnt|media)\/(ephemeral|instance-?store)\d*)(\/|$)/;

export interface File extends Origin {
  text: string;
  /** Why there may be more to it than `text`. */
  hidden?: string;
  /** It was only added to, so whatever the image had there is still in it. */
  appended?: boolean;
  /** It comes from a resource that may be declared later. */
  pending?: boolean;
}

export interface Variables {
  values: Map<string, string>;
  /** Why there may be more of them. */
  hidden?: string;
}

/** A command line that starts an agent. */
export interface Launch extends Origin {
  program: "consul" | "nomad";
  /** The arguments after `agent`. */
  args: string[];
  env: Variables;
  /** It goes through the entry point of the makers' image, which adds arguments of its own. */
  entrypoint: boolean;
  /** No command is given, and these are the image's own arguments. */
  implied?: boolean;
  /** The image, for an agent that `docker run` starts. */
  image?: string;
  /** Its directories, and the directories of the machine that they are bound to. */
  binds?: [string, string][];
}

export class Machine {
  /** A directory with unseen contents is listed too, as a file that is `hidden`. */
  files = new Map<string, File>();
  launches: Launch[] = [];
  /** Every command that was met, with its variables filled in. */
  commands: string[][] = [];
  /** Every text that was written or assigned, even if it was replaced later. */
  texts: File[] = [];
  /** What could not be followed. */
  gaps: string[] = [];

  constructor(readonly owner: Resource) {}

  write(path: string, file: Omit<File, "owner">, append: boolean = false): void {
    const earlier = append ? this.files.get(path) : undefined;
    const written = { owner: this.owner, source: path, ...file };
    this.texts.push(written);
    this.files.set(path, {
      ...written,
      text: (earlier?.text ?? "") + file.text,
      hidden: file.hidden ?? earlier?.hidden,
      conditional: file.conditional || earlier?.conditional,
      appended: append && (earlier?.appended ?? !earlier),
    });
  }

  /** Notes that a file, or a directory's contents, cannot be seen in full. */
  obscure(path: string, hidden: string, pending?: boolean): void {
    this.files.set(path, { owner: this.owner, text: "", ...this.files.get(path), hidden, pending });
  }

  /** What lies directly in a directory, in the order in which agents load it. */
  list(directory: string): [string, File][] {
    return [...this.files]
      .filter(([path]) => posix.dirname(path) === directory)
      .sort(([a], [b]) => (a < b ? -1 : 1));
  }
}

export function isWithin(path: string, directory: string): boolean {
  return path === directory || path.startsWith(directory === "/" ? "/" : `${directory}/`);
}

export function splitAssignment(text: string): [string, string] {
  const at = text.indexOf("=");
  return at < 0 ? [text, UNKNOWN] : [text.slice(0, at), text.slice(at + 1)];
}
