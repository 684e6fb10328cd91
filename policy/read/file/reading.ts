/** What becomes of one file. */
import { ConfigError } from "../../../components/model/agent-config";
import type { Resource } from "../../model/resource";
import type { Subject } from "../../model/subjects";

export const KINDS = [
  "consul",
  "nomad",
  "values",
  "manifest",
  "userdata",
  "search",
  "compose",
  "unit",
  "ansible",
  "plan",
] as const;
export type Kind = (typeof KINDS)[number];

export interface Reading {
  kind: Kind;
  /** One for each way through a template's conditions. Any other file has exactly one. */
  variants: Variant[];
  /** Why the file was read only in part. These hold even where a variant's layer replaces its subjects. */
  gaps: string[];
  /** The documents of a manifest that could not be parsed. */
  errors: ConfigError[];
  /** The files beside it that were judged as a part of it, and need no verdict of their own. */
  used: string[];
}

export interface Variant {
  /** The conditions that select it, each with its outcome: `the condition at line 3 is false`. */
  when: string[];
  /** What the file shows when it is judged alone. */
  subjects: Subject[];
  /** The objects of a manifest or a plan, which refer to each other. */
  resources: Resource[];
  /** An agent's settings or a chart's values, to be merged with other files in place of `subjects`. */
  layer?: Layer;
}

export interface Layer {
  /** The file that holds it, where that is not the agent's own resource. */
  owner?: Resource;
  source?: string;
  settings: unknown;
}

/** The path and text of a file that another names, or of each file directly in a directory. None if it is not there. */
export type Neighbours = (path: string) => [string, string][];

/** Nothing shows whose file this is. */
export class Unrecognised extends ConfigError {}

/** The file is known to configure no cluster, or to be one that is checked in another form. The message says what it is. */
export class NotOurs extends Unrecognised {}

export function fileResource(file: string, parsed?: Resource["parsed"]): Resource {
  return { type: "file", name: file, id: file, file, props: {}, parsed };
}
