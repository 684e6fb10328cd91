/** The things that are judged, and how they find each other. */
import type { ConfigObject } from "../../components/model/agent-config";

/** A Pulumi resource, one document of a manifest, or a whole file. */
export interface Resource {
  /** A Pulumi type token, or `file`. */
  type: string;
  name: string;
  /** The URN, or a place in a file. */
  id: string;
  props: ConfigObject;
  file?: string;
  /**
   * For a rendered template: the text that was parsed, the file's line for each of its lines, and whether a loop
   * declares an unknown number of services or workloads.
   */
  parsed?: { text: string; lines: number[]; repeats?: boolean };
  /** The first and last line within the text that was parsed. */
  lines?: [number, number];
  /** The IDs of the resources that its properties come from. Known once the whole stack is. */
  dependencies?: string[];
  /** What its cloud calls it, once it exists. */
  physicalId?: string;
}

/** The last part of the type, for the Kubernetes API groups that matter here. */
export function kubernetesKind({ type }: Pick<Resource, "type">): string | undefined {
  return /^kubernetes:(?:(?:core|apps|policy|extensions)\/)?v\w+:(\w+)$/.exec(type)?.[1];
}

export function holdsFiles(resource: Resource): boolean {
  return /^(ConfigMap|Secret)$/.test(kubernetesKind(resource) ?? "");
}

/** Whether one of this package's components declared the resource. */
export function isOwn({ id }: Resource): boolean {
  const [scheme, , types = ""] = id.split("::");
  return (
    Boolean(scheme?.startsWith("urn:pulumi:")) && types.split("$").some((type) => type.startsWith("quorum:"))
  );
}
